"""A whole model: the feature transform, the tables and the dense network."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from shardrec.cluster.ranks import ALONE, Ranks
from shardrec.config.ledger import View
from shardrec.embedding.hardware import HOST, Hardware
from shardrec.embedding.optimizers import Optimizer
from shardrec.embedding.shared_stores import store_makers
from shardrec.embedding.spec import Table
from shardrec.embedding.tables import Lookup, Tables
from shardrec.embedding.transfers import upload
from shardrec.errors import suggest
from shardrec.features import Batch, FeaturePlan
from shardrec.heads.base import Targets, Text
from shardrec.kernels.threads import DEFAULT_RULES, Sharding
from shardrec.layers.extras import Extras, collecting_extras
from shardrec.layers.naming import variables
from shardrec.models.context import Context, Network
from shardrec.models.matching.sampling import read_sampling
from shardrec.models.parts import Part
from shardrec.models.registry import find_builder
from shardrec.sharding import RuleTable
from shardrec.sources import Layout


@dataclass(frozen=True)
class Origin:
    """What shapes a model besides its config. A checkpoint keeps it."""

    seed: int
    sort_columns: bool
    vocabularies: Mapping[str, list[str]]


class Pass(NamedTuple):
    """One batch on its way through the network."""

    lookup: Lookup
    raw: Any
    extras: Extras


def _untrained(_: Table) -> None:
    return None


def _sharding(train: View) -> Sharding:
    tables = {}
    for config in train.sharding:
        if config.kernel not in DEFAULT_RULES:
            raise config.error(suggest(config.kernel, DEFAULT_RULES), "kernel")
        if config.has("fraction") == config.has("rules"):
            raise config.error("Set either fraction or rules.")
        rows = [[*rule.min_sizes, rule.fraction] for rule in config.rules]
        try:
            tables[config.kernel] = RuleTable(rows or config.fraction)
        except ValueError as error:
            raise config.error(str(error)) from None
    return Sharding(tables)


def targets_of(batch: Batch, device: torch.device = HOST.device) -> Targets:
    weights = {} if batch.weights is None else {"": batch.weights}
    groups: list[Mapping] = [batch.labels, weights, batch.keys, batch.flags, batch.draws]
    tensors = iter(upload(device, *(array for group in groups for array in group.values())))
    labels, weighted, *others = ({key: next(tensors) for key in group} for group in groups)
    return Targets(labels, weighted.get(""), *others)


class Model:
    """Built with first values. Without `optimizer_of`, the tables can be read but not trained."""

    def __init__(
        self,
        root: View,
        origin: Origin | None = None,
        optimizer_of: Callable[[Table], Optimizer | None] = _untrained,
        hardware: Hardware = HOST,
        ranks: Ranks = ALONE,
    ) -> None:
        """With many `ranks`, every one of them must take part in each lookup."""
        self.root, self.device, self.ranks = root, hardware.device, ranks
        origin = origin or Origin(root.train_config.seed, "SORT_COL_BY_NAME" in os.environ, {})
        settings, build = find_builder(root.require("model_config"))
        self._sharding = sharding = _sharding(root.train_config)
        self.layout = Layout.from_config(root.require("data_config"))
        self.plan = FeaturePlan(root, self.layout, origin.vocabularies, sharding)
        context = Context(root, settings, self.plan, origin.sort_columns)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(origin.seed)
            self.network: Network = build(context).eval()
        needs = self.network.head.needs
        self.sampling = read_sampling(context, self.network)
        keys = needs.keys | (self.sampling.keys if self.sampling else set())
        self.plan.request_targets(needs.labels, keys, needs.flags)
        self.plan.dismiss_unused()
        context.groups.dismiss_unused()
        self.origin = Origin(origin.seed, origin.sort_columns, self.plan.vocabularies)
        outputs = context.groups.placement.outputs
        store_for = store_makers(ranks, root.train_config.replicated_rows)
        self.tables = Tables(outputs, optimizer_of, origin.seed, sharding, hardware, store_for)
        # `Module.to` would replace the buffers, and so lose their names.
        for tensor in (*self.network.parameters(), *self.network.buffers()):
            tensor.data = tensor.data.to(self.device)
        try:
            self.variables = variables(self.network)
        except NameError as error:
            cause = f'Two parts of the model are named "{error}". Rename a tower, group or block.'
            raise root.model_config.error(cause) from None

    def part(self, readers: Sequence[nn.Module]) -> Part:
        """Some of the network's readers alone: only their columns are transformed and looked up.

        A tower is a reader, so a file of only the items' columns gives their vectors:

            part = model.part([model.network.towers["item"]])
            rows = part.plan.transform(conform(model.layout, data, part.columns), labelled=False)
            (encoded,) = part.read(rows)

        For any network, `network.body` takes what `network.readers` give, in their order.
        """
        return Part(readers, self.plan, self.tables)

    def forward(self, batch: Batch) -> Pass:
        lookup = self.tables.lookup(batch)
        with collecting_extras() as extras, self._sharding.in_force():
            return Pass(lookup, self.network(lookup), extras)

    def outputs(self, result: Pass) -> dict[str, Tensor]:
        return self.network.head.outputs(result.raw) | result.extras.outputs

    def texts(self, result: Pass) -> dict[str, Text]:
        return self.network.head.texts(result.raw)

    def losses(self, result: Pass, targets: Targets) -> dict[str, Tensor]:
        """The terms that autograd follows: all but the penalties on kernels and lookups."""
        return self.network.head.losses(result.raw, targets) | result.extras.losses
