"""What `--require` asks of a comparison, such as `auc>=-0.002` or `log_loss[country].high<0.01`."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from shardrec.errors import InputError, suggest
from shardrec.workbench.comparison.differences import Difference

_TESTS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(
    r"(?P<metric>[^\[\]<>=\s]+?)(?:\[(?P<column>[^=\]]+)(?:=(?P<value>.*))?\])?"
    r"(?:\.(?P<part>new|old|low|high))?\s*(?P<test>[<>]=?)\s*(?P<bound>[^<>=\s]+)"
)
MAX_LENGTH = 1000


@dataclass(frozen=True)
class SliceComparison:
    task: str
    """The tower's name, or "" in a model with one task."""
    column: str | None
    """None for all the rows."""
    value: str | None
    rows: int | None
    """None for a model that only retrieves."""
    metrics: dict[str, Difference]

    def name_of(self, metric: str) -> str:
        """As `shardrec eval` has it."""
        return f"{metric}_{self.task}" if self.task else metric


@dataclass(frozen=True)
class Verdict:
    requirement: str
    subject: str
    value: float | None
    ok: bool


class Requirement:
    def __init__(self, text: str) -> None:
        self._text = text
        found = _FORM.fullmatch(text.strip()) if len(text) <= MAX_LENGTH else None
        try:
            self._bound = float(found["bound"]) if found else math.nan
        except ValueError:
            self._bound = math.nan
        if not (found and math.isfinite(self._bound)):
            raise InputError(
                f"--require {text[:100]!r}: write a metric, one of >= <= > <, and a number, as in"
                " 'auc>=-0.002'. Keep the quotes, or the shell takes the sign for its own."
            )
        self._metric, self._test = found["metric"].lower(), _TESTS[found["test"]]
        self.column, self._value, self._part = found["column"], found["value"], found["part"]

    def verdicts(self, slices: Sequence[SliceComparison]) -> list[Verdict]:
        """One for each task and slice that it covers. A name with no task's covers every task."""
        known = [
            (name, metric, part)
            for part in slices
            for metric in part.metrics
            for name in {metric, part.name_of(metric)}
        ]
        if not (named := [it for it in known if it[0].lower() == self._metric]):
            others = suggest(self._metric, sorted({name for name, _, _ in known}))
            raise InputError(f"--require {self._text!r}: there is no such metric. {others}")
        verdicts = [
            self._verdict(part, metric)
            for _, metric, part in named
            if part.column == self.column and self._value in (None, part.value)
        ]
        absent = Verdict(self._text, f"the slice {self.column}={self._value}", None, False)
        return verdicts or [absent]

    def _verdict(self, part: SliceComparison, metric: str) -> Verdict:
        value = getattr(part.metrics[metric], self._part or "difference")
        where = f"[{part.column}={part.value}]" if part.column else ""
        subject = part.name_of(metric) + where + (f".{self._part}" if self._part else "")
        holds = value is not None and self._test(value, self._bound)
        return Verdict(self._text, subject, value, holds)
