"""`data_config.holdout`: the training files as two inputs, with nothing copied."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from shardrec.errors import suggest
from shardrec.logins import hide_logins
from shardrec.sources.cells import Faults
from shardrec.sources.layout import Layout
from shardrec.sources.reader import Piece, Request, Rows, take
from shardrec.sources.source import Location, Source, open_source
from shardrec.sources.times import to_seconds

if TYPE_CHECKING:
    from shardrec.config.ledger import View


@dataclass(frozen=True)
class Part:
    """The rows of `whole` that are held out, or else the others."""

    whole: Location
    is_held_out: bool
    share: float
    time_field: str = ""
    since: float = 0

    @classmethod
    def from_config(cls, data_config: View, whole: Location, is_held_out: bool) -> Part:
        config = data_config.holdout
        if not config.has("time_field"):
            if config.has("since"):
                raise config.error("It needs a time_field.", "since")
            if not 0 < config.share < 1:
                raise config.error("Give a number between 0 and 1.", "share")
            return cls(whole, is_held_out, config.share)
        if config.has("share"):
            raise config.error("Set either share, or time_field and since.")
        name, fields = config.time_field, Layout.from_config(data_config).fields
        if name not in fields:
            cause = f'"{name}" is not in data_config.input_fields. {suggest(name, fields)}'
            raise config.error(cause, "time_field")
        since = to_seconds(pa.array([config.require("since")]), fields[name].time_format, {})[0]
        if not np.isfinite(since):
            raise config.error(f'Write it as in {name}, or as "2024-05-31 14:30:00".', "since")
        return cls(whole, is_held_out, 0, name, since)

    def __str__(self) -> str:
        part = "the" if self.is_held_out else "less the"
        return hide_logins(f"{self.whole} ({part} held-out rows)")

    def open(self, request: Request) -> Source:
        columns = [*request.columns, *filter(None, [self.time_field])]
        return _PartSource(self, open_source(request.layout, self.whole, columns, request.keep))


class _PartSource(Source):
    def __init__(self, part: Part, whole: Source) -> None:
        vars(self).update(vars(whole))
        self.name, self._part, self._whole = str(part), part, whole

    @cached_property
    def fingerprint(self) -> str:
        part = self._part
        return f"{self._whole.fingerprint}/{part.is_held_out}/{part.share}/{part.since}"

    def estimated_rows(self) -> int | None:
        """By time, the share is not known, and the whole is the bound."""
        rows, part = self._whole.estimated_rows(), self._part
        if rows is None or part.time_field:
            return rows
        return round(rows * (part.share if part.is_held_out else 1 - part.share)) or None

    def pieces(self, split: int, seed: int | None) -> Iterator[Piece]:
        for number, piece in enumerate(self._whole.pieces(split, seed)):
            yield replace(piece, load=partial(self._load, piece, (split << 44) + (number << 24)))

    def _load(self, piece: Piece, first: int) -> Rows:
        rows, part = piece.load(), self._part
        faults: Faults = {}
        if name := part.time_field:  # A row with no time trains.
            seconds = to_seconds(rows.table[name], self.layout.fields[name].time_format, faults)
            is_held_out = seconds >= part.since
        else:
            numbers = first + np.arange(len(rows.table)) if rows.numbers is None else rows.numbers
            is_held_out = _draws(numbers) < part.share
        faults = {row: f"field {name}: {cause}" for row, cause in faults.items()} | rows.faults
        is_ours = is_held_out == part.is_held_out
        ours, locate = np.flatnonzero(is_ours), rows.locate
        return Rows(
            take(rows.table, ours),
            take(rows.kept, ours),
            {int(ours.searchsorted(row)): cause for row, cause in faults.items() if is_ours[row]},
            lambda row: locate(int(ours[row])),
            0 if part.is_held_out else rows.blank,
        )


def _draws(numbers: np.ndarray) -> np.ndarray:
    """For each row's number, a fixed draw from [0, 1): SplitMix64. No seed moves a row across."""
    bits = (numbers.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return (bits ^ (bits >> 31)) / 2.0**64
