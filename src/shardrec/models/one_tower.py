"""One tower of a two-tower model, as a model of its own that needs only that side's columns."""

from collections.abc import Sequence
from typing import NoReturn

from torch import Tensor, nn

from shardrec.embedding.spec import Output
from shardrec.errors import InputError, suggest
from shardrec.features import Batch
from shardrec.heads.base import Head, Needs, Targets, Text
from shardrec.layers.extras import collecting_extras
from shardrec.layers.towers import Encoded
from shardrec.models.context import Network
from shardrec.models.model import Model, Pass
from shardrec.models.parts import sources_of


class _TowerHead(Head):
    """Its outputs are named as in the whole model."""

    def __init__(self, side: str) -> None:
        super().__init__()
        self.side, self.needs = side, Needs()

    def outputs(self, raw: Encoded) -> dict[str, Tensor]:
        if raw.counts is None:
            return {f"{self.side}_tower_emb": raw.vectors}
        return {f"{self.side}_interests": raw.vectors, f"{self.side}_emb_num": raw.counts.int()}

    def texts(self, raw: Encoded) -> dict[str, Text]:
        return {f"{self.side}_emb": Text(raw.vectors, "," if raw.counts is None else "|,")}

    def losses(self, raw: Encoded, targets: Targets) -> NoReturn:
        self.metrics()

    def metrics(self) -> NoReturn:
        raise InputError("One tower alone has no metrics. Evaluate the whole model.")


class OneTower(Model):
    """It shares the whole model's weights, which must be in place."""

    def __init__(self, whole: Model, side: str) -> None:
        if not (towers := getattr(whole.network, "towers", None)) or not isinstance(towers, dict):
            kind = whole.root.raw.model_config.model_class
            raise InputError(f"This {kind} has no towers that run alone. Leave out --tower.")
        if side not in towers:
            raise InputError(f'The model has no tower "{side}". {suggest(side, towers)}')
        vars(self).update(vars(whole))
        self.side, self.plan = side, whole.part([towers[side]]).plan
        self.network = Network([towers[side]], nn.Identity(), _TowerHead(side)).eval()
        wanted = {source for source in sources_of([towers[side]]) if isinstance(source, int)}
        self.selection = self.tables.select(wanted)

    def forward(self, batch: Batch) -> Pass:
        lookup = self.tables.lookup(batch, self.selection)
        with collecting_extras() as extras:
            return Pass(lookup, self.network(lookup), extras)


def cut_to(model: Model, side: str | None) -> Model:
    return OneTower(model, side) if side and side != side_of(model) else model


def side_of(model: Model) -> str | None:
    return model.side if isinstance(model, OneTower) else None


def lookups_of(model: Model) -> Sequence[Output]:
    """The tensors that the model takes from its tables."""
    return model.selection.outputs if isinstance(model, OneTower) else model.tables.outputs


def tables_of(model: Model) -> set[str]:
    return {column.table.name for output in lookups_of(model) for column in output.columns}
