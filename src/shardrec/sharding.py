"""Rule tables, which say how finely a job is cut up for threads, and buckets of sizes."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from operator import le
from typing import Any

from shardrec.errors import InputError

__all__ = [
    "RuleTable",
    "linear_bucket",
    "lookup_integer",
    "power_bucket",
    "validate_matrix_rules",
    "validate_quantity_rules",
]

Rules = float | Sequence[Sequence[float]]


class RuleTable:
    """The fraction of a job that one task gets, by the job's size.

    `rules` is one fraction, rows of `[min, fraction]`, or rows of `[min_a, min_b, fraction]`.
    The first row whose minimums are all reached wins, and the last row is the fallback, so rows go
    from the largest sizes to the smallest. `width` is the number of sizes in a key, or 0 for one
    fraction. A bad table raises ValueError.
    """

    def __init__(self, rules: Rules) -> None:
        rules = _plain(rules)
        if _is_number(rules):
            _check_fraction(rules, "The fraction")
            self._rows = [(rules,)]
        else:
            self._rows = _checked_rows(rules, (2, 3), _check_fraction)
        self.width: int = len(self._rows[0]) - 1

    def lookup(self, *sizes: float) -> float:
        """The fraction for a job of these sizes. A table of one fraction takes any."""
        if self.width and len(sizes) != self.width:
            raise InputError(f"This rule table is keyed by {self.width} sizes, not {len(sizes)}.")
        return float(_first_match(self._rows, sizes))

    @property
    def rules(self) -> float | list[list[float]]:
        """What the table was made from, as plain values."""
        return [list(row) for row in self._rows] if self.width else self._rows[0][0]

    def __repr__(self) -> str:
        return f"RuleTable({self.rules})"


def validate_quantity_rules(rules: Rules) -> RuleTable:
    """The table for a job with one size: a fraction, or rows of `[min, fraction]`."""
    return _with_width(RuleTable(rules), 1, "[min, fraction]")


def validate_matrix_rules(rules: Rules) -> RuleTable:
    """The table for a job with two sizes: a fraction, or rows of `[min_a, min_b, fraction]`."""
    return _with_width(RuleTable(rules), 2, "[min_a, min_b, fraction]")


def lookup_integer(rules: Sequence[Sequence[int]], size: int) -> int:
    """First-match lookup in rows of `[min, value]`, where a value is any integer."""
    rows = _checked_rows(_plain(rules), (2,), _check_integer)
    return int(_first_match(rows, (size,)))


def linear_bucket(size: int, width: int) -> int:
    """The smallest member of the size's bucket, of 1..width, width+1..2*width and so on."""
    size, width = _positive(size, "size"), _positive(width, "width")
    return (size - 1) // width * width + 1


def power_bucket(size: int, base: int) -> int:
    """The smallest member of the size's bucket, of 1, 2..base, base+1..base**2 and so on."""
    size, base = _positive(size, "size"), _positive(base, "base")
    if size == 1 or base == 1:
        return 1
    # A ratio of logarithms would round into the wrong bucket next to a power.
    power = 1
    while power * base < size:
        power *= base
    return power + 1


def _first_match(rows: Sequence[tuple[Any, ...]], sizes: Sequence[float]) -> Any:
    for row in rows[:-1]:
        if all(map(le, row, sizes)):
            return row[-1]
    return rows[-1][-1]


def _checked_rows(
    rules: Any, columns: tuple[int, ...], check_value: Callable[[Any, str], None]
) -> list[tuple[Any, ...]]:
    """The rows as tuples. The first bad cell, in reading order, is the one reported."""
    if not isinstance(rules, list | tuple) or not rules:
        raise InputError(f"A rule table needs at least one row, but is {rules!r:.80}.")
    rows = []
    for number, row in enumerate(map(_plain, rules)):
        if not isinstance(row, list | tuple) or len(row) not in columns:
            expected = " or ".join(map(str, columns))
            raise InputError(f"Row {number} is {row!r:.80}, not a list of {expected} numbers.")
        columns = (len(row),)
        for column, minimum in enumerate(row[:-1]):
            if not (_is_number(minimum) and minimum >= 0):
                raise InputError(
                    f"The minimum in row {number}, column {column} is {minimum!r:.80}. "
                    "It must be 0 or more."
                )
        check_value(row[-1], f"The value in row {number}, column {len(row) - 1}")
        rows.append(tuple(map(_plain, row)))
    return rows


def _check_fraction(value: Any, where: str) -> None:
    if not (_is_number(value) and 0 < value <= 1):
        raise InputError(f"{where} is {value!r:.80}. It must be above 0 and at most 1.")


def _check_integer(value: Any, where: str) -> None:
    if not isinstance(value, Integral):
        raise InputError(f"{where} is {value!r:.80}, not an integer.")


def _with_width(table: RuleTable, width: int, row: str) -> RuleTable:
    if table.width not in (0, width):
        raise InputError(f"Each row must be {row}, but these have {table.width + 1} columns.")
    return table


def _positive(value: Any, name: str) -> int:
    if not (_is_number(value) and isinstance(value, Integral) and int(value) >= 1):
        raise InputError(f"A bucket's {name} must be an integer of 1 or more, not {value!r}.")
    return int(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _plain(value: Any) -> Any:
    """An array or a NumPy scalar as Python's own values, which compare exactly."""
    return value.tolist() if hasattr(value, "tolist") else value
