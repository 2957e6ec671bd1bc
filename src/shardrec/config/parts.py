"""A config as a dict of its top-level parts."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from shardrec.config.schema import EasyRecConfig
from shardrec.config.syntax import no_such_field
from shardrec.errors import ConfigError


def to_parts(config: EasyRecConfig) -> dict[str, Any]:
    """Copies of the top-level fields that are set, by name."""
    fields = deepcopy(config).ListFields()
    return {field.name: list(value) if field.is_repeated else value for field, value in fields}


def from_parts(parts: Mapping[str, Any]) -> EasyRecConfig:
    """A new config from top-level fields, such as `{"model_dir": "run", "train_config": ...}`."""
    config = EasyRecConfig()
    for name, part in parts.items():
        field = config.DESCRIPTOR.fields_by_name.get(name)
        if field is None:
            raise ConfigError(no_such_field(config.DESCRIPTOR, name))
        oneof: Any = field.containing_oneof
        if oneof and (rival := config.WhichOneof(oneof.name)):
            raise ConfigError(f"{name}\n  {rival} is given too. Keep one of them.")
        try:
            config.MergeFrom(EasyRecConfig(**{name: part}))
        except (TypeError, ValueError) as error:
            raise ConfigError(f"{name}\n  This part does not fit: {error}") from None
    return config
