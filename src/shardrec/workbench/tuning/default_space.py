"""The space to search when none is given: the settings that matter most, around the config's."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from shardrec.config.expansion import features_in
from shardrec.config.schema import EasyRecConfig
from shardrec.config.selection import messages_in
from shardrec.errors import ConfigError
from shardrec.workbench.tuning.space import Choice, Range, Space

_RATES = ("learning_rate", "initial_learning_rate", "learning_rate_base")
_SCALES = (0.5, 1, 2)


def default_space(config: EasyRecConfig) -> Space:
    """Dropout rates that the config leaves out are written into it as 0, for paths to select."""
    model = config.model_config
    if model.model_class == "WALS":
        wals, path = model.wals, "model_config.wals"
        return [
            _around(f"{path}.regularization", wals.regularization or 0.01),
            _around(f"{path}.unobserved_weight", wals.unobserved_weight or 0.1),
            Choice(f"{path}.embedding_dim", _scaled(wals.embedding_dim)),
        ]
    space = Space(_learning_rates(config))
    if not space:
        raise ConfigError("train_config.optimizer_config\n  Set a learning_rate, or give --space.")
    space.append(Range("model_config.embedding_regularization", 1e-7, 1e-3, log=True))
    parts = list(messages_in(model, "model_config"))
    if paths := [f"{path}.l2_regularization" for path, part in parts if _has_l2(part)]:
        space.append(Range(";".join(paths), 1e-6, 1e-2, log=True))
    stacks = [(path, part) for path, part in parts if part.DESCRIPTOR.name in ("DNN", "MLP")]
    paths = [*_dropouts(stacks), *["model_config.sasrec.dropout_ratio"] * model.HasField("sasrec")]
    if paths:
        space.append(Range(";".join(paths), 0, 0.5))
    return [*space, *_batch_norm(stacks), *_widths(stacks), *_embedding_dims(config)]


def _around(key: str, value: float) -> Range:
    return Range(key, float(f"{value / 10:.3g}"), float(f"{value * 10:.3g}"), log=True)


def _scaled(size: int) -> list[int]:
    return [max(round(size * scale), 1) for scale in _SCALES]


def _has_l2(part: Any) -> bool:
    return "l2_regularization" in part.DESCRIPTOR.fields_by_name


def _learning_rates(config: EasyRecConfig) -> Iterator[Range]:
    for path, part in messages_in(config.train_config, "train_config"):
        if part.DESCRIPTOR.name == "LearningRate" and (kind := part.WhichOneof("learning_rate")):
            schedule = getattr(part, kind)
            name = next(name for name in _RATES if name in schedule.DESCRIPTOR.fields_by_name)
            if (rate := getattr(schedule, name)) > 0:
                yield _around(f"{path}.{kind}.{name}", rate)


def _dropouts(stacks: list[tuple[str, Any]]) -> Iterator[str]:
    """A stack's last layer may be a logit or a tower's vector, so it gets no new dropout."""
    for path, stack in stacks:
        stack.dropout_ratio.extend([0] * (len(stack.hidden_units) - 1 - len(stack.dropout_ratio)))
        if stack.dropout_ratio:
            yield f"{path}.dropout_ratio[:]"


def _batch_norm(stacks: list[tuple[str, Any]]) -> Iterator[Choice]:
    if stacks:
        own = [stack.use_bn for _, stack in stacks]
        options = [not own[0]] * len(own), own
        key = ";".join(f"{path}.use_bn" for path, _ in stacks)
        yield Choice(key, [";".join(map(str, option)).lower() for option in options])


def _widths(stacks: list[tuple[str, Any]]) -> Iterator[Choice]:
    """Last layers keep their width, which other parts may have to match."""
    deep = {path: stack.hidden_units for path, stack in stacks if len(stack.hidden_units) > 1}
    options = [
        [json.dumps([*inner, units[-1]]) for inner in zip(*map(_scaled, units[:-1]), strict=True)]
        for units in deep.values()
    ]
    if deep:
        key = ";".join(f"{path}.hidden_units" for path in deep)
        yield Choice(key, [";".join(option) for option in zip(*options, strict=True)])


def _embedding_dims(config: EasyRecConfig) -> Iterator[Choice]:
    """The commonest width, unless the model spells out widths that must agree with it."""
    if any(config.model_config.HasField(name) for name in ("backbone", "dlrm", "cmbf", "uniter")):
        return
    home = "feature_configs" if config.feature_configs else "feature_config.features"
    features = features_in(config)
    counts = Counter[int]()
    for feature in features:
        if feature.embedding_dim:
            counts[feature.embedding_dim] += 1 + len(feature.shared_names)
    for width, _ in counts.most_common(1):
        yield Choice(f"{home}[embedding_dim={width}].embedding_dim", _scaled(width))
