"""Opens files with the columns that their folders add, and with those that they may lack."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from shardrec.sources.alignment import Constants, aligned, without
from shardrec.sources.files import File
from shardrec.sources.formats.csv_file import Head, open_csv
from shardrec.sources.formats.csv_text import CsvText
from shardrec.sources.formats.mindrecord_set import open_mindrecord
from shardrec.sources.formats.parquet_file import open_parquet
from shardrec.sources.partitions import partition_of
from shardrec.sources.reader import Reader, Request

Open = Callable[[Sequence[File], Request], Sequence[Reader]]


def open_all(
    files: Sequence[File], request: Request, opener: Callable[[File], Open]
) -> list[Reader]:
    opened = [
        (reader, constants)
        for (open_, constants), run in groupby(_planned(files, request, opener), lambda it: it[:2])
        for reader in open_([file for *_, file in run], without(request, constants))
    ]
    return aligned(opened, request)


def _planned(
    files: Sequence[File], request: Request, opener: Callable[[File], Open]
) -> Iterator[tuple[Open, Constants, File]]:
    def unit(file: File) -> tuple[Open, str]:
        """Other formats are read a folder at a time, and have one schema in it."""
        stands_alone = (open_ := opener(file)) in (open_csv, open_parquet)
        return open_, file.path if stands_alone else file.path.rpartition("/")[0]

    for (open_, _), run in groupby(files, unit):
        alike = list(run)
        constants = _constants(open_, alike, request)
        yield from ((open_, constants, file) for file in alike)


def _constants(open_: Open, files: Sequence[File], request: Request) -> Constants:
    """A file's own column wins over a folder's."""
    layout, partition = request.layout, partition_of(files[0])
    if not (partition or layout.may_be_missing):
        return {}
    wanted = [*(partition if request.keep is None else request.keep), *layout.fields]
    names = {name.casefold(): name for name in wanted}
    is_positional = open_ is open_csv and not layout.with_header
    has_names = open_ in (open_csv, open_parquet, open_mindrecord) and not is_positional
    offered: dict[str, str | None] = dict.fromkeys(layout.may_be_missing if has_names else ())
    offered |= {names[k.casefold()]: it for k, it in partition.items() if k.casefold() in names}
    if not offered:
        return {}
    if is_positional:
        head = Head(CsvText(files[0], layout), layout)
        own = list(layout.fields) if head and len(head.cells(0)) == len(layout.fields) else []
    else:
        readers = open_(files, without(Request(layout, (), None), offered))
        own = next((reader.kept_schema.names for reader in readers if reader.split_count), [])
    present = {name.casefold() for name in own}
    return {name: value for name, value in offered.items() if name.casefold() not in present}
