"""Readers for the blocks that go round the features' own tables."""

from collections.abc import Sequence
from dataclasses import replace

from torch import nn

from shardrec.config.checked import choice, whole_number
from shardrec.config.ledger import View
from shardrec.embedding.spec import Column, Initializer, Numbers, Output, Table
from shardrec.embedding.tables import Lookup
from shardrec.features import Feature, NumberFeature
from shardrec.features.base import Columns
from shardrec.features.batch import COMBINERS, Bags
from shardrec.features.indexers import MAX_BUCKETS
from shardrec.models.backbone.values import Cells, Fields, Value
from shardrec.models.context import Context
from shardrec.models.placement import MAX_EMBEDDING_DIM

# As wide a spread as Keras's uniform one between -0.05 and 0.05.
_FIRST_ROWS = Initializer("truncated_normal", 0.0, 0.033)


class RawReader(nn.Module):
    """Each feature as it is: [batch] for a number, [batch, n] for several, or else `Cells`."""

    def __init__(self, sources: Sequence[int | Feature]) -> None:
        super().__init__()
        self.sources = sources

    def forward(self, lookup: Lookup) -> list[Value]:
        return [
            lookup.values(source).squeeze(1)
            if isinstance(source, int)
            else Cells(source, lookup.batch)
            for source in self.sources
        ]


def raw_reader(context: Context, group: str) -> nn.Module:
    outputs, sources = context.groups.placement.outputs, list[int | Feature]()
    for feature in context.groups.features(context.groups.config(group)):
        if isinstance(feature, NumberFeature) and not feature.is_sequence:
            numbers = Numbers(context.plan.request_numbers([feature]), 0, feature.width)
            sources.append(len(outputs))
            outputs.append(Output(width=feature.width, numbers=[numbers]))
        else:
            sources.append(feature)
    return RawReader(sources)


class _Shifted(Feature):
    """A feature whose rows start at an offset in a table that it shares."""

    def __init__(self, feature: Feature, offset: int) -> None:
        self.feature, self.offset = feature, offset
        self.config, self.name, self.input_names = feature.config, feature.name, feature.input_names

    def ids(self, columns: Columns) -> Bags:
        bags = self.feature.ids(columns)
        return replace(bags, ids=bags.ids + self.offset * (bags.ids >= 0))


class EmbeddingReader(nn.Module):
    def __init__(self, output: int, widths: Sequence[int] | None) -> None:
        super().__init__()
        self.output, self.widths = output, widths

    def forward(self, lookup: Lookup) -> Value:
        values = lookup.values(self.output)
        return values if self.widths is None else Fields(values, self.widths)


def embedding_reader(context: Context, group: str, config: View, scope: str) -> nn.Module:
    """All of a group's features, looked up in one table."""
    features = context.groups.features(context.groups.config(group))
    if not features:
        raise config.error(f'The group "{group}" is empty. List some features.')
    width = whole_number(config, "embedding_dim", most=MAX_EMBEDDING_DIM)
    combiner = choice(config, "combiner", "weight", *COMBINERS)
    config.dismiss("it is the sum of the features' numbers of rows", "vocab_size")
    rows = sum(feature.buckets for feature in features)
    if rows >= MAX_BUCKETS:
        raise config.error("Its one table cannot grow. Set ev_params only on other features.")
    table = Table(f"{scope}/embeddings", rows, width, _FIRST_ROWS, folder=context.model.table_dir)
    output, offset = Output(), 0
    for feature in features:
        if feature.is_sequence:
            raise config.error(f'"{feature.name}" is a sequence. Make it a TagFeature.')
        if feature.config.raw.feature_type != feature.config.raw.IdFeature or not (
            feature.config.raw.hash_bucket_size or feature.config.raw.num_buckets
        ):
            config.remark("Each feature has its usual ids. EasyRec hashes raw cells and padding.")
        entries = context.plan.request_ids(
            _Shifted(feature, offset), "mean" if combiner == "weight" else combiner
        )
        output.columns.append(Column(table, entries, output.width, 0.0))
        output.width, offset = output.width + width, offset + feature.buckets
    (outputs := context.groups.placement.outputs).append(output)
    return EmbeddingReader(len(outputs) - 1, None if config.concat else [width] * len(features))
