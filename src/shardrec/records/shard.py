"""One data file, mapped into memory."""

import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from shardrec.errors import DataError
from shardrec.records.header import ENTRY_SIZE, Header, NotFound, parse_header


@dataclass(frozen=True)
class Shard:
    path: Path
    header: Header
    data: pa.Buffer
    table: pa.Buffer | None  # Offsets and checksums by row. MindSpore's files have none.
    inode: int | None = None

    @property
    def renamed(self) -> bool:
        return self.path.name != self.header.names[self.header.shard_id]

    def damaged(self, where: str, cause: str) -> DataError:
        return DataError(f"{self.path}: {where}: {cause}. Restore the file, or write it again.")

    def check_size(self, size: int) -> None:
        """Refuse a file that ends before its pages or its row table do."""
        header, cut = self.header, f"the file is cut short, at {size:,} bytes"
        pages = sorted(header.used_bytes().items())
        for page, used in pages:
            if header.page_offset(page) + used > size:
                raise self.damaged(f"page {page}", cut)
        if header.checksums and pages and header.table_offset() + ENTRY_SIZE * header.rows > size:
            raise self.damaged(f"the row table after page {pages[-1][0]}", cut)

    def check_not_cut(self) -> None:
        """To touch mapped bytes that another program has cut off would kill the process."""
        with suppress(OSError):
            now = self.path.stat()
            if now.st_ino == self.inode and now.st_size < self.data.size:
                self.check_size(now.st_size)


def map_file(path: Path) -> pa.Buffer:
    """The mapping outlives its descriptor, so a thousand shards keep no file open."""
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def open_shard(path: Path, source: Path) -> Shard:
    """Map the shard called `path`, whose bytes are at `source`, and read its header only."""
    try:
        status = source.stat()
        if not stat.S_ISREG(status.st_mode):
            raise NotFound(f"{path}: is not a file. Name one data file of the set.")
        data = map_file(source)
    except OSError as error:
        raise NotFound(f"{path}: cannot be read: {error.strerror or error}.") from None
    header = parse_header(path, memoryview(data).cast("B"))
    table = None
    if header.checksums and header.groups:
        table = data[header.table_offset() :]
    return Shard(path, header, data, table, status.st_ino)
