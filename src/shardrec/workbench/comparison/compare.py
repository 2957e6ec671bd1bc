"""`shardrec.compare`: whether a new model is worse than the one that it would replace."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import Stored, open_stored, version_of
from shardrec.config.text_file import StrPath
from shardrec.errors import InputError
from shardrec.runtime import use_threads
from shardrec.sources import as_path, input_location
from shardrec.training.evaluation import evaluate
from shardrec.workbench.comparison.differences import Difference, differences
from shardrec.workbench.comparison.requirements import Requirement, SliceComparison, Verdict
from shardrec.workbench.comparison.scored_rows import ScoredRows, scoreboards


@dataclass(frozen=True)
class Comparison:
    new: str
    """The model's version."""
    old: str
    metrics: dict[str, float | None]
    """The differences over all rows, by the names that `evaluate` gives."""
    slices: list[SliceComparison]
    requirements: list[Verdict]

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.requirements)

    def __str__(self) -> str:
        lines = [f"NEW is {self.new}, and OLD is {self.old}."]
        lines += [line for part in self.slices for line in ("", *_table(part))]
        lines += [""] * bool(self.requirements)
        for verdict in self.requirements:
            outcome, value = "passed" if verdict.ok else "FAILED", _shown(verdict.value, ".6g")
            lines.append(f"{outcome}  {verdict.requirement}: {verdict.subject} gives {value}")
        return "\n".join(lines)


def _shown(value: float | None, form: str) -> str:
    return "undefined" if value is None else format(value, form)


def _table(part: SliceComparison) -> Iterator[str]:
    where = f"{part.column}={part.value}" if part.column else "all"
    rows = "" if part.rows is None else f" ({part.rows:,} rows)"
    title = f"{part.task}, " * bool(part.task) + where + rows
    width = max(map(len, [title, *part.metrics]))
    yield f"{title:<{width}}  {'new':>10} {'old':>10} {'new - old':>10}  95% interval"
    for name, found in part.metrics.items():
        new, old, change, low, high = astuple(found)
        values = f"{_shown(new, '.5f'):>10} {_shown(old, '.5f'):>10} {_shown(change, '+.5f'):>10}"
        interval = "none" if low is None else f"{low:+.5f} to {high:+.5f}"
        yield f"{name:<{width}}  {values}  {interval}"


def compare(
    new: StrPath,
    old: StrPath,
    eval_input_path: Any = None,
    *,
    require: Sequence[str] = (),
    slice_by: Sequence[str] = (),
    group_by: str | None = None,
    threads: int | None = None,
) -> Comparison:
    """The new model's metrics less the old one's, on the same rows: a path or a table.

    Each value of a column in `slice_by` is also reported apart. Rows that share a value of
    `group_by` are taken to vary together. `ok` says whether all of `require` hold.
    """
    requirements = [Requirement(text) for text in _listed(require)]
    columns = [*_listed(slice_by), *(one.column for one in requirements if one.column)]
    threads, stored = use_threads(threads), [open_stored(new), open_stored(old)]
    models = [load_model(one) for one in stored]
    with as_path(eval_input_path, "eval_data") as path:
        if all(map(scoreboards, models)):
            if not (location := path or input_location(models[0].root, "eval")):
                raise InputError(f"{new}: names no evaluation files. Give --eval_input_path.")
            scored = ScoredRows(models, location, list(dict.fromkeys(columns)), group_by, threads)
            slices = [
                SliceComparison(
                    task.suffix[1:], *part[:2], *differences(task, part, bool(group_by))
                )
                for task in scored.tasks
                for part in scored.slices
            ]
        elif columns or group_by or not path:
            raise InputError("A model that retrieves takes --eval_input_path, and has no slices.")
        else:
            del models
            slices = [_evaluated(stored, path, threads)]
    whole = [part for part in slices if not part.column]
    metrics = {p.name_of(name): it.difference for p in whole for name, it in p.metrics.items()}
    if not metrics:
        raise InputError(f"{new} and {old} have no task and metric in common.")
    verdicts = [verdict for one in requirements for verdict in one.verdicts(slices)]
    return Comparison(version_of(stored[0]), version_of(stored[1]), metrics, slices, verdicts)


def _listed(texts: Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def _evaluated(stored: Sequence[Stored], path: str, threads: int) -> SliceComparison:
    """Retrieval gives no row a score of its own, so there is nothing to pair."""
    new, old = (evaluate(one.path, path, threads=threads) for one in stored)
    names = [name for name in new if name in old and name != "global_step" and "/" not in name]
    metrics = {name: Difference.of(new[name], old[name]) for name in names}
    return SliceComparison("", None, None, None, metrics)
