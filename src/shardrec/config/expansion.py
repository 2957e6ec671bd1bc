"""Name ranges such as `field[1-3]`, and features that are declared once for many columns."""

import logging
import re
from collections.abc import Iterable, MutableSequence
from itertools import chain, islice

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from shardrec.config.fg_json import apply_fg_json
from shardrec.config.schema import DatasetConfig, EasyRecConfig, FeatureConfig
from shardrec.errors import ConfigError

MAX_NAMES = 100_000
MAX_EXPANDED_BYTES = 256 * 2**20

_RANGE = re.compile(r"(\w+)\[([0-9]{1,18})-([0-9]{1,18})\]([^\[\]]*)")

logger = logging.getLogger("shardrec")


def expand_names(names: Iterable[str]) -> list[str]:
    """Write out each range: `f[1-2]_x` gives `f1_x` and `f2_x`. Other names stay as they are."""
    return [name for group in _expand_each(names) for name in group]


def features_in(config: EasyRecConfig) -> "RepeatedCompositeFieldContainer[FeatureConfig]":
    """The config's own list, from whichever of EasyRec's two places for it is in use."""
    return config.feature_configs or config.feature_config.features


def feature_name_of(feature: FeatureConfig) -> str:
    return feature.feature_name or next(iter(feature.input_names), "")


def expand(config: EasyRecConfig) -> EasyRecConfig:
    """Write out the fg.json, `shared_names` and ranges, in place. Doing it twice is harmless."""
    apply_fg_json(config)
    return expand_ranges(config)


def expand_ranges(config: EasyRecConfig) -> EasyRecConfig:
    data, features = config.data_config, features_in(config)
    written_out = _expand_each if data.auto_expand_input_fields else _each_alone
    sharing = [feature for feature in features if feature.shared_names]
    # All in one call, so that the limit holds for their sum.
    shared = iter(written_out(name for feature in sharing for name in feature.shared_names))
    copies = [
        (_without_inputs(feature), list(chain(*islice(shared, len(feature.shared_names)))))
        for feature in sharing
    ]
    columns = written_out(field.input_name for field in data.input_fields)
    fields = list(zip(data.input_fields, columns, strict=True))
    if sum(part.ByteSize() * len(names) for part, names in [*copies, *fields]) > MAX_EXPANDED_BYTES:
        raise ConfigError(
            f"The expanded config would pass the limit of {MAX_EXPANDED_BYTES // 2**20} MiB. "
            "Move a long vocab_list to a vocab_file."
        )

    for feature in sharing:
        feature.ClearField("shared_names")
    _append_copies(features, copies)
    if any(names != [field.input_name] for field, names in fields):
        _replace_fields(data, fields)
    return config


def _each_alone(names: Iterable[str]) -> list[list[str]]:
    return [[name] for name in names]


def _expand_each(patterns: Iterable[str]) -> list[list[str]]:
    groups = []
    total = 0
    for pattern in patterns:
        if not (match := _RANGE.fullmatch(pattern)):
            groups.append([pattern])
            continue
        prefix, first, last, suffix = match.groups()
        numbers = range(int(first), int(last) + 1)
        total += len(numbers)
        if total > MAX_NAMES or len(pattern) * total > MAX_EXPANDED_BYTES:
            raise ConfigError(
                f'With "{pattern[:80]}", name ranges pass the limit of {MAX_NAMES:,} names. '
                "Check its bounds, or hold the values in one multi-valued column."
            )
        if not numbers:
            logger.warning('The range "%s" runs backwards, so it names nothing.', pattern)
        groups.append([f"{prefix}{number}{suffix}" for number in numbers])
    return groups


def _without_inputs(feature: FeatureConfig) -> FeatureConfig:
    template = FeatureConfig()
    template.CopyFrom(feature)
    template.ClearField("input_names")
    template.ClearField("shared_names")
    return template


def _append_copies(
    features: MutableSequence[FeatureConfig], copies: list[tuple[FeatureConfig, list[str]]]
) -> None:
    for template, names in copies:
        for name in names:
            features.append(template)  # A repeated field stores a copy.
            features[-1].input_names.append(name)


def _replace_fields(
    data: DatasetConfig, fields: list[tuple[DatasetConfig.Field, list[str]]]
) -> None:
    for field, names in fields:
        for name in names:
            data.input_fields.append(field)
            data.input_fields[-1].input_name = name
    del data.input_fields[: len(fields)]
