"""A run's evaluations, from which early stopping and the choice of the best model follow."""

import json
from pathlib import Path

from shardrec.errors import DataError, RetryableError
from shardrec.whole_files import replacing

FORMAT_VERSION = 1

Metrics = dict[str, float]


def replace_text(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    try:
        with replacing(path) as hidden:
            hidden.write_text(text, encoding="utf-8")
    except OSError as error:
        raise RetryableError(
            f"{path}: cannot be written: {error.strerror}."
            " Check the folder's permissions and free space, then add --continue_train."
        ) from None


class Evaluations:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.by_step: dict[int, Metrics] = {}
        """In the order of the steps."""

    def resume(self, step: int) -> None:
        """Read those up to a checkpoint's step. Any later ones will be made again."""
        if not self._path.exists():
            return
        try:
            stored = json.loads(self._path.read_bytes())
            version = stored["format_version"]
            if version <= FORMAT_VERSION:
                self.by_step = {
                    int(at): {name: float(value) for name, value in metrics.items()}
                    for at, metrics in stored["steps"].items()
                    if int(at) <= step
                }
                return
        except (ValueError, KeyError, TypeError, AttributeError):
            raise DataError(
                f"{self._path}: is damaged. Restore it, or delete it to have early stopping"
                " and the choice of the best model start afresh."
            ) from None
        raise DataError(
            f"{self._path}: has format version {version}, and this shardrec reads up to"
            f" {FORMAT_VERSION}. Upgrade shardrec."
        )

    def add(self, step: int, metrics: Metrics) -> None:
        self.by_step[step] = metrics
        self.save()

    def save(self) -> None:
        stored = {"format_version": FORMAT_VERSION, "steps": self.by_step}
        replace_text(self._path, json.dumps(stored, indent=1) + "\n")

    def json_lines(self) -> str:
        """In the form of EasyRec's `--hpo_metric_save_path`."""
        rows = ({"global_step": step, **metrics} for step, metrics in self.by_step.items())
        return "".join(json.dumps(row) + "\n" for row in rows)
