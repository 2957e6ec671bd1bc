"""A run's evaluations, from which early stopping and the choice of the best model follow."""

import json
from pathlib import Path

from shardrec.artifacts.forms import malformed_as
from shardrec.errors import DataError, require_known_format
from shardrec.whole_files import replace_text

FORMAT_VERSION = 1

Metrics = dict[str, float]


class Evaluations:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.by_step: dict[int, Metrics] = {}
        """In the order of the steps."""

    def resume(self, step: int) -> None:
        """Read those up to a checkpoint's step. Any later ones will be made again."""
        if not self._path.exists():
            return
        damage = DataError(
            f"{self._path}: is damaged. Restore it, or delete it to have early stopping"
            " and the choice of the best model start afresh."
        )
        with malformed_as(damage, OverflowError):
            stored = json.loads(self._path.read_bytes())
            require_known_format(self._path, stored["format_version"], FORMAT_VERSION)
            self.by_step = {
                int(at): {name: float(value) for name, value in metrics.items()}
                for at, metrics in stored["steps"].items()
                if int(at) <= step
            }

    def add(self, step: int, metrics: Metrics) -> None:
        self.by_step[step] = metrics
        self.save()

    def save(self) -> None:
        stored = {"format_version": FORMAT_VERSION, "steps": self.by_step}
        replace_text(self._path, json.dumps(stored, indent=1) + "\n", "add --continue_train")

    def json_lines(self) -> str:
        """In the form of EasyRec's `--hpo_metric_save_path`."""
        rows = ({"global_step": step, **metrics} for step, metrics in self.by_step.items())
        return "".join(json.dumps(row) + "\n" for row in rows)
