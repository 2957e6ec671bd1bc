"""Whether a model has learned nothing, and the likely cause."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import numpy as np

from shardrec.artifacts.checkpoint import unverified_notes
from shardrec.artifacts.model_dir import ModelDir
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import InputError, ShardrecError
from shardrec.features.statistics import Statistics
from shardrec.workbench.insight.health import Finding, Health, health_of
from shardrec.workbench.insight.subject import SKILLS, Scores, Subject

logger = logging.getLogger("shardrec")

ROWS = 8192
_NEAR_CHANCE, _SURELY_LEARNED, _LEAST_EXPLAINED = 0.02, 0.05, 0.005
_FEW_STEPS, _LARGE_NUMBER, _MOST_BYTES = 50, 1000, 1 << 30


def warn_of_no_learning(
    config: EasyRecConfig, metrics: Mapping[str, float], threads: int | None
) -> None:
    """After a run. Its model is loaded again only if the metrics leave a doubt."""
    for finding in below_popularity(metrics):
        logger.warning("%s", finding)
    # Of many processes, only one is heard.
    if config.HasField("retrieval") or not logger.isEnabledFor(logging.WARNING):
        return
    last = ModelDir(config.model_dir).checkpoints()[-1]
    noted = unverified_notes(last).get("statistics")
    labels = Statistics.from_json(noted, last).labels if noted else {}
    doubts = [f'The label "{name}" never varies' for name, it in labels.items() if it.is_constant]
    aucs = {name: value for name, value in metrics.items() if name.startswith("auc_exact")}
    doubts += [f"{name} is near 0.5" for name, auc in aucs.items() if auc < 0.5 + _SURELY_LEARNED]
    if not doubts and len(aucs) >= max(len(labels), 1):
        return
    if sum(file.stat().st_size for file in last.rglob("*")) > _MOST_BYTES:
        if doubts:
            logger.warning("%s. `shardrec health` looks for the cause.", doubts[0])
        return
    with suppress(ShardrecError):  # The run itself is sound, and its rows may be a topic's.
        for finding in diagnose(Subject(last, threads=threads)):
            logger.warning("%s", finding)


def below_popularity(metrics: Mapping[str, float]) -> list[Finding]:
    """For a model with a catalogue, whose evaluation has the most popular items as a baseline."""
    name = next((it for it in metrics if it.startswith("ndcg") and f"popular/{it}" in metrics), "")
    if not name or metrics[name] >= metrics[f"popular/{name}"]:
        return []
    text = (
        f"The model does worse than recommending the most popular items: its {name} is"
        f" {metrics[name]:.3g}, against {metrics[f'popular/{name}']:.3g}."
    )
    cause = "Likely cause: too little training, or too few rows for each user and item."
    return [Finding("no learning", name, text, cause)]


def examine(subject: Subject) -> Health:
    """The features' health, and before its findings those of `diagnose`."""
    health = health_of(subject)
    with noting(health.notes, "Whether the model learned anything"):
        health.findings[:0] = diagnose(subject)
    return health


@contextmanager
def noting(notes: list[str], what: str) -> Iterator[None]:
    """What cannot be worked out is named, and the rest goes on."""
    try:
        yield
    except InputError as error:
        notes.append(f"{what} is left out. {error}")


def diagnose(subject: Subject) -> Iterator[Finding]:
    """By a sample of the evaluation rows or, if there are none, of the training rows."""
    if not subject.boards:
        return
    location, statistics = subject.eval_path or subject.train_path, subject.statistics
    for task, scores in subject.scores(subject.sample(location, ROWS).batch).items():
        label, skill = statistics.labels.get(scores.label) if statistics else None, scores.skill()
        if statistics and label and label.is_constant:
            rows = "every training row" + " sampled" * (not statistics.is_whole)
            symptom = f'the label "{scores.label}" is {label.least:g} in {rows}'
            cause = "label_fields names the wrong column, or the job that wrote the labels failed."
        elif skill is None:
            text = f'"{task}" cannot be judged: its label is the same in every row sampled.'
            yield Finding("one class", task, text, "Check the evaluation data's labels.")
            continue
        elif _has_learned(scores):
            continue
        elif (alike := np.isclose(scores.values, np.median(scores.values, 0)).mean()) > 0.9:
            symptom = f"{'nearly ' * int(alike < 1)}every row gets the same score"
            cause = _cause(subject, task, is_constant=True)
        else:
            guess = "a guess" if scores.kind == "probability" else "the average"
            symptom = f"its {SKILLS[scores.kind]} is {skill:.3f}, which is no better than {guess}"
            cause = _cause(subject, task, is_constant=False)
        text = f'The model learned nothing about "{task}": {symptom}.'
        yield Finding("no learning", task, text, f"Likely cause: {cause}")


def _has_learned(scores: Scores) -> bool:
    skill = scores.skill() or 0
    if scores.kind != "probability":
        return skill > _LEAST_EXPLAINED
    positives = max(int(np.count_nonzero(scores.labels)), 1)
    error = ((1 / positives + 1 / max(len(scores.labels) - positives, 1)) / 12) ** 0.5
    return skill > 0.5 + np.clip(2 * error, _NEAR_CHANCE, _SURELY_LEARNED)


def _cause(subject: Subject, task: str, is_constant: bool) -> str:
    """The first that the evidence supports."""
    if statistics := subject.statistics:
        spans = {name: max(-own[0], own[-1]) for name, own in statistics.quantiles.items()}
        varying = [own[0] < own[-1] for own in statistics.quantiles.values()]
        varying += [ids.distinct > 1 for ids in statistics.ids.values()]
        if not any(varying):
            return "no feature varies in the training data. Check its columns and the separator."
        for name in sorted(spans, key=lambda name: -spans[name]):
            if spans[name] > _LARGE_NUMBER and "bucketized" not in subject.features[name].column:
                return (
                    f'"{name}" goes in unscaled, with values as large as {spans[name]:.3g}.'
                    " Set its min_val and max_val, or boundaries."
                )
    if subject.eval_path and _fits_training_rows(subject, task):
        shifts = [it.text for it in health_of(subject).findings if it.kind != "collisions"]
        return "it fits its training rows, but that does not carry over. " + (
            " ".join(shifts[:3])
            or "It may have learned ids by heart, or the evaluation's labels may mean something"
            " else. Train for fewer epochs, leave out ids that seldom recur, and check the labels."
        )
    if (steps := subject.stored.step) < _FEW_STEPS:
        return f"it took only {steps} steps. Raise num_steps or num_epochs, or lower batch_size."
    if is_constant:
        return "its units have died. Lower the learning_rate, or the regularization."
    return (
        "the features say nothing of the label, or the learning_rate is far off. Check that"
        " labels and features are from the same rows, and try a rate near 0.001."
    )


def _fits_training_rows(subject: Subject, task: str) -> bool:
    try:
        scores = subject.scores(subject.sample(subject.train_path, ROWS).batch)[task]
    except ShardrecError:
        return False
    chance = 0.5 * (scores.kind == "probability")
    return (scores.skill() or 0) > chance + 2 * _SURELY_LEARNED
