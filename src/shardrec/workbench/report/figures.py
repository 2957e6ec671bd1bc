"""The charts of a report."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from shardrec.workbench.insight.subject import Scores
from shardrec.workbench.report.charts import Chart, Series, chart
from shardrec.workbench.report.contents import Run
from shardrec.workbench.tuning.study import Study

_POINTS, _BINS, _MOST_CURVES = 150, 10, 100


def _labelled(runs: Sequence[Run]) -> Iterator[tuple[Run, str, str]]:
    """Each run with its colour, and the start of its names in a legend."""
    for run, colour in zip(runs, "ab", strict=False):
        yield run, colour, f"{colour.upper()}: " * (len(runs) > 1)


def shown_metrics(names: Sequence[str]) -> list[str]:
    """An inexact metric is left out where the exact one is there."""
    inexact = {name.replace("_exact", "", 1) for name in names if "_exact" in name}
    return [it for it in dict.fromkeys(names) if it not in inexact and not it.startswith("loss/")]


def _means(values: Sequence[float] | np.ndarray, parts: int) -> np.ndarray:
    pieces = np.array_split(np.asarray(values, float), max(min(parts, len(values)), 1))
    return np.array([piece.mean() for piece in pieces if len(piece)])


def learning_curves(runs: Sequence[Run]) -> Iterator[Chart]:
    def evaluated(run: Run, metric: str) -> tuple[list[int], list[float]]:
        steps = [step for step, own in run.evaluations.items() if metric in own]
        return steps, [run.evaluations[step][metric] for step in steps]

    losses = []
    for run, colour, name in _labelled(runs):
        steps, values = (_means(list(it), _POINTS) for it in (run.losses, run.losses.values()))
        form = "line" + " dots" * (len(steps) == 1)
        losses.append(Series(f"{name}training", steps.round().astype(int), values, colour, form))
        losses.append(Series(f"{name}evaluation", *evaluated(run, "loss"), colour, "dashed dots"))
    if any(len(it.y) for it in losses):
        caption = "Training's is that of single batches, with the penalties. If it falls while"
        yield chart(
            "Loss", f"{caption} evaluation's rises, the model overfits.", "step", "loss", losses
        )
    names = [name for run in runs for own in run.evaluations.values() for name in own]
    for metric in shown_metrics(names):
        series = [
            Series(name[:1], *evaluated(run, metric), colour, "line dots")
            for run, colour, name in _labelled(runs)
        ]
        if metric != "loss" and "/" not in metric and any(len(it.x) > 1 for it in series):
            yield chart(metric, "At each evaluation.", "step", metric, series)


def roc_points(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """The shares of negative and of positive rows at or above each threshold."""
    _, levels = np.unique(-scores.values, return_inverse=True)
    sums = [np.bincount(levels, it).cumsum() for it in (scores.labels == 0, scores.labels != 0)]
    false, true = (np.concatenate([[0], it / it[-1]]) for it in sums)
    picks = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _POINTS)))
    return false[picks], true[picks]


def calibration_points(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """The mean score and the mean outcome in each tenth of the rows, by score."""
    values, labels = scores.values, scores.labels
    if scores.kind == "classes":
        values, labels = values.max(1), values.argmax(1) == labels
    order = np.argsort(values, kind="stable")
    return _means(values[order], _BINS), _means(labels[order], _BINS)


def score_curves(runs: Sequence[Run]) -> Iterator[Chart]:
    tasks = {(task, it.kind): None for run in runs for task, it in run.scores.items()}
    for task, kind in tasks:
        rocs, bins = [], []
        for run, colour, name in _labelled(runs):
            if (own := run.scores.get(task)) and own.kind == kind and len(own.labels):
                bins.append(Series(name[:1], *calibration_points(own), colour, "line dots"))
                if kind == "probability" and (auc := own.skill()) is not None:
                    rocs.append(Series(f"{name}AUC {auc:.4f}", *roc_points(own), colour))
        if rocs:
            yield chart(
                f"ROC of {task}",
                "The nearer the top left corner, the better positives are ranked above negatives.",
                "false positive rate",
                "true positive rate",
                [Series("a guess", [0.0, 1.0], [0.0, 1.0], "guide", "dashed"), *rocs],
            )
        if bins:
            figures = np.concatenate([own for it in bins for own in (it.x, it.y)])
            ends = [figures.min(), figures.max()]
            x, y = {
                "probability": ("predicted rate", "observed rate"),
                "value": ("predicted mean", "observed mean"),
                "classes": ("probability of the chosen class", "share chosen rightly"),
            }[kind]
            caption = "Each dot is a tenth of the rows. Below the diagonal, scores are too high."
            guide = Series("perfect", ends, ends, "guide", "dashed")
            yield chart(f"Calibration of {task}", caption, x, y, [guide, *bins])


def short_names(paths: Sequence[str]) -> list[str]:
    """The shortest ending of each edit path that no other has."""

    def short(path: str) -> str:
        parts = path.split(".")
        endings = (".".join(parts[-count:]) for count in range(1, len(parts)))
        return next((it for it in endings if sum(p.endswith(f".{it}") for p in paths) == 1), path)

    return list(map(short, paths))


def study_charts(study: Study) -> Iterator[Chart]:
    def finished(state: str) -> tuple[list[int], list[float]]:
        own = {it.number: it.value for it in study.trials if it.state == state}
        known = {number: value for number, value in own.items() if value is not None}
        return list(known), list(known.values())

    if not (best := study.best):
        return
    (numbers, values), metric = finished("complete"), study.metric
    records = np.repeat(list(accumulate(values, max if study.direction == "maximize" else min)), 2)
    series = [
        Series("pruned", *finished("pruned"), "guide", "dots"),
        Series("best so far", np.repeat(numbers, 2)[1:], records[:-1], "b"),
        Series("complete", numbers, values, "a", "dots"),
    ]
    yield chart(
        "Trials", "While the line still moves, more trials may pay.", "trial", metric, series
    )
    curves = [
        Series(name, list(it.intermediate_values), list(it.intermediate_values.values()), *style)
        for own, name, style in (
            (study.trials[:_MOST_CURVES], "", ("guide", "line")),
            ([best], f"trial {best.number}, the best", ("a", "line dots")),
        )
        for it in own
    ]
    if any(len(it.x) > 1 for it in curves):
        yield chart("Each trial's curve", "A pruned one ends early.", "step", metric, curves)
    complete = [it for it in study.trials if it.number in numbers]
    for path, title in zip(best.parameters, short_names(list(best.parameters)), strict=True):
        tried = [it for it in complete if type(it.parameters.get(path)) in (int, float)]
        x, name = np.array([it.parameters[path] for it in tried]), title
        if len(set(x)) > 1:
            if x.min() > 0 and x.max() > 30 * x.min():
                x, name = np.log10(x), f"log₁₀ of {title}"
            dots = Series("", x, np.array([it.value for it in tried]), "a", "dots")
            yield chart(title, "A dot for each complete trial.", name, metric, [dots])
