"""What a search is about, all of which must stay the same for its trials to be comparable."""

import copy
import hashlib
from dataclasses import dataclass

from shardrec.config import expand, to_text
from shardrec.config.ledger import Ledger
from shardrec.config.redaction import without_secrets
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import ConfigError, InputError
from shardrec.sources import Layout, input_location, open_source
from shardrec.workbench.tuning.default_space import default_space
from shardrec.workbench.tuning.goal import Goal
from shardrec.workbench.tuning.space import Space, read_space


@dataclass(frozen=True)
class Terms:
    config: EasyRecConfig
    """Not expanded, since edits come before expansion."""
    space: Space
    is_derived: bool
    goal: Goal
    fingerprints: list[str]

    @classmethod
    def of(cls, config: EasyRecConfig, space: str | None, goal: Goal) -> "Terms":
        config = copy.deepcopy(config)
        dimensions = default_space(config) if space is None else read_space(space, config)
        return cls(config, dimensions, space is None, goal, _fingerprints(config))

    @property
    def seed(self) -> int:
        return self.config.train_config.seed

    @property
    def cuts_short(self) -> bool:
        """Whether a trial counts by its best evaluation, and so finds its own number of steps."""
        export = self.config.export_config
        return self.is_derived or export.enable_early_stop or export.exporter_type == "best"

    def notes(self) -> dict[str, str]:
        config = without_secrets(self.config)
        config.ClearField("model_dir")
        config.train_config.ClearField("seed")
        return {
            "config": hashlib.sha256(to_text(config).encode()).hexdigest(),
            "space": repr(self.space),
            "metric": self.goal.metric,
            "direction": self.goal.direction,
            "seed": str(self.seed),
            "data": ",".join(self.fingerprints),
        }


def _fingerprints(config: EasyRecConfig) -> list[str]:
    """Opening the data here refuses a wrong path once, and not in each trial."""
    if any(config.HasField(name) for name in ("kafka_train_input", "kafka_eval_input")):
        raise InputError("Trials need the same rows, which a topic does not give. Tune on files.")
    root = Ledger(expand(copy.deepcopy(config))).root
    layout = Layout.from_config(root.require("data_config"))
    training, evaluation = input_location(root, "train"), input_location(root, "eval")
    if not training:
        raise ConfigError("train_input_path\n  Set it to the files to train on.")
    if not (evaluation or config.retrieval.holdout):
        raise ConfigError("eval_input_path\n  Set it to the files to compare trials on.")
    return [open_source(layout, place, ()).fingerprint for place in (training, evaluation) if place]
