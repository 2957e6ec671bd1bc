"""How finely each threaded kernel cuts its work, by rule table."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from shardrec.sharding import RuleTable

# Every job is keyed by two sizes; an N x 2 table looks at the first alone. Small jobs stay on one
# thread, since waking another costs more than it saves.
DEFAULT_RULES = {
    # Rows in the window, features.
    "transform": RuleTable([[4096, 1 / 64], [0, 1.0]]),
    # Ids in the batch, embedding width.
    "dedupe": RuleTable([[16384, 1 / 32], [0, 1.0]]),
    "pool": RuleTable([[16384, 0, 1 / 32], [4096, 8, 1 / 8], [0, 0, 1.0]]),
    "merge": RuleTable([[16384, 0, 1 / 32], [4096, 8, 1 / 8], [0, 0, 1.0]]),
    # Distinct ids in the batch, embedding width.
    "read": RuleTable([[8192, 1 / 32], [1024, 1 / 8], [0, 1.0]]),
    "update": RuleTable([[8192, 1 / 32], [1024, 1 / 8], [0, 1.0]]),
    # Numbers in the input, width of its last axis.
    "batch_norm": RuleTable([[32768, 1 / 32], [0, 1.0]]),
    "pairwise": RuleTable([[32768, 1 / 32], [0, 1.0]]),
    # Rows in the batch, features whose distinct rows are projected.
    "project": RuleTable(1 / 32),
    # For each power bucket of row lengths: its cost in entries, its shortest length.
    "als": RuleTable([[1 << 19, 0, 1 / 32], [1 << 16, 0, 1 / 8], [0, 4097, 1 / 8], [0, 0, 1.0]]),
}
MAX_TASKS = 4096
_of_machine = dict(DEFAULT_RULES)


def use_tuned_rules(rules: Mapping[str, RuleTable]) -> None:
    """In place of the defaults, for the whole process, as is the thread count that they suit."""
    _of_machine.update({**DEFAULT_RULES, **rules})


class Sharding:
    """These rule tables, and for other kernels the machine's. Results never depend on them."""

    def __init__(self, rules: Mapping[str, RuleTable] | None = None) -> None:
        self._rules = dict(rules or {})

    def tasks(self, kernel: str, size: int, second_size: int) -> int:
        """The number of tasks to cut a job into."""
        table = self._rules.get(kernel) or _of_machine[kernel]
        fraction = table.lookup(*(size, second_size)[: table.width or 1])
        return max(1, math.ceil(1 / max(fraction, 1 / MAX_TASKS) - 1e-9))

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """For the kernels that layers call, since a layer knows no config."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current = ContextVar("sharding", default=Sharding())  # noqa: B039  It is never changed.
current_sharding = _current.get


def cut_by_cost(totals: np.ndarray, tasks: int) -> np.ndarray:
    """Item numbers that cut items into tasks of about equal cost; `totals` runs up from 0."""
    # An item goes to the task that its middle falls in, or two like items could share one task.
    cuts = np.searchsorted(totals[:-1] + totals[1:], np.arange(tasks + 1) * 2 * totals[-1] // tasks)
    cuts[-1] = len(totals) - 1
    return cuts
