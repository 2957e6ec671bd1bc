"""What a model's builder works with, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from shardrec.config.checked import number
from shardrec.config.ledger import View
from shardrec.embedding.tables import Lookup
from shardrec.features import FeaturePlan
from shardrec.heads.base import Head
from shardrec.layers.dense import MLP, Dense
from shardrec.layers.extras import penalised
from shardrec.layers.naming import named
from shardrec.models.dense import MAX_LAYER_WEIGHTS, build_dnn
from shardrec.models.groups import Groups


class Network(nn.Module):
    """All the dense weights. `body` is called with what each of the `readers` gives."""

    def __init__(self, readers: Sequence[nn.Module], body: nn.Module, head: Head) -> None:
        super().__init__()
        self.readers, self.body, self.head = nn.ModuleList(readers), body, head

    def forward(self, lookup: Lookup) -> Any:
        return self.body(*(read(lookup) for read in self.readers))


class Topped(nn.Module):
    """A module that takes what the readers give, and then one that takes its result."""

    def __init__(self, bottom: nn.Module, top: nn.Module) -> None:
        super().__init__()
        self.bottom, self.top = bottom, top

    def forward(self, *inputs: Any) -> Any:
        return self.top(self.bottom(*inputs))


@dataclass(frozen=True)
class Bottom:
    """A network's first part. `module` gives [batch, width] or a whole group, from the readers."""

    readers: Sequence[nn.Module]
    module: nn.Module
    width: int

    def network(self, stages: Sequence[nn.Module], head: Head) -> Network:
        return Network(self.readers, Topped(self.module, nn.Sequential(*stages)), head)


def _kernel_penalty(settings: View) -> float:
    known = settings.raw.DESCRIPTOR.fields_by_name
    if "dense_regularization" in known and settings.has("dense_regularization"):
        settings.dismiss("dense_regularization is set, and replaces it", "l2_regularization")
        return number(settings, "dense_regularization", least=0)
    return number(settings, "l2_regularization", least=0) if "l2_regularization" in known else 0.0


class Context:
    def __init__(self, root: View, settings: View, plan: FeaturePlan, sort_columns: bool) -> None:
        self.root, self.plan = root, plan
        self.model: View = root.model_config
        self.settings = settings
        """The model's own message, such as `model_config.deepfm`."""
        self.l2 = _kernel_penalty(settings)
        self.groups = Groups(self.model, plan, self.l2, sort_columns)

    def dnn(self, config: View, in_width: int, name: str, bare_last: bool = False) -> MLP:
        return build_dnn(config, in_width, name, self.l2, bare_last)

    def dense(self, in_width: int, width: int, name: str, penalty: bool = True) -> Dense:
        if in_width * width > MAX_LAYER_WEIGHTS:
            raise self.settings.error(
                f'The layer "{name}" would have {in_width:,} x {width:,} weights, and the most is'
                f" {MAX_LAYER_WEIGHTS:,}. Make it, or the one before it, narrower."
            )
        return penalised(named(Dense(in_width, width), name), self.l2 if penalty else 0.0)

    def top(
        self, config: View, in_width: int, name: str, width: int, penalty: bool = True
    ) -> nn.Module:
        """The usual end of a ranking model: a DNN, and the layer `output` that gives logits."""
        hidden = self.dnn(config, in_width, name)
        return nn.Sequential(hidden, self.dense(hidden.width, width, "output", penalty))
