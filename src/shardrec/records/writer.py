"""Write a set, replace one or add to one. Nothing shows in the folder until the commit."""

import hashlib
import re
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from shardrec.errors import DataError, InputError
from shardrec.records.codec import BlobCodec, ScalarCodec
from shardrec.records.columns import Column
from shardrec.records.discovery import StrPath, check_readable, find_set, set_path, taken_names
from shardrec.records.draft import Draft
from shardrec.records.header import (
    HEADER_SIZE,
    MAX_HEADER_SIZE,
    MAX_SHARDS,
    PAGE_SIZE,
    Header,
    check_header_size,
    check_page_size,
    shard_names,
)
from shardrec.records.inputs import infer_schema, pieces
from shardrec.records.journal import Staging, writing_errors
from shardrec.records.publish import redraft, stage_set, too_many_pages
from shardrec.records.schema import Schema
from shardrec.records.shard import Shard
from shardrec.records.store import Store
from shardrec.records.values import BadValue, Piece, to_columns

_RUN_BYTES = 4 << 20  # Encoded at a time.
_HEADER_BYTES_PER_GROUP = 400  # At most: the entries of a blob page and of a raw page.


class Writer:
    """Streams rows into a set of `shards` files, which read back in the order of writing.

    `schema` is an Arrow schema or MindRecord's field definitions; without one, the first data
    gives it. `index` names the fields that MindSpore can look rows up by. Leaving a `with` block
    commits, or after an exception discards all that was written.
    """

    def __init__(
        self,
        path: StrPath,
        schema: pa.Schema | Mapping[str, Any] | None = None,
        shards: int = 1,
        index: Iterable[str] | None = None,
        overwrite: bool = False,
        *,
        description: str = "",
        header_size: int = HEADER_SIZE,
        page_size: int = PAGE_SIZE,
    ) -> None:
        self._names = check_names(path, shards)
        self._overwrite = overwrite
        self._index = () if index is None else index
        self._settings: dict[str, Any] = {
            "description": str(description),
            "header_size": check_header_size(header_size),
            "page_size": check_page_size(page_size),
        }
        self._begin(Path(path))
        with self._all_or_nothing():
            taken_names(self._path, self._names, overwrite)
            if schema is not None:
                self._start(Schema(schema))

    @classmethod
    def append(cls, path: StrPath) -> Self:
        """A writer whose rows follow those of the set at `path`, in its last shard."""
        writer = cls.__new__(cls)
        writer._begin(set_path(find_set(path)))
        with writer._all_or_nothing():
            shards = find_set(path)  # Again, now that no other writer can change them.
            check_readable(shards)
            writer._old = shards
            header = replace(shards[0].header, names=tuple(shard.path.name for shard in shards))
            writer._use(header, redraft(writer._staging, header, shards[-1]))
        return writer

    def _begin(self, path: Path) -> None:
        self.rows = 0  # Given to this writer so far.
        self._path = path
        self._draft: Draft | None = None
        self._old: list[Shard] = []
        self._committed = False
        with writing_errors(path):
            self._staging = Staging(path.absolute())
        self._discard = weakref.finalize(self, self._staging.discard)

    def _start(self, schema: Schema) -> None:
        header = Header(schema, self._names, schema.check_index(self._index), **self._settings)
        self._use(header, Draft(self._staging, header, lasting=len(self._names) == 1))

    def _use(self, header: Header, draft: Draft) -> None:
        self._header, self._draft = header, draft
        self._codecs = ScalarCodec(header.schema, ()), BlobCodec(header.schema, (), header.version)

    def write(self, data: Any) -> None:
        """Add a dict, an Arrow table or batch, a pandas frame, or an iterable of any of these.

        A call that is refused for a bad row adds nothing, and the writer can go on. After any other
        failure, the writer is closed and has discarded everything.
        """
        self._check_open()
        with self._all_or_nothing():
            rows, groups = self.rows, self._draft.groups if self._draft else []
            group_count, last_group = len(groups), groups[-1] if groups else None
            try:
                for piece in pieces(data):
                    self._write_piece(piece)
                return
            except BadValue as fault:
                field = f", field {fault.field}" if fault.field else ""
                message = f"{self._path}: row {self.rows + fault.row}{field}: {fault.cause}."
            if self._draft and self.rows != rows:
                self._draft.go_back(group_count, last_group)
                self.rows = rows
        raise DataError(message)

    def _write_piece(self, piece: Piece) -> None:
        if not self._draft:
            self._start(infer_schema(piece))
        if not piece.rows:
            return
        assert self._draft
        columns = to_columns(piece, self._header.schema)
        most_groups = MAX_HEADER_SIZE // _HEADER_BYTES_PER_GROUP
        for start, stop in _runs(columns, piece.rows):
            run = {name: column.rows(start, stop) for name, column in columns.items()}
            encoded = [codec.encode(run, stop - start) for codec in self._codecs]
            sizes = np.maximum(*(np.diff(records.ends) for records in encoded))
            if (size := sizes.max()) > self._header.page_size:
                cause = f"takes {size:,} bytes, and a page holds {self._header.page_size:,}"
                raise BadValue(int(sizes.argmax()), f"{cause}. Use a larger page_size")
            self._staging.check_free_space()
            self._draft.add(*encoded)
            self.rows += stop - start
            if len(self._draft.groups) > most_groups * (1 if self._old else len(self._names)):
                raise too_many_pages(self._staging)

    def commit(self) -> None:
        """Put the set in place, whole and synced to disk. A second call does nothing."""
        if self._committed:
            return
        self._check_open()
        with self._all_or_nothing():
            if not self._draft:
                raise InputError(
                    f"{self._path}: there are no rows to infer a schema from. Give one."
                )
            if self._old:
                self._commit_append(self._draft)
            else:
                self._commit_new(self._draft)
        self._committed = True
        self._discard()

    def _commit_append(self, last: Draft) -> None:
        renamed = any(shard.renamed for shard in self._old)  # Then every header changes.
        others = [
            redraft(self._staging, self._header, shard) if renamed else shard
            for shard in self._old[:-1]
        ]
        if self.rows:
            stage_set(self._staging, self._header, [*others, last])
        self._staging.commit()

    def _commit_new(self, whole: Draft) -> None:
        with whole.table.open("rb") as table:  # It has every row's checksum.
            set_id = hashlib.file_digest(table, "sha256").hexdigest()[:32]
        parts, count = [whole], len(self._names)
        if count > 1:
            # Only now is the number of rows known. Going backwards frees the disk as we go.
            parts, source = [], Store([whole.read_back()])
            for number in reversed(range(count)):
                start, stop = (-(-whole.rows * edge // count) for edge in (number, number + 1))
                parts.append(Draft(self._staging, self._header).copy(source, start, stop))
                whole.free_from(start)
        stage_set(self._staging, replace(self._header, set_id=set_id), parts[::-1])
        self._staging.commit(taken_names(self._staging.path, self._names, self._overwrite))

    def abort(self) -> None:
        """Discard what was written since this writer was made, unless it is committed."""
        self._discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            self.abort()
        else:
            self.commit()

    def _check_open(self) -> None:
        if not self._discard.alive:
            state = "is committed" if self._committed else "was given up, and stored nothing"
            raise InputError(f"{self._path}: this write {state}. Make a new writer.")

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        try:
            with writing_errors(self._path):
                yield
        except BaseException:
            self.abort()
            raise


def check_names(path: StrPath, shards: int) -> tuple[str, ...]:
    if type(shards) is not int or not 1 <= shards <= MAX_SHARDS:
        raise InputError(f"{path}: a set has 1 to {MAX_SHARDS} shards, not {shards!r}.")
    name = Path(path).name
    if name in ("", "..") or str(path).endswith("/"):
        raise InputError(f"{path}: is a folder. Add a name for the files.")
    if name != name.strip() or re.search(r"""[\\:*?"<>|`&;'\0\ud800-\udfff]""", name):
        raise InputError(
            f"{path}: MindSpore cannot open a name that starts or ends with a space, or has any "
            "of \\ : * ? \" < > | ` & ; ' in it. Choose another."
        )
    return shard_names(name, shards)


def _runs(columns: Mapping[str, Column], rows: int) -> Iterator[tuple[int, int]]:
    """Cut rows into runs that take about _RUN_BYTES once encoded."""
    ends = np.arange(rows + 1) * sum(len(name) + 10 for name in columns)
    for values, offsets in columns.values():
        if offsets is not None:
            ends += offsets * values.itemsize
    start = 0
    while start < rows:
        stop = min(int(ends.searchsorted(ends[start] + _RUN_BYTES)), rows)
        yield start, stop
        start = stop
