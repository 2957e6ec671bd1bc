"""Sources of a user's own, which an installed package offers for paths of some scheme."""

from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import entry_points

import pyarrow as pa

from shardrec.errors import DataError, InputError
from shardrec.logins import HIDDEN, hide_logins
from shardrec.sources.arrow_batches import ArrowBatches, digest_of, sliced
from shardrec.sources.reader import Request

GROUP = "shardrec.sources"

Plugin = Callable[[str], Iterable[pa.RecordBatch]]
"""From the whole path to its rows: the same ones, in the same order, at each call."""


def plugin_for(path: str) -> Plugin | None:
    scheme, is_url, _ = path.partition("://")
    offers = entry_points(group=GROUP, name=scheme.strip().lower()) if is_url else ()
    return next((offer.load() for offer in offers), None)


def open_plugin(plugin: Plugin, path: str, request: Request) -> tuple[ArrowBatches, str] | None:
    """A reader and its fingerprint, or None if there are no rows."""
    if f"://{HIDDEN}@" in path or f"={HIDDEN}" in path:
        cause = "a stored config holds no login. Give the whole path, or your own config."
        raise InputError(f"{path}: {cause}")

    def batches() -> Iterator[pa.RecordBatch]:
        rows = plugin(path)
        for batch in rows.to_batches() if isinstance(rows, pa.Table) else rows:
            if not isinstance(batch, pa.RecordBatch):
                raise DataError(
                    f"{path}: its source gave {type(batch).__name__}. Have it give a "
                    "pyarrow.Table, or yield pyarrow.RecordBatch objects."
                )
            yield batch

    if (first := next(sliced(batches()), None)) is None:
        return None
    reader = ArrowBatches(
        hide_logins(path),
        request,
        first.schema,
        lambda _: (0, sliced(batches())),
        split_count=1,
        rows=0,
    )
    return reader, digest_of(0, [first])
