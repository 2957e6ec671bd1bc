"""A report's contents as one HTML file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from shardrec.errors import InputError
from shardrec.workbench.insight.health import TITLES
from shardrec.workbench.insight.subject import SKILLS
from shardrec.workbench.report import charts, figures
from shardrec.workbench.report.contents import Contents, Run

_FLAGGED = {
    "empty": ("empty in train", "empty in eval"),
    "collisions": ("collisions",),
    "unseen": ("unseen",),
    "drift": ("drift",),
}


class SliceTable(NamedTuple):
    task: str
    column: str | None
    metrics: list[str]
    rows: list[tuple[str, str, int, list[float | None]]]
    """The column's value, the run's letter, the count of rows, and the metrics."""


def _slice_tables(runs: Sequence[Run]) -> Iterator[SliceTable]:
    parts = [(letter, it) for letter, run in zip("AB", runs, strict=False) for it in run.slices]
    for task, column in dict.fromkeys((it.task, it.column) for _, it in parts):
        own = [(letter, it) for letter, it in parts if (it.task, it.column) == (task, column)]
        own.sort(key=lambda pair: _natural(pair[1].value or ""))
        names = figures.shown_metrics([name for _, it in own for name in it.metrics])
        rows = [
            (it.value or "(empty)", letter, it.rows, [it.metrics.get(name) for name in names])
            for letter, it in own
        ]
        yield SliceTable(task, column, names, rows)


def _natural(value: str) -> tuple[int, str]:
    return int(value) if value.isdecimal() and len(value) < 19 else 0, value


def _flagged(run: Run, feature: str) -> set[str]:
    """The titles of the health table's cells that a finding is about."""
    names = {feature, *run.subject.features[feature].input_names}
    kinds = (it.kind for it in run.health.findings if it.name in names)
    return {title for kind in kinds for title in _FLAGGED.get(kind, ())}


def _number(value: Any, form: str = "z.4f") -> str:
    if isinstance(value, float):
        return format(value, form if abs(value) < 1e6 else ".4g")
    return "\N{EN DASH}" if value is None else str(value)


def write_page(contents: Contents, path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give --output the name of a file.")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shardrec.workbench.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "shown": figures.shown_metrics}
    page = environment.get_template("page.html").render(
        **vars(contents),
        learning=list(figures.learning_curves(contents.runs)),
        curves=list(figures.score_curves(contents.runs)),
        search=list(figures.study_charts(contents.study)) if contents.study else [],
        tables=list(_slice_tables(contents.runs)),
        flagged=_flagged,
        short_names=figures.short_names,
        frame=charts,
        SKILLS=SKILLS,
        TITLES=TITLES,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")
