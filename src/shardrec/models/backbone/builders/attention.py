"""Builders of the attention layers, and of those for contrastive learning."""

import copy
import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from shardrec.config.checked import chance, number
from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.layers import contrastive
from shardrec.layers.extras import add_loss, penalised
from shardrec.layers.initializers import INITIALIZERS, parameter
from shardrec.layers.keras_attention import AttentionOverAxes, PlainAttention
from shardrec.layers.naming import named
from shardrec.layers.transformer import BehaviourTransformer, TokenEmbedding, Tokens
from shardrec.models.backbone.builders.transformer import (
    multi_head_attention,
    transformer_layer,
    word_transformer,
)
from shardrec.models.backbone.site import REQUIRED, Builder, Site
from shardrec.models.backbone.values import Apply, Spread, Value
from shardrec.models.bert import (
    Bert,
    embedding_norm,
    embedding_rows,
    read_depth,
    read_size,
    read_width,
)


class _Adapted(nn.Module):
    """Calls a module with the arguments that a function makes of the block's input."""

    def __init__(self, module: nn.Module, arguments: Callable[[Value], Value]) -> None:
        super().__init__()
        self.module, self.arguments = module, arguments

    def forward(self, value: Value) -> Value:
        return self.module(*self.arguments(value))


class _BST(nn.Module):
    def __init__(self, module: BehaviourTransformer) -> None:
        super().__init__()
        self.module = module

    def forward(self, value: Value) -> Tensor:
        return self.module(*value[:3])

    def for_another_use(self) -> "_BST":
        """EasyRec's uses of a package share every weight but the norm of the embeddings."""
        twin = copy.deepcopy(self.module, {id(weight): weight for weight in self.parameters()})
        twin.embedding.norm = embedding_norm(len(twin.embedding.norm.gamma))
        return _BST(twin)


def _history_width(site: Site) -> int:
    if site.ranks()[:2] != [3, 1]:
        raise site.mismatch("a sequence and its lengths, as output_seq_and_normal_feature gives")
    return site.example[0].shape[-1]


def _has_target(site: Site, settings: View, width: int) -> bool:
    place = settings.target_item_position
    if place not in ("head", "tail", "", "ignore"):
        cause = 'Choose "head" or "tail", or "" to leave the target out.'
        raise settings.error(cause, "target_item_position")
    target = site.example[2] if len(site.example) > 2 else None
    if target is None or place not in ("head", "tail"):
        return False
    if not isinstance(target, Tensor) or target.shape[1:] != (width,):
        raise site.mismatch(f"a target that is {width} wide, like a step of the sequence")
    settings.dismiss("the target has a position anyway", "reserve_target_position")
    return True


def _bst(site: Site) -> nn.Module:
    """EasyRec names these weights outside the backbone's scope."""
    settings, in_width, name = site.settings("bst"), _history_width(site), site.name
    bert, steps = Bert.from_config(settings), read_size(settings, "max_position_embeddings")
    if not settings.use_position_embeddings:
        settings.dismiss("EasyRec's BST always adds them", "use_position_embeddings")

    def projection(role: str, needed: bool = True) -> nn.Module:
        if in_width == bert.width or not needed:
            return nn.Identity()
        dense = site.dense(in_width, bert.width, f"/{name}/{role}_project")
        return nn.Sequential(penalised(dense, site.context.l2), nn.ReLU())

    has_target = _has_target(site, settings, in_width)
    first = settings.target_item_position == "head"
    rows = steps + (has_target or settings.reserve_target_position)
    positions = embedding_rows(rows, bert.width, f"/position_embedding/{name}")
    module = BehaviourTransformer(
        (projection("seq"), projection("target", has_target)),
        TokenEmbedding(nn.Identity(), embedding_norm(bert.width), bert.hidden_dropout, positions),
        bert.encoder(read_depth(settings, "num_hidden_layers"), f"/{name}/transformer"),
        steps,
        target_place=(0 if first else steps) if has_target else None,
        output_step=None if settings.output_all_token_embeddings else 0 if first else -1,
    )
    return _BST(module)


def _query_value_key(site: Site, rank: int | None) -> tuple[Tensor, Tensor, Tensor]:
    parts = site.tensors(rank, 2, 3)
    query, value, key = parts[0], parts[1], parts[-1]
    if not 3 <= query.ndim == value.ndim or key.shape[:-1] != value.shape[:-1]:
        raise site.mismatch("sequences [query, value] or [query, value, key], a key for each value")
    return query, value, key


def _attention(site: Site) -> nn.Module:
    settings, (query, _, key) = site.settings("attention"), _query_value_key(site, 3)
    if query.shape[-1] != key.shape[-1]:
        raise site.mismatch("queries and keys of one width")
    if settings.score_mode not in ("dot", "concat"):
        raise settings.error('Choose "dot" or "concat".', "score_mode")
    additive = settings.score_mode == "concat"
    scale: nn.Parameter | float = nn.Parameter(torch.ones(())) if settings.use_scale else 1.0
    if additive or settings.use_scale:
        settings.dismiss('it is for score_mode: "dot" without use_scale', "scale_by_dim")
    elif settings.scale_by_dim:
        scale = 1 / math.sqrt(key.shape[-1])
    settings.dismiss("all dropout follows train_config.seed", "seed")
    causal, dropout = settings.use_causal_mask, chance(settings, "dropout")
    return Spread(
        PlainAttention(scale, additive, causal, dropout, settings.return_attention_scores)
    )


def _initializer(settings: View, field: str) -> str:
    if (name := getattr(settings, field)) not in INITIALIZERS:
        raise settings.error(suggest(name, INITIALIZERS), field)
    return name


def _multi_head_attention(site: Site) -> nn.Module:
    settings = site.settings("multi_head_attention")
    query, value, key = _query_value_key(site, None)
    middle = range(1, query.ndim - 1)
    axes = settings.attention_axes or middle
    if len(set(axes) & set(middle)) != len(axes):
        cause = f"List each axis once, from those between the rows and the width: {[*middle]}."
        raise settings.error(cause, "attention_axes")
    heads, value_field = settings.num_heads, "value_dim" if settings.value_dim else "key_dim"
    key_width, value_width = (
        read_width(settings, "num_heads", field) // heads for field in ("key_dim", value_field)
    )
    if not settings.use_bias:
        settings.dismiss("use_bias is false", "bias_initializer")
    attention = multi_head_attention(
        site,
        [query.shape[-1], key.shape[-1], value.shape[-1], settings.output_shape or query.shape[-1]],
        (heads, key_width, value_width),
        chance(settings, "dropout"),
        settings.use_causal_mask,
        initializer=_initializer(settings, "kernel_initializer"),
        bias_initializer=_initializer(settings, "bias_initializer") if settings.use_bias else None,
    )
    return Spread(AttentionOverAxes(attention, axes, settings.return_attention_scores))


def _require_masked(site: Site, rank: int, what: str) -> None:
    ranks = site.ranks()
    if ranks != [rank, 2] and not (ranks == [rank, None] and site.example[1] is None):
        raise site.mismatch(f"a list of {what} and a mask [batch, steps], or None for the mask")


def _as_tokens(value: Value) -> list[Tokens]:
    values, mask = value
    return [Tokens(values, None if mask is None else mask.bool())]


def _transformer_block(site: Site) -> nn.Module:
    settings = site.settings("transformer")
    _require_masked(site, 3, "a sequence [batch, steps, width]")
    if (width := site.example[0].shape[-1]) != settings.hidden_size:
        raise settings.error(f"The input is {width} wide, so set it to {width}.", "hidden_size")
    for field in (
        *("num_hidden_layers", "vocab_size", "max_position_embeddings"),
        *("use_position_embeddings", "output_all_token_embeddings"),
    ):
        settings.dismiss("a TransformerBlock is one layer, with no embeddings", field)
    return _Adapted(transformer_layer(site, settings), _as_tokens)


def _transformer_encoder(site: Site) -> nn.Module:
    settings = site.settings("transformer")
    _require_masked(site, 2, "ids [batch, steps]")
    return Spread(word_transformer(site, settings, settings.require("vocab_size")))


def _augmentation(site: Site, mask_axes: tuple[int, ...]) -> nn.Module:
    settings, fields = site.settings("seq_aug"), ("crop_rate", "mask_rate", "reorder_rate")
    rates = [number(settings, field, least=0, most=1) for field in fields]
    site.config.remark("it acts only in training, where EasyRec also scores random views")
    mask = named(parameter(*mask_axes, _history_width(site)), f"/{site.name}/mask")
    return _Adapted(contrastive.SequenceAugmentation(mask, *rates), lambda value: value[:2])


def _auxiliary_loss(site: Site) -> nn.Module:
    arguments = site.arguments(loss_type=REQUIRED, loss_weight=1.0, temperature=0.1)
    kind, weight, temperature = (
        arguments[key] for key in ("loss_type", "loss_weight", "temperature")
    )
    losses: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "l2_loss": contrastive.squared_distance,
        "info_nce": partial(contrastive.info_nce, temperature=temperature),
        "nce_loss": partial(contrastive.symmetric_nce, temperature=temperature),
    }
    if str(kind) not in losses:
        raise site.error(f'has no loss_type "{kind}". {suggest(str(kind), losses)}', "st_params")
    if not temperature > 0:
        raise site.error("needs a temperature above 0.", "st_params")
    first, second = site.tensors(None if kind == "l2_loss" else 2, 2, 2)
    if first.shape != second.shape:
        raise site.mismatch("two tensors of one shape")
    term = f"{site.name}_{kind.removesuffix('_loss')}_loss"

    def add(views: Value) -> Tensor:
        add_loss(term, loss := weight * losses[kind](*views))
        return loss

    return Apply(add)


LAYERS: dict[str, Builder] = {
    "Attention": _attention,
    "AuxiliaryLoss": _auxiliary_loss,
    "BST": _bst,
    "MultiHeadAttention": _multi_head_attention,
    "SeqAugment": partial(_augmentation, mask_axes=(1,)),
    "SeqAugmentOps": partial(_augmentation, mask_axes=()),
    "TransformerBlock": _transformer_block,
    "TransformerEncoder": _transformer_encoder,
}
