"""Which features a model leans on: by permutation, or by its own variational dropout."""

from dataclasses import dataclass

import numpy as np

from shardrec.errors import InputError
from shardrec.features import Batch
from shardrec.layers.variational_dropout import VariationalDropout
from shardrec.models.readers import GroupReader
from shardrec.workbench.insight.mixing import Mixer, Unit, name_of
from shardrec.workbench.insight.subject import SKILLS, Subject

LEAST_DROP, LEAST_KEEP_RATE = 1e-4, 0.5


@dataclass(frozen=True)
class FeatureImportance:
    name: str
    features: Unit
    """Several, if they are sequences that go step by step together."""
    values: dict[str, float]
    """By task, the fall in its measure; or by group, the rate at which the feature is kept."""
    errors: dict[str, float]
    """By task, the standard error over the shuffles."""
    matters: bool

    def shown(self, name: str) -> str:
        error = f" ±{self.errors[name]:.4f}" if self.errors else ""
        return f"{self.values[name]:z.4f}{error}" if name in self.values else ""


@dataclass(frozen=True)
class Importance:
    method: str
    measures: dict[str, str]
    """What `values` hold, by task or group."""
    baselines: dict[str, float]
    """Each task's measure with nothing shuffled."""
    rows: int
    features: list[FeatureImportance]
    """The most important first."""

    def ranked(self, name: str) -> list[FeatureImportance]:
        """For one task or group."""
        own = [it for it in self.features if name in it.values]
        return sorted(own, key=lambda it: -it.values[name])


def by_permutation(subject: Subject, batch: Batch, repeats: int) -> Importance:
    """How far each task's measure falls when a feature is shuffled among rows (Breiman, 2001)."""
    scores = subject.scores(batch)
    baselines = {task: skill for task, it in scores.items() if (skill := it.skill()) is not None}
    if not baselines:
        raise InputError(
            f"{subject.path}: the label is the same in all {batch.size:,} evaluation rows, so no"
            " feature can matter to it. Give other rows with --eval_input_path."
        )
    mixer, random, found = Mixer(subject.model.plan, batch), np.random.default_rng(0), []
    orders = [random.permutation(batch.size) for _ in range(repeats)]
    for unit in mixer.units:
        shuffled = [subject.scores(mixer.mixed({unit: order})) for order in orders]
        values, errors = {}, {}
        for task, baseline in baselines.items():
            drops = baseline - np.array([it[task].skill() for it in shuffled])
            values[task], errors[task] = (
                float(drops.mean()),
                float(drops.std(ddof=1) / repeats**0.5),
            )
        matters = any(values[task] > max(2 * errors[task], LEAST_DROP) for task in baselines)
        found.append(FeatureImportance(name_of(unit), unit, values, errors, matters))
    # Tasks have different measures, so each counts as a share of its own largest.
    tops = {task: max(LEAST_DROP, *(it.values[task] for it in found)) for task in baselines}
    found.sort(key=lambda it: -max(it.values[task] / top for task, top in tops.items()))
    measures = {task: f"fall in {SKILLS[scores[task].kind]}" for task in baselines}
    return Importance("permutation", measures, baselines, batch.size, found)


def by_variational_dropout(subject: Subject) -> Importance:
    """One less the dropout rate that training learned. It reads no data."""
    names = {id(value): name for name, value in subject.model.variables.items()}
    rates: dict[str, dict[str, float]] = {}
    for reader in subject.model.network.modules():
        if isinstance(reader, GroupReader) and isinstance(it := reader.dropout, VariationalDropout):
            group = names[id(it.logit_p)].partition("logit_p")[2][1:] or "all"
            kept, start = (-it.logit_p.detach()).sigmoid()[it.rate_of].numpy(), 0
            for feature, width in reader.joined.items():
                if start < len(kept):  # What attention gives comes last, and is never dropped.
                    rates.setdefault(feature, {})[group] = float(kept[start : start + width].mean())
                start += width
    if not rates:
        raise InputError(
            f"{subject.path}: was trained without variational dropout.\n  Use --method permutation,"
            " or train with model_config { variational_dropout { regularization_lambda: 0.01 } }."
        )
    found = [
        FeatureImportance(name, (name,), own, {}, max(own.values()) >= LEAST_KEEP_RATE)
        for name, own in sorted(rates.items(), key=lambda pair: -max(pair[1].values()))
    ]
    measures = {group: "keep rate" for own in rates.values() for group in own}
    return Importance("variational_dropout", measures, {}, 0, found)
