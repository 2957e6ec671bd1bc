"""What CMBF and Uniter have in common: their four feature groups, and what follows the fusion."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from shardrec.config.checked import dismiss
from shardrec.config.ledger import View
from shardrec.layers.dense import MLP, Dense
from shardrec.layers.group import Steps
from shardrec.layers.naming import named
from shardrec.layers.transformer import Tokens, tokens_of
from shardrec.models.bert import embedding_rows, read_size
from shardrec.models.context import Bottom, Context, Network
from shardrec.models.objectives import ranking_head

POSITION_FIELDS = ("use_position_embeddings", "max_position_embeddings")
_GROUPS = ("image", "general", "text", "other")


class Fields(NamedTuple):
    """The shape of a group whose features are equally wide."""

    number: int
    width: int


class Text(NamedTuple):
    name: str
    width: int
    max_steps: int | None


class Inputs(NamedTuple):
    image: Tensor | None
    """[batch, features, width]."""
    general: Tensor | None
    """[batch, features, width]."""
    texts: Sequence[Steps]


class Fused(nn.Module):
    """The fusion of the image, general and text groups, and beside it the other features."""

    def __init__(self, groups: Sequence[str], fusion: nn.Module | None, other: MLP) -> None:
        super().__init__()
        self.groups, self.fusion, self.other = groups, fusion, other

    def forward(self, *read: Any) -> Tensor:
        groups, parts = dict(zip(self.groups, read, strict=True)), []
        if self.fusion is not None:
            image, general = (
                groups[name].stacked(ordered=False) if name in groups else None
                for name in ("image", "general")
            )
            texts = groups["text"][0] if "text" in groups else []
            parts.append(self.fusion(Inputs(image, general, texts)))
        if "other" in groups:
            parts.append(self.other(groups["other"].joined))
        return torch.cat(parts, dim=1)


class Modalities:
    """Reads those of the four groups that the config has, in EasyRec's order."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._readers: dict[str, nn.Module] = {}
        if not any(name in context.groups for name in _GROUPS):
            cause = f"Add a group with one of these names: {', '.join(_GROUPS)}."
            raise context.model.error(cause, "feature_groups")
        self.image, self.general = self._fields("image"), self._fields("general")
        self.texts: list[Text] = []
        self.idle_texts = 0
        """How many features of the text group are not sequences."""
        if "text" in context.groups:
            self._read_texts()
        self._other_width = 0
        if "other" in context.groups:
            self._readers["other"] = other = context.groups.read("other")
            self._other_width = other.width

    def _fields(self, name: str) -> Fields | None:
        if name not in (groups := self._context.groups):
            return None
        self._readers[name] = reader = groups.read(name)
        why = "Attention takes these features as the steps of one sequence"
        way_out = " (raw_input_dim for a raw vector)" if name == "image" else ""
        return Fields(len(reader.widths), groups.require_one_width(name, reader, why, way_out))

    def _read_texts(self) -> None:
        groups = self._context.groups
        self._readers["text"] = reader = groups.read_sequences("text")
        if not reader.names:
            cause = 'List a SequenceFeature here. Other features go in a group named "general".'
            raise groups.config("text").error(cause, "feature_names")
        if reader.plain is not None:
            self.idle_texts = len(reader.plain.names)
            reason = f"only sequences count here; move {', '.join(reader.plain.names)} to general"
            groups.config("text").dismiss(reason, "feature_names")
        for name, width in zip(reader.names, reader.widths, strict=True):
            limit = groups.placement.max_steps(self._context.plan.feature(name))
            self.texts.append(Text(name, width, limit))

    def encoder(
        self, config: View, build_fusion: Callable[[View, "Modalities"], tuple[nn.Module, int]]
    ) -> Bottom:
        """`build_fusion` gives a module that takes `Inputs`, and the width of its result."""
        fusion, width = None, 0
        if self.image or self.general or self.texts:
            fusion, width = build_fusion(config, self)
        else:
            fields = {field.name for field, _ in config.raw.ListFields()} - {"other_feature_dnn"}
            dismiss(config, "there is no image, general or text group to fuse", *fields)
        other = MLP(self._other_width, [])
        if not self._other_width:
            config.dismiss('there is no group named "other"', "other_feature_dnn")
        elif config.has("other_feature_dnn"):
            other = self._context.dnn(config.other_feature_dnn, self._other_width, "other_dnn")
        module = Fused(list(self._readers), fusion, other)
        return Bottom(list(self._readers.values()), module, width + other.width)


def projection(in_width: int, width: int, name: str) -> nn.Module:
    """EasyRec projects only where the widths differ."""
    return nn.Identity() if in_width == width else named(Dense(in_width, width), name)


def position_rows(
    config: View, width: int, name: str, steps: int | None, owner: str
) -> nn.Parameter | None:
    """The table of positions for `owner`, which has up to `steps` steps, if that is known."""
    if not config.use_position_embeddings:
        config.dismiss("use_position_embeddings is false", "max_position_embeddings")
        return None
    rows = read_size(config, "max_position_embeddings")
    if steps and steps > rows:
        cause = f"{owner} has up to {steps} steps, and each needs a position. Set {steps} or more."
        raise config.error(cause, "max_position_embeddings")
    return embedding_rows(rows, width, f"position_embedding/{name}")


def type_rows(types: int, width: int) -> nn.Parameter:
    return embedding_rows(types, width, "token_type/token_type_embeddings")


def embed_texts(embeddings: nn.ModuleList, texts: Sequence[Steps]) -> list[Tokens]:
    pairs: zip[tuple[Any, Steps]] = zip(embeddings, texts, strict=True)
    return [embed(tokens_of(text, embed.most_steps)) for embed, text in pairs]


def ranking_network(context: Context, encoder: Bottom) -> Network:
    head = ranking_head(context.root)
    dnn = context.settings.final_dnn
    top = context.top(dnn, encoder.width, "final_dnn", head.width, penalty=False)
    return encoder.network([top], head)
