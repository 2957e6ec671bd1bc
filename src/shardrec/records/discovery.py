"""From paths to shards: which files make up a set, even after they were renamed."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

from shardrec.errors import DataError, InputError, suggest
from shardrec.records.header import Header, NotFound, shard_names, stem_of
from shardrec.records.journal import Folder, reading
from shardrec.records.shard import Shard, open_shard

StrPath = str | os.PathLike[str]


def find_set(path: StrPath) -> list[Shard]:
    """All shards of a set, given any of them or the name that the set was written under."""
    path = Path(path)
    with _reading(path) as folder:
        return _whole_set(folder, _any_shard(folder, path.name))


def find_listed(paths: Iterable[StrPath]) -> list[Shard]:
    """Just these files, in this order."""
    shards = []
    for parent, run in groupby(map(Path, paths), key=lambda path: path.parent):
        names = [path.name for path in run]
        with _reading(parent / names[0]) as folder:
            shards += [_open(folder, name) for name in names]
    return shards


def find_matched(paths: Iterable[StrPath]) -> list[Shard]:
    """Each set that has a data file among the paths, whole and once, in order of first mention."""
    found: dict[Path, Shard] = {}
    for parent, run in groupby(map(Path, paths), key=lambda path: path.parent):
        names = [path.name for path in run if not path.name.startswith(".shardrec-")]
        with _reading(parent / "*") as folder:
            for name in names:
                if _identity(parent / name) in found or _is_index(folder, name):
                    continue
                matched = _any_shard(folder, folder.replaced_by.get(name, name))
                for shard in _whole_set(folder, matched):
                    found.setdefault(_identity(shard.path), shard)
    return list(found.values())


def shards_named(folder: Folder, stem: str) -> Iterator[Shard]:
    """The shards that a writer given the name `stem` could have left, whatever their number."""
    pattern = re.compile(re.escape(stem) + "[0-9]{0,3}")
    for shard in _shards_among(folder, filter(pattern.fullmatch, folder.names())):
        if shard.path.name == shard_names(stem, len(shard.header.names))[shard.header.shard_id]:
            yield shard


def set_path(shards: list[Shard]) -> Path:
    """The path that a writer of this set is given."""
    first = shards[0].path
    return first.with_name(stem_of(first.name, len(shards)) or first.name)


def taken_names(path: Path, names: tuple[str, ...], overwrite: bool) -> set[str]:
    """Check that a set may be written to `names`. Returns the old files to be removed."""
    with _reading(path) as folder:
        old = {shard.path.name for shard in shards_named(folder, path.name)}
        for shard in _shards_among(folder, set(names) - old):
            if len(shard.header.names) > 1 and not shard.renamed:
                raise InputError(f"{shard.path}: is a shard of another set. Choose another name.")
        for name in sorted(_with_indexes(old | set(names))):
            if (folder.path / name).is_dir():
                raise InputError(f"{folder.path / name}: is a folder. Choose another name.")
            if folder.source(name) and not overwrite:
                raise InputError(
                    f"{folder.path / name}: exists already. Ask to overwrite it, or choose "
                    "another name."
                )
    return _with_indexes(old) - _with_indexes(set(names))


def _with_indexes(names: set[str]) -> set[str]:
    return names | {f"{name}.db" for name in names}


def check_readable(shards: list[Shard]) -> None:
    """Refuse shards that are cut short, or that cannot be read as one table."""
    if not shards:
        raise InputError("No MindRecord data file was given. Name at least one.")
    ours = shards[0].header.schema.fields
    for shard in shards:
        shard.check_size(shard.data.size)
        if shard.header.version != shards[0].header.version:
            raise DataError(
                f"{shard.path}: is of version {shard.header.version}, but {shards[0].path} of "
                f"{shards[0].header.version}. Read the two apart, or convert one."
            )
        theirs = shard.header.schema.fields
        if theirs != ours:
            name = next(name for name in ours | theirs if ours.get(name) != theirs.get(name))
            raise DataError(
                f"{shard.path}: field {name} is {theirs.get(name, 'missing')} here, but "
                f"{ours.get(name, 'missing')} in {shards[0].path}. Read the two apart."
            )


@contextmanager
def _reading(path: Path) -> Iterator[Folder]:
    try:
        with reading(path.parent) as folder:
            yield folder
    except OSError as error:
        raise NotFound(f"{path}: cannot be read: {error.strerror}. Check the path.") from None


def _identity(path: Path) -> Path:
    return path.parent.resolve() / path.name


def _is_index(folder: Folder, name: str) -> bool:
    return name.endswith(".db") and not any(_shards_among(folder, [name]))


def _any_shard(folder: Folder, name: str) -> Shard:
    numbered = None if folder.source(name) else next(shards_named(folder, name), None)
    return numbered or _open(folder, name)


def _open(folder: Folder, name: str) -> Shard:
    if source := folder.source(name):
        return open_shard(folder.path / name, source)
    others = (other for other in folder.names() if other[0] != "." and not other.endswith(".db"))
    raise NotFound(f"{folder.path / name}: no such file. {suggest(name, others)}")


def _shards_among(folder: Folder, names: Iterable[str]) -> Iterator[Shard]:
    for name in names:
        with suppress(DataError):
            if folder.source(name):
                yield _open(folder, name)


def _same_set(one: Header, other: Header) -> bool:
    shared = ("names", "set_id", "schema", "index", "header_size", "page_size", "version")
    return all(getattr(one, key) == getattr(other, key) for key in shared)


def _whole_set(folder: Folder, given: Shard) -> list[Shard]:
    header, count = given.header, len(given.header.names)
    if count == 1:
        return [given]
    # A set renamed as a whole keeps its numbering, and may lie beside the set it was copied from.
    names = shard_names(stem_of(given.path.name, count), count) if given.renamed else header.names
    try:
        shards = [_member(folder, given, name, number) for number, name in enumerate(names)]
        if shards[header.shard_id].path != given.path:
            raise DataError(
                f"{given.path}: was renamed from {header.names[header.shard_id]}, and it is not "
                "clear which files belong with it. Give them as a list, or move them apart."
            )
    except DataError:
        others = _shards_among(folder, folder.names())
        shards = [shard for shard in others if _same_set(shard.header, header)]
        shards.sort(key=lambda shard: shard.header.shard_id)
        if [shard.header.shard_id for shard in shards] != list(range(count)):
            raise
    return shards


def _member(folder: Folder, given: Shard, name: str, number: int) -> Shard:
    if not folder.source(name):
        raise DataError(
            f"{folder.path / name}: shard {number} of the {len(given.header.names)} that "
            f"{given.path.name} lists is missing. Restore it, or give the other files as a list."
        )
    shard = _open(folder, name)
    if shard.header.shard_id != number or not _same_set(shard.header, given.header):
        raise DataError(
            f"{shard.path}: is not shard {number} of the set of {given.path.name}: their headers "
            "disagree, so one is left from another write. Remove or restore that one."
        )
    return shard
