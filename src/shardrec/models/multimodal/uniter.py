"""UNITER: one transformer over image, general and text tokens (Chen et al., 2020)."""

from collections.abc import Sequence
from itertools import count

from torch import Tensor, nn

from shardrec.config.checked import dismiss
from shardrec.config.ledger import View
from shardrec.layers.initializers import parameter
from shardrec.layers.transformer import TokenEmbedding, Tokens, Transformer, join_tokens
from shardrec.models.bert import Bert, embedding_norm, read_depth
from shardrec.models.context import Bottom, Context, Network
from shardrec.models.multimodal.modalities import (
    POSITION_FIELDS,
    Inputs,
    Modalities,
    embed_texts,
    position_rows,
    projection,
    ranking_network,
    type_rows,
)


class Uniter(nn.Module):
    """The result is that of a learned token, put before all others."""

    def __init__(
        self,
        fields: Sequence[TokenEmbedding],
        texts: Sequence[TokenEmbedding],
        transformer: Transformer,
        width: int,
    ) -> None:
        super().__init__()
        self.fields, self.texts = nn.ModuleList(fields), nn.ModuleList(texts)
        self.cls_emb, self.transformer = parameter(1, 1, width), transformer

    def forward(self, inputs: Inputs) -> Tensor:
        present = [x for x in (inputs.image, inputs.general) if x is not None]
        runs = [embed(Tokens(x)) for embed, x in zip(self.fields, present, strict=True)]
        runs += embed_texts(self.texts, inputs.texts)
        first = Tokens(self.cls_emb.expand(runs[0].values.shape[0], -1, -1))
        return self.transformer.encode_step(join_tokens([first, *runs]), 0)


def _fusion(config: View, groups: Modalities) -> tuple[nn.Module, int]:
    bert, image, general = Bert.from_config(config), groups.image, groups.general
    width, type_numbers = bert.width, count()
    kinds = bool(image) + bool(general) + len(groups.texts) + groups.idle_texts
    types = type_rows(kinds, width) if kinds > 1 or (image and image.number > 1) else None

    def embedding(in_width: int, name: str, positions: nn.Parameter | None) -> TokenEmbedding:
        project, norm = projection(in_width, width, name), embedding_norm(width)
        return TokenEmbedding(
            project, norm, bert.hidden_dropout, positions, types, next(type_numbers)
        )

    if not (image or groups.texts):
        dismiss(config, "only the image and text groups have positions", *POSITION_FIELDS)
    fields, texts = [], []
    if image:
        rows = position_rows(
            config, width, "img_position_embeddings", image.number, "The image group"
        )
        fields.append(embedding(image.width, "img_projection", rows))
    if general:
        fields.append(embedding(general.width, "txt_projection", None))
    for index, text in enumerate(groups.texts):
        name = f"txt_position_embeddings_{index}"
        rows = position_rows(config, width, name, text.max_steps, text.name)
        texts.append(embedding(text.width, f"txt_seq_projection_{index}", rows))
    transformer = bert.encoder(read_depth(config, "num_hidden_layers"), "uniter")
    return Uniter(fields, texts, transformer, width), width


def build_encoder(context: Context, config: View) -> Bottom:
    """From a `UniterTower`."""
    return Modalities(context).encoder(config, _fusion)


def build(context: Context) -> Network:
    return ranking_network(context, build_encoder(context, context.settings.config))
