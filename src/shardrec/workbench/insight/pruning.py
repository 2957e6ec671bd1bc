"""A config without the features that matter least."""

import copy
import logging
from collections.abc import Collection
from typing import NamedTuple

from shardrec.config.expansion import expand_names, feature_name_of, features_in
from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import ConfigError
from shardrec.models.model import Model
from shardrec.workbench.insight.importance import Importance
from shardrec.workbench.insight.subject import Subject

logger = logging.getLogger("shardrec")


class Pruned(NamedTuple):
    config: EasyRecConfig
    removed: list[str]


def prune(subject: Subject, importance: Importance, keep: int | None) -> Pruned:
    """Keep the first `keep`, or else those that matter, and any that the model cannot lack."""
    config, ranked = subject.stored.config(), importance.features
    config.model_dir = config.model_dir.rstrip("/") + "_pruned"
    config.model_config.ClearField("variational_dropout")  # It has done its job.
    config.train_config.ClearField("fine_tune_checkpoint")  # Its shapes no longer fit.
    doomed = ranked[keep:] if keep else [it for it in ranked[1:] if not it.matters]
    doomed = [it for it in doomed if it.features[0] in subject.model.plan.configs]
    removed = [name for it in doomed for name in it.features]
    if _fault(subject, _without(config, removed)):
        removed = []
        for it in reversed(doomed):
            if fault := _fault(subject, _without(config, [*removed, *it.features])):
                logger.info("%s stays, as the model needs it (%s).", it.name, fault.split("\n")[0])
            else:
                removed += it.features
    return Pruned(_without(config, removed), removed)


def _without(config: EasyRecConfig, names: Collection[str]) -> EasyRecConfig:
    """The input fields stay, since they describe the files."""
    config = copy.deepcopy(config)
    features = features_in(config)
    for index, feature in reversed(list(enumerate(features))):
        if feature_name_of(feature) in names:
            del features[index]
    for group in config.model_config.feature_groups:
        group.feature_names[:] = [it for it in expand_names(group.feature_names) if it not in names]
    return config


def _fault(subject: Subject, config: EasyRecConfig) -> str:
    try:
        Model(Ledger(config).root, subject.model.origin)
    except ConfigError as error:
        return str(error)
    return ""
