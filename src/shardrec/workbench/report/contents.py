"""What a report says. Whatever does not apply to a model becomes a note."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shardrec.artifacts.evaluations import Evaluations
from shardrec.artifacts.model_dir import ModelDir
from shardrec.config.differences import Difference, differences
from shardrec.config.redaction import without_logins
from shardrec.workbench.comparison.compare import Comparison, compare
from shardrec.workbench.comparison.slices import SliceMetrics, metrics_by_slice
from shardrec.workbench.insight.diagnosis import below_popularity, examine, noting
from shardrec.workbench.insight.health import Health
from shardrec.workbench.insight.importance import (
    Importance,
    by_permutation,
    by_variational_dropout,
)
from shardrec.workbench.insight.subject import Sample, Scores, Subject
from shardrec.workbench.tuning.study import Study, read_study

_ROWS, _REPEATS = 20_000, 3
_LEAST_ROWS, _SHUFFLED_ROWS = 2000, 400_000
_SLICED_COLUMNS, _MOST_VALUES = 2, 8


@dataclass
class Run:
    path: str
    subject: Subject
    health: Health
    losses: dict[int, float] = field(default_factory=dict)
    """Of training, by step."""
    evaluations: dict[int, dict[str, float]] = field(default_factory=dict)
    scores: dict[str, Scores] = field(default_factory=dict)
    importances: list[Importance] = field(default_factory=list)
    slices: list[SliceMetrics] = field(default_factory=list)


@dataclass
class Contents:
    title: str
    study: Study | None = None
    runs: list[Run] = field(default_factory=list)
    comparison: Comparison | None = None
    settings: list[Difference] = field(default_factory=list)
    """Where the two runs' configs differ."""
    notes: list[str] = field(default_factory=list)


def gather(
    paths: Sequence[str], eval_input_path: str | None, slice_by: Sequence[str], threads: int | None
) -> Contents:
    """Two runs are scored on the first one's evaluation rows."""
    contents = Contents(" and ".join(paths), read_study(paths[0]))
    first, *others = paths
    if contents.study and ModelDir(tuned := Path(first, "tuned")).checkpoints():
        first = str(tuned)
    elif contents.study and not ModelDir(first).checkpoints() and not others:
        contents.notes.append("Train best.config, and this page will describe that model too.")
        return contents
    subjects = [Subject(path, eval_input_path, threads) for path in (first, *others)]
    columns = list(slice_by)
    for subject in subjects:
        subject.eval_path = subjects[0].eval_path or subject.eval_path
        contents.runs.append(run := Run(subject.path, subject, examine(subject)))
        _read_history(run)
        if subject.boards:
            with noting(run.health.notes, "All that needs evaluation rows"):
                sample = subject.sample(subject.require_eval_path(), _ROWS)
                run.scores = subject.scores(sample.batch)
                _add_importance(run, sample)
                columns = columns or _columns_to_slice(run, sample.table)
        else:
            run.health.notes.append("A model that retrieves has no ROC, slices or importance.")
            run.health.findings[:0] = below_popularity([{}, *run.evaluations.values()][-1])
        if run.scores:
            run.slices = metrics_by_slice(
                subject.model, subject.eval_path, columns, subject.threads
            )
        if subject.model.root.raw.model_config.HasField("variational_dropout"):
            with noting(run.health.notes, "Variational dropout"):
                run.importances.append(by_variational_dropout(subject))
    if others:
        one, other = [without_logins(subject.model.root.raw) for subject in subjects]
        contents.settings = list(differences(one, other))
        with noting(contents.notes, "The paired comparison"):
            contents.comparison = compare(first, others[0], eval_input_path, threads=threads)
    return contents


def _read_history(run: Run) -> None:
    folder = ModelDir(run.path)
    if not folder.checkpoints():
        run.health.notes.append("Learning curves are left out, as only a model_dir holds them.")
        return
    last, evaluations = run.subject.stored.step, Evaluations(folder.evaluations)
    evaluations.resume(last)
    run.evaluations = evaluations.by_step
    events = EventAccumulator(str(folder.path), {"scalars": 0}, purge_orphaned_data=False).Reload()
    if "loss" in events.Tags()["scalars"]:  # After a resume, a step's later event counts.
        losses = {it.step: it.value for it in events.Scalars("loss") if it.step <= last}
        run.losses = dict(sorted(losses.items()))


def _add_importance(run: Run, sample: Sample) -> None:
    """The more features there are, the fewer rows each is shuffled over."""
    rows = max(_SHUFFLED_ROWS // max(len(run.subject.features), 1), _LEAST_ROWS)
    with noting(run.health.notes, "Importance"):
        run.importances.append(by_permutation(run.subject, sample.batch.slice(0, rows), _REPEATS))


def _columns_to_slice(run: Run, table: pa.RecordBatch) -> list[str]:
    """Those of the most important features that have only a few values."""
    ranked = [name for own in run.importances for it in own.features for name in it.features]
    features = [run.subject.features[name] for name in ranked]
    names = dict.fromkeys(n for it in features if not it.is_sequence for n in it.input_names)
    plain = [name for name in names if not pa.types.is_list(table[name].type)]
    few = [name for name in plain if 1 < pc.count_distinct(table[name]).as_py() <= _MOST_VALUES]
    return few[:_SLICED_COLUMNS]
