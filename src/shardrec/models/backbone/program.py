"""A backbone as a flat list of calls, recorded while an example batch goes through the blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import torch
from torch import nn

from shardrec.config.ledger import View
from shardrec.embedding.spec import Output
from shardrec.embedding.tables import Lookup
from shardrec.errors import ConfigError, ShardrecError
from shardrec.layers.dense import MLP
from shardrec.layers.experts import MixtureOfExperts
from shardrec.models.backbone.values import EXAMPLE_ROWS, EXAMPLE_STEPS, Value, describe

MAX_CALLS = 20_000
_MOST_EXAMPLE_STEPS = 1024


class Node(NamedTuple):
    """The result of a reader or of a call."""

    slot: int
    example: Value


class Call(NamedTuple):
    function: Callable[..., Value]
    inputs: Sequence[int]
    slot: int
    block: View

    def run(self, values: dict[int, Value]) -> Value:
        inputs = [values[slot] for slot in self.inputs]
        try:
            return self.function(*inputs)
        except (ShardrecError, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            raise _failure(self.block, inputs, error) from error


class Program(nn.Module):
    """Called with what each of `readers` gives. A layer that is called twice is stored once."""

    here: torch.Tensor
    """Its device is the one on which the blocks make their constants."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        self.calls: list[Call] = []
        self.input_slots: list[int] = []
        self.output_slot = 0
        self.register_buffer("here", torch.empty(0), persistent=False)

    def forward(self, *inputs: Value) -> Value:
        values = dict(zip(self.input_slots, inputs, strict=True))
        with nullcontext() if self.here.is_cpu else self.here.device:
            for call in self.calls:
                values[call.slot] = call.run(values)
        return values[self.output_slot]


class Recorder:
    """Runs each call on the example as it adds it to the program."""

    def __init__(self, outputs: Sequence[Output]) -> None:
        self.program = Program()
        self.readers: list[nn.Module] = []
        self.whole_groups: dict[int, Node] = {}
        """For each slot that is a group as it was read, the `Group`, which spares a layer work."""
        self._outputs = outputs
        self._examples: dict[int, Value] = {}

    def read(self, reader: nn.Module) -> Node:
        slot = len(self._examples)
        with torch.no_grad():
            self._examples[slot] = reader.eval()(_example_lookup(self._outputs))
        self.readers.append(reader)
        self.program.input_slots.append(slot)
        return Node(slot, self._examples[slot])

    def call(self, block: View, function: Callable[..., Value], *inputs: Node) -> Node:
        if (slot := len(self._examples)) > MAX_CALLS:
            raise block.error(f"The backbone takes more than {MAX_CALLS:,} steps. Shorten it.")
        if isinstance(function, nn.Module):
            self.program.layers.append(function.eval())
        if isinstance(function, MLP | MixtureOfExperts):
            inputs = tuple(self.whole_groups.get(node.slot, node) for node in inputs)
        call = Call(function, [node.slot for node in inputs], slot, block)
        with torch.no_grad():
            self._examples[slot] = call.run(self._examples)
        self.program.calls.append(call)
        return Node(slot, self._examples[slot])


@contextmanager
def blaming(block: View, example: Value = None) -> Iterator[None]:
    """Turn whatever goes wrong inside into a ConfigError that names the block."""
    try:
        yield
    except ConfigError as error:
        path, _, cause = str(error).partition("\n")
        if path.endswith('")') or not (name := getattr(block.raw, "name", "")):
            raise
        raise ConfigError(f'{path} ("{name}")\n{cause}') from None
    except (ShardrecError, MemoryError):
        raise
    except Exception as error:
        raise _failure(block, [example], error) from error


def _failure(block: View, inputs: Sequence[Value], error: Exception) -> ConfigError:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    return block.error(f"This does not work on {' and '.join(map(describe, inputs))}:\n{cause}.")


def _example_lookup(outputs: Sequence[Output]) -> Lookup:
    lookup = Lookup(None, [], [], [])  # type: ignore[arg-type]
    for output in outputs:
        steps = min(output.max_steps or EXAMPLE_STEPS, _MOST_EXAMPLE_STEPS)
        shape = (steps, output.width) if output.is_sequence else (output.width,)
        lookup.outputs.append(torch.zeros(EXAMPLE_ROWS, *shape))
        lookup.lengths.append(torch.full((EXAMPLE_ROWS,), steps) if output.is_sequence else None)
    return lookup
