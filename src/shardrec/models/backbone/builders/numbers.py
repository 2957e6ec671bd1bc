"""Builders of the layers that embed numbers, or ids that come as numbers."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from shardrec.config.checked import choice, number, whole_number
from shardrec.config.ledger import View
from shardrec.layers.field_interactions import FieldwiseDense
from shardrec.layers.initializers import parameter
from shardrec.layers.number_embeddings import (
    AutoDisEmbedding,
    DigitEmbedding,
    PeriodicEmbedding,
    digit_rows,
)
from shardrec.models.backbone.builders.keras import Embedding
from shardrec.models.backbone.site import REQUIRED, Builder, Site
from shardrec.models.backbone.values import Apply, Fields, Spread, Value, joined
from shardrec.models.dense import build_activation

MAX_BASE = 256


def _as_list(embedded: Tensor) -> Value:
    _, features, width = embedded.shape
    return (flat := embedded.flatten(1)), Fields(flat, [width] * features)


def _output_form(settings: View) -> Apply:
    """Gives [batch, features * width], alone or with the same values in another form."""
    if settings.output_tensor_list:
        settings.dismiss("output_tensor_list is set, and is used instead", "output_3d_tensor")
        return Apply(_as_list)
    if settings.output_3d_tensor:
        return Apply(lambda embedded: (embedded.flatten(1), embedded))
    return Apply(lambda embedded: embedded.flatten(1))


def _positive(settings: View, field: str) -> float:
    settings.require(field)
    return number(settings, field, above=0)


def _periodic(site: Site) -> nn.Module:
    settings, features = site.settings("periodic_embedding"), site.tensor(2).shape[1]
    if (width := settings.require("embedding_dim")) % 2:
        raise settings.error("Half are sines and half cosines, so make it even.", "embedding_dim")
    site.check_size(features, width, width)
    layers = nn.Sequential(PeriodicEmbedding(features, width, _positive(settings, "sigma")))
    if settings.add_linear_layer:
        layers.append(FieldwiseDense(features, width, parameter(features, width, width)))
        layers.append(build_activation(settings, "linear_activation", width))
    else:
        settings.dismiss("add_linear_layer is off", "linear_activation")
    return layers.append(_output_form(settings))


def _auto_dis(site: Site) -> nn.Module:
    settings, features = site.settings("auto_dis_embedding"), site.tensor(2).shape[1]
    bins, width = settings.require("num_bins"), settings.require("embedding_dim")
    site.check_size(features, bins, width)
    site.check_size(features, bins, bins)
    skip, temperature = number(settings, "keep_prob"), _positive(settings, "temperature")
    embedding = AutoDisEmbedding(features, bins, width, skip, temperature)
    return nn.Sequential(embedding, _output_form(settings))


def _replicas(count: int, form: Apply, embedded: Tensor) -> Value:
    outputs = [form(replica.flatten(2)) for replica in embedded.chunk(count, dim=-1)]
    if count == 1:
        return outputs[0]
    return (
        outputs if isinstance(outputs[0], Tensor) else [o[part] for part in (0, 1) for o in outputs]
    )


def _nary_dis(site: Site) -> nn.Module:
    settings, features = site.settings("nary_dis_embedding"), site.tensor(2).shape[1]
    bases, count = settings.carries or [2, 9], whole_number(settings, "num_replicas")
    if not all(2 <= base <= MAX_BASE for base in bases):
        raise settings.error(f"Each is a number base, from 2 to {MAX_BASE}.", "carries")
    width = settings.require("embedding_dim") * count
    site.check_size(features * sum(map(digit_rows, bases)), width)
    choice(settings, "inter_ary_pooling", "concat")
    if settings.output_tensor_list and features > 1:
        text = "Each listed tensor holds one feature. EasyRec's mix the rows of a batch."
        settings.remark(text, "output_tensor_list")
    pooling = choice(settings, "intra_ary_pooling", "sum", "mean")
    embedding = DigitEmbedding(features, bases, width, number(settings, "multiplier"), pooling)
    return nn.Sequential(embedding, Apply(partial(_replicas, count, _output_form(settings))))


_POOLINGS: dict[str, Callable[..., Tensor]] = {
    "sum": torch.sum,
    "max": torch.amax,
    "min": torch.amin,
    "mean": torch.mean,
}


class _PooledIds(nn.Module):
    """Takes ids, each [batch] or [batch, n], and for each of those its weights or None."""

    def __init__(self, embedding: Embedding, combiner: str, concatenated: bool) -> None:
        super().__init__()
        self.embedding, self.combiner, self.concatenated = embedding, combiner, concatenated

    def forward(self, ids: list[Tensor], weights: list[Tensor | None]) -> Value:
        pooled = [self._pooled(*pair) for pair in zip(ids, weights, strict=True)]
        return joined(pooled) if self.concatenated else pooled

    def _pooled(self, ids: Tensor, weights: Tensor | None) -> Tensor:
        rows = self.embedding(ids)
        if ids.ndim == 1:
            return rows
        if self.combiner == "weight" and weights is not None:
            return (rows * (weights / weights.sum(1, keepdim=True)).unsqueeze(-1)).sum(1)
        return _POOLINGS.get(self.combiner, torch.mean)(rows, 1)


def _embedding_layer(site: Site) -> nn.Module:
    rows, width, combiner, concatenated = site.arguments(
        vocab_size=REQUIRED, embedding_dim=REQUIRED, combiner="weight", concat=True
    ).values()
    site.check_size(rows, width)
    if combiner not in (known := ["weight", *_POOLINGS]):
        raise site.error(f"needs a combiner out of: {', '.join(known)}.", "st_params")
    parts = site.example if isinstance(site.example, list | tuple) else []
    if len(parts) != 2 or not all(isinstance(part, list | tuple) for part in parts):
        raise site.mismatch("a list of ids and a list of their weights, such as [[x], [None]]")
    embedding = site.numbered(Embedding(rows, width), "embedding", early=True)
    return Spread(_PooledIds(embedding, combiner, concatenated))


LAYERS: dict[str, Builder] = {
    "AutoDisEmbedding": _auto_dis,
    "EmbeddingLayer": _embedding_layer,
    "NaryDisEmbedding": _nary_dis,
    "PeriodicEmbedding": _periodic,
}
