"""What a layer's builder is given.

A builder takes a `Site` and returns a module that is called with one value, shaped like
`site.example` but for the numbers of rows and steps. The graph gives that module its scope, so the
builder names only the parts inside it. An exception from a builder or from the module becomes a
ConfigError that names the block.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from google.protobuf import json_format
from torch import Tensor, nn

from shardrec.config.ledger import Ledger, View
from shardrec.errors import ConfigError, suggest
from shardrec.layers.dense import Dense
from shardrec.layers.initializers import INITIALIZERS
from shardrec.layers.naming import named
from shardrec.models.backbone.values import Value, describe
from shardrec.models.context import Context
from shardrec.models.dense import MAX_LAYER_WEIGHTS

Module = TypeVar("Module", bound=nn.Module)
REQUIRED: Any = object()


class Unnamed(NamedTuple):
    module: nn.Module
    scope: str
    early: bool
    series: int


@dataclass
class Site:
    config: View
    """The `keras_layer` message."""
    name: str
    """The layer's name: its block's, with a suffix in `layers`, `repeat` and `recurrent`."""
    example: Value
    context: Context
    unnamed: list[Unnamed] = field(default_factory=list)

    def settings(self, member: str, **st_defaults: Any) -> View:
        """The layer's own message, such as `mlp`, which `st_params` may spell out instead."""
        given = self.config.which("params")
        if given in (member, None):
            return getattr(self.config, member)
        if given != "st_params":
            raise self.error(f"takes its settings from {member} {{ }}, not from this.", given)
        message = type(getattr(self.config.raw, member))()
        values = st_defaults | self.st_params(message.DESCRIPTOR.fields_by_name)
        try:
            json_format.ParseDict(values, message)
        except json_format.ParseError as error:
            raise self.config.error(str(error), "st_params") from None
        view = Ledger(message).root
        view.path = f"{self.config.path}.st_params"
        return view

    def st_params(self, known: Collection[str] | None = None) -> dict[str, Any]:
        """The settings as given, with whole numbers as ints."""
        if (given := self.config.which("params")) not in ("st_params", None):
            raise self.error("takes its settings from st_params { }, not from this.", given)
        values: dict[str, Any] = _with_ints(self.config.st_params)
        for key in values:
            if known is not None and key not in known:
                raise self.error(f'has no setting "{key}". {suggest(key, known)}', "st_params")
        return values

    def arguments(self, **defaults: Any) -> dict[str, Any]:
        """The settings of a layer with no message of its own. A default may be `REQUIRED`."""
        values = defaults | self.st_params(defaults)
        for key, value in values.items():
            if key.endswith("_regularizer") and value is not None:
                self.config.dismiss(
                    f"as in EasyRec, its {key} adds nothing to the loss", "st_params"
                )
            if key.endswith("_initializer") and value not in INITIALIZERS:
                offer = suggest(str(value), INITIALIZERS)
                raise self.error(f'has no {key} "{value}". {offer}', "st_params")
            if value is REQUIRED:
                raise self.error(f'needs the setting "{key}".', "st_params")
            if isinstance(value, str) and isinstance(defaults[key], bool | int | float):
                raise self.error(f'cannot take the text "{value}" as {key}.', "st_params")
        return values

    def error(self, predicate: str, field: str | None = None) -> ConfigError:
        """An error whose sentence starts with the layer's class."""
        return self.config.error(f"{self.config.class_name} {predicate}", field)

    def mismatch(self, wanted: str) -> ConfigError:
        return self.error(
            f"takes {wanted}, but gets {describe(self.example)}.\n"
            "Shape its input with input_layer, input_slice, input_fn or merge_inputs_into_list."
        )

    def tensor(self, rank: int | None = None) -> Tensor:
        """The example, which must be one tensor with that many axes, or with two or more."""
        if not _is_tensor(self.example, rank):
            raise self.mismatch(f"one tensor of {rank or '2 or more'} axes")
        return self.example

    def tensors(self, rank: int | None = None, least: int = 1, most: float = math.inf) -> Value:
        """The example, which must be a list of such tensors."""
        parts = self.example if isinstance(self.example, list | tuple) else []
        if not least <= len(parts) <= most or not all(_is_tensor(x, rank) for x in parts):
            count = least if least == most else f"{least} or more"
            raise self.mismatch(f"a list of {count} tensors of {rank or '2 or more'} axes")
        return parts

    def ranks(self) -> list[int | None]:
        """The number of axes of each entry of the example, if that is a list."""
        parts = self.example if isinstance(self.example, list | tuple) else []
        return [part.ndim if isinstance(part, Tensor) else None for part in parts]

    def fields(self) -> tuple[int, int]:
        """The number and the width of the example's fields: a 3-d tensor, or a list of alike."""
        if not isinstance(self.example, Tensor):
            if len(widths := {x.shape[1] for x in self.tensors(2)}) == 1:
                return len(self.example), widths.pop()
        elif self.example.ndim == 3:
            return self.example.shape[1], self.example.shape[2]
        raise self.mismatch("[batch, fields, width], or a list of features of one width")

    def check_size(self, *shape: int) -> None:
        """Refuse a weight of this shape if it is empty or beyond reason."""
        sound = all(isinstance(size, int) and size > 0 for size in shape)
        if not sound or math.prod(shape) > MAX_LAYER_WEIGHTS:
            raise self.error(
                f"would need a weight of {' x '.join(map(str, shape))}.\nSet each of its sizes to a"
                f" whole number from 1 up, for at most {MAX_LAYER_WEIGHTS:,} values in all."
            )

    def dense(self, in_width: int, width: int, name: str | None = None, **options: Any) -> Dense:
        self.check_size(in_width, width)
        dense = Dense(in_width, width, **options)
        return named(dense, name) if name else dense

    def numbered(
        self, module: Module, scope: str, *, early: bool = False, series: int = 0
    ) -> Module:
        """Name a part as Keras does by default: `scope`, `scope_1`, ... across the backbone.

        EasyRec makes `early` parts in a layer's constructor, in the order the config declares
        the layers, and then the others in the order the layers run. It draws on two copies of
        Keras, and each counts its own `series`.
        """
        self.unnamed.append(Unnamed(module, scope, early, series))
        return module


Builder = Callable[[Site], nn.Module]


def _is_tensor(value: Value, rank: int | None) -> bool:
    return isinstance(value, Tensor) and (value.ndim == rank if rank else value.ndim >= 2)


def _with_ints(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_ints(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_ints(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
