"""The model families that can be drafted, and how long and how fast they train."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shardrec.errors import InputError, suggest
from shardrec.workbench.drafting.labels import Label
from shardrec.workbench.drafting.text import Settings, Word

SINGLE_TASK = ("deepfm", "wide_and_deep", "fm", "dcn", "autoint", "multi_tower")
MULTI_TASK = ("mmoe", "ple", "simple_multi_task", "dbmtl", "esmm")
WIDTH = 16
_STEPS = 800  # About what the dense layers need to settle, at the rate below.
_LEAST_STEPS = 200
_RATE = 0.003


@dataclass(frozen=True)
class Schedule:
    rows: int
    batch_size: int
    epochs: int
    steps: int

    @classmethod
    def of(cls, rows: int, ids: int, batch_size: int = 0) -> "Schedule":
        """`ids` is the number of table rows. Each pass memorises those that few rows share."""
        batch_size = batch_size or int(
            np.clip(2 ** round(math.log2(2.5 * math.sqrt(rows))), 16, 4096)
        )
        per_epoch = rows / batch_size
        most = max(np.clip(rows / max(ids, 1) / 2, 2, 20), min(_LEAST_STEPS / per_epoch, 50))
        epochs = int(min(math.ceil(_STEPS / per_epoch), most))
        return cls(rows, batch_size, epochs, math.ceil(epochs * per_epoch))

    def train_config(self, rate: float = _RATE) -> Settings:
        decay = {
            "initial_learning_rate": rate,
            "decay_steps": max(self.steps // 4, 1),
            "decay_factor": 0.5,
            "min_learning_rate": rate / 10,
        }
        optimizer = {"learning_rate": {"exponential_decay_learning_rate": decay}}
        return {
            "#": f"About {self.steps:,} steps. The rate halves after each quarter of them.",
            "log_step_count_steps": self.interval,
            "save_checkpoints_steps": self.interval,
            "keep_checkpoint_max": 2,
            "optimizer_config": {"adam_optimizer": optimizer},
        }

    @property
    def interval(self) -> int:
        return max(math.ceil(self.steps / 8), 10)

    def export_config(self) -> Settings:
        return {
            "#": "Stop once the loss on the held-out rows has not fallen for this many steps.",
            "enable_early_stop": True,
            "best_exporter_metric": "loss",
            "metric_bigger": False,
            "max_check_steps": 3 * self.interval,
        }


def family_of(given: str | None, labels: Sequence[Label]) -> str:
    """By the name of its settings or of its class, in any case."""
    fitting = MULTI_TASK if len(labels) > 1 else SINGLE_TASK
    known = {name.replace("_", ""): name for name in (*SINGLE_TASK, *MULTI_TASK)}
    family = known.get(re.sub("[_-]", "", (given or fitting[0]).lower()))
    if family is None:
        raise InputError(f"--model: there is no {given}. {suggest(given or '', fitting)}")
    if family not in fitting:
        count = "one label" if family in SINGLE_TASK else "several labels"
        raise InputError(f"--model {family} takes {count}. Choose from: {', '.join(fitting)}.")
    if family == "esmm" and [label.classes for label in labels] != [2, 2]:
        raise InputError("--model esmm takes two labels of 0 or 1: the click, then the conversion.")
    return family


def _metrics(label: Label) -> list[Settings]:
    if label.classes == 2:
        # The default thresholds, 0.005 apart, cannot tell small probabilities from each other.
        is_rare = np.nanmean(label.values) < 0.1
        return [{"auc": {"num_thresholds": 10_000 if is_rare else None}}]
    names = ["accuracy"] if label.classes else ["root_mean_squared_error", "mean_absolute_error"]
    return [{name: {}} for name in names]


def _objective(label: Label) -> Settings:
    if not label.classes:
        return {"loss_type": Word("L2_LOSS")}
    return {"num_class": label.classes if label.classes > 2 else None}


def _towers(labels: Sequence[Label], dnn: Settings) -> list[Settings]:
    names = [re.sub(r"\W+", "_", label.name).strip("_") for label in labels]
    if not all(names) or len(set(names)) < len(names):
        names = [f"{name}{place}" for place, name in enumerate(names)]
    return [
        {"tower_name": name, "label_name": label.name, **_objective(label), "dnn": dnn}
        | {"metrics_set": _metrics(label)}
        for name, label in zip(names, labels, strict=True)
    ]


def learning(
    family: str, labels: Sequence[Label], deep: Settings, wide: list[str], schedule: Schedule
) -> Settings:
    """The sections of a config that follow the features."""
    return {
        "model_config": _model(family, labels, deep, wide, schedule.rows),
        "train_config": schedule.train_config(),
        "eval_config": {"metrics_set": _metrics(labels[0])} if len(labels) == 1 else None,
        "export_config": schedule.export_config(),
    }


def _model(
    family: str, labels: Sequence[Label], deep: Settings, wide: list[str], rows: int
) -> Settings:
    """`deep` is the group of all the features, and `wide` names those that are no sequence."""
    units = 256 if rows >= 5000 else 64
    dropout = 0.3 if rows < 1_000_000 else 0.1
    # Batch norm's statistics trail the weights by hundreds of steps, which skews a short run.
    big = {"hidden_units": [units, units // 2], "dropout_ratio": [dropout] * 2, "use_bn": False}
    small = {"hidden_units": units // 4, "use_bn": False}
    towers = _towers(labels, small)
    layer = {"network_name": "layer", "expert_num_per_task": 2, "share_num": 2}
    layer |= {"task_expert_net": small, "share_expert_net": small}
    logits = labels[0].classes if labels[0].classes > 2 else None
    families: dict[str, tuple[str, Settings]] = {
        "deepfm": ("DeepFM", {"dnn": big, "wide_output_dim": logits}),
        "wide_and_deep": ("WideAndDeep", {"dnn": big}),
        "fm": ("FM", {}),
        "dcn": ("DCN", {"deep_tower": {"dnn": big}, "final_dnn": small}),
        "autoint": ("AutoInt", {"multi_head_num": 2, "multi_head_size": WIDTH}),
        "multi_tower": ("MultiTower", {"towers": {"input": "all", "dnn": big}, "final_dnn": small}),
        "mmoe": ("MMoE", {"expert_dnn": small, "num_expert": 4, "task_towers": towers}),
        "ple": ("PLE", {"extraction_networks": layer, "task_towers": towers}),
        "simple_multi_task": ("SimpleMultiTask", {"task_towers": _towers(labels, big)}),
        "dbmtl": ("DBMTL", {"bottom_dnn": big, "task_towers": _chained(towers, small)}),
        "esmm": ("ESMM", {"groups": {"input": "all", "dnn": big}}),
    }
    name, own = families[family]
    if family == "esmm":
        own |= {"ctr_tower": towers[0], "cvr_tower": towers[1]}
    groups = [{"group_name": "all", **deep}]
    if family in ("deepfm", "wide_and_deep", "fm"):
        if not wide:
            raise InputError(f"{name} needs a column that is no sequence. Give --model dcn.")
        groups = [{"group_name": "wide", "wide_deep": Word("WIDE"), "feature_names": wide}]
        groups.append({"group_name": "deep", **deep})
    objective = _objective(labels[0]) if len(labels) == 1 else {}
    model = {"model_class": name, "feature_groups": groups, family: own, **objective}
    return model | {"embedding_regularization": 1e-5}


def _chained(towers: list[Settings], dnn: Settings) -> list[Settings]:
    """Each task also takes the features of the one before it."""
    before = [None, *(tower["tower_name"] for tower in towers[:-1])]
    return [
        tower | {"relation_tower_names": name, "relation_dnn": dnn}
        for tower, name in zip(towers, before, strict=True)
    ]
