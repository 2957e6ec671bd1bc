"""`predict --expect`: a model's outputs against those that EasyRec gave for the same rows."""

import heapq
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path

import pyarrow.parquet as pq

from shardrec.errors import DataError, InputError, suggest
from shardrec.serving.predictor import Predictor
from shardrec.workbench.importing.easyrec_output import Row, Values, read_rows, values_in

WORST_ROWS = 10


@dataclass(frozen=True)
class Mismatch:
    row: int
    """Counted from 1, over the input's rows."""
    place: str
    output: str
    found: str
    expected: str


@dataclass
class Agreement:
    tolerance: float
    rows: int = 0
    expected_rows: int = 0
    differing_rows: int = 0
    largest_difference: dict[str, float] = field(default_factory=dict)
    """By output, for each that was compared. Only finite differences count."""
    not_compared: list[str] = field(default_factory=list)
    """EasyRec's columns that are neither outputs nor inputs here."""
    worst: list[Mismatch] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.rows == self.expected_rows and not self.differing_rows

    def __str__(self) -> str:
        lines = [f"{n}: largest difference {d:.2g}" for n, d in self.largest_difference.items()]
        lines += [f"Not compared: {', '.join(self.not_compared)}"] * bool(self.not_compared)
        lines += [
            f"row {d.row} ({d.place}): {d.output} is {d.found}, and EasyRec gave {d.expected}"
            for d in self.worst
        ]
        if self.rows != self.expected_rows:
            lines.append(
                f"The input has {self.rows:,} rows, and EasyRec's output has "
                f"{self.expected_rows:,}."
            )
        if self.differing_rows:
            lines.append(f"{self.differing_rows:,} of {self.rows:,} rows differ from EasyRec's.")
        if self.ok:
            lines.append(f"All {self.rows:,} rows match EasyRec's within {self.tolerance:g}.")
        return "\n".join(lines)


def compare_outputs(
    predictor: Predictor,
    input_path: str,
    expected_path: Path,
    outputs: Sequence[str] | None,
    tolerance: float,
    batch_size: int,
) -> Agreement:
    """Compare the `outputs`, or for None all that both have. Both sides are streamed."""
    if not 0 <= tolerance < math.inf:
        raise InputError(f"The tolerance is {tolerance}. Give a finite number, 0 or more.")
    if not expected_path.exists():
        raise DataError(f"{expected_path}: does not exist. Give EasyRec's --output_path.")
    with tempfile.TemporaryDirectory(prefix="shardrec-expect-") as scratch:
        path = Path(scratch, "scores.parquet")
        predictor.predict_files(input_path, path, batch_size=batch_size)
        ours = _own_rows(path)
        first = next(ours)
        for name in outputs or ():
            if name not in first:
                raise InputError(f'The model has no output "{name}". {suggest(name, first)}')
        theirs = read_rows(expected_path, {name: len(values) for name, values in first.items()})
        inputs = {column.input_name for column in predictor.config.data_config.input_fields}
        return _compare(chain([first], ours), theirs, outputs, inputs, tolerance)


def _own_rows(path: Path) -> Iterator[dict[str, Values]]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(1024):
            for row in batch.to_pylist():
                yield {name: values_in(cell) for name, cell in row.items()}


def _compare(
    ours: Iterator[dict[str, Values]],
    theirs: Iterator[Row],
    outputs: Sequence[str] | None,
    inputs: set[str],
    tolerance: float,
) -> Agreement:
    result, worst = Agreement(tolerance), list[tuple[float, int, Mismatch]]()
    for own, other in zip_longest(ours, theirs):
        result.rows += own is not None
        result.expected_rows += other is not None
        if own is None or other is None:
            continue
        if result.rows == 1:
            result.not_compared = [n for n in other.names if n not in own and n not in inputs]
        gaps = []
        for name in outputs or other.outputs:
            if name not in other.outputs:
                raise DataError(f"{other.place}: has no {name}. Take it out of --output_cols.")
            gap, largest, found, expected = _gap(own[name], other.outputs[name])
            result.largest_difference[name] = max(result.largest_difference.get(name, 0), largest)
            gaps.append((gap, name, found, expected))
        gap, name, found, expected = max(gaps, key=lambda entry: entry[0])
        if gap > tolerance:
            result.differing_rows += 1
            mismatch = Mismatch(result.rows, other.place, name, found, expected)
            keep = heapq.heappush if len(worst) < WORST_ROWS else heapq.heappushpop
            keep(worst, (gap, -result.rows, mismatch))
    result.worst = [mismatch for *_, mismatch in sorted(worst, reverse=True)]
    return result


def _gap(found: Values, expected: Values) -> tuple[float, float, str, str]:
    """The worst scaled difference, the largest plain one, and the worst pair as text."""
    if len(found) != len(expected):
        return math.inf, 0.0, f"{len(found)} value(s)", f"{len(expected)}"
    worst, largest, pair = 0.0, 0.0, ("", "")
    for own, other in zip(found, expected, strict=True):
        if own == other:
            continue
        if isinstance(own, str) or isinstance(other, str) or not math.isfinite(own - other):
            return math.inf, largest, str(own), str(other)
        largest = max(largest, abs(own - other))
        if (gap := abs(own - other) / (1 + abs(other))) > worst:
            worst, pair = gap, (f"{own:.7g}", f"{other:.7g}")
    return worst, largest, *pair
