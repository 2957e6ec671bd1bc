"""CMBF: a transformer each for images and text, then attention across them (Chen et al., 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shardrec.config.checked import chance, dismiss
from shardrec.config.ledger import View
from shardrec.layers.initializers import parameter
from shardrec.layers.transformer import (
    CrossAttentionLayer,
    TokenEmbedding,
    Tokens,
    Transformer,
    join_tokens,
)
from shardrec.models.bert import (
    Bert,
    embedding_norm,
    read_depth,
    read_heads,
    read_size,
    read_width,
)
from shardrec.models.context import Bottom, Context, Network
from shardrec.models.multimodal.modalities import (
    POSITION_FIELDS,
    Fields,
    Inputs,
    Modalities,
    embed_texts,
    position_rows,
    projection,
    ranking_network,
    type_rows,
)


class NumbersAsTokens(nn.Module):
    """Map [batch, 1, numbers] to [batch, numbers, width]: each number scales a row of its own."""

    def __init__(self, numbers: int, width: int) -> None:
        super().__init__()
        self.img_map_matrix = parameter(1, numbers, width)

    def forward(self, x: Tensor) -> Tensor:
        return x.mT * self.img_map_matrix


def _blank_cut_off(tokens: Tokens) -> Tokens:
    """The same result of layer norms, but its tokens that are all zeros pass no gradient back.

    While the biases are still 0, a row with an empty image or text stays 0 through every layer.
    Each norm would multiply its gradient by a million, so one such row would end the run.
    """
    if not tokens.values.requires_grad:
        return tokens
    return Tokens(tokens.values * tokens.values.detach().any(-1, keepdim=True), tokens.mask)


def _encoded(transformer: Transformer, tokens: Tokens) -> Tokens:
    return _blank_cut_off(transformer(tokens)) if transformer.layers else tokens


class ImageTower(nn.Module):
    def __init__(self, to_tokens: nn.Module, transformer: Transformer, width: int) -> None:
        super().__init__()
        self.to_tokens, self.transformer, self.width = to_tokens, transformer, width

    def forward(self, image: Tensor) -> Tokens:
        return _encoded(self.transformer, Tokens(self.to_tokens(image)))


class TextTower(nn.Module):
    """A token for each general feature, followed by those of each text."""

    def __init__(
        self,
        general: nn.Module,
        texts: Sequence[TokenEmbedding],
        transformer: Transformer,
        width: int,
    ) -> None:
        super().__init__()
        self.general, self.texts = general, nn.ModuleList(texts)
        self.transformer, self.width = transformer, width

    def forward(self, inputs: Inputs) -> tuple[Tokens, list[Tokens]]:
        """The encoded tokens, and the runs that they were joined from."""
        runs = [] if inputs.general is None else [Tokens(self.general(inputs.general))]
        runs += embed_texts(self.texts, inputs.texts)
        return _encoded(self.transformer, join_tokens(runs)), runs


def _pooled(tokens: Tokens, runs: Sequence[Tokens]) -> list[Tensor]:
    """The general features' tokens side by side, and the mean token of each text."""
    parts = tokens.values.split([run.values.shape[1] for run in runs], dim=1)
    return [
        part.flatten(1)
        if mask is None
        else (part * mask.unsqueeze(-1)).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
        for part, (_, mask) in zip(parts, runs, strict=True)
    ]


class CMBF(nn.Module):
    def __init__(
        self,
        image: ImageTower | None,
        text: TextTower | None,
        to_image: Sequence[CrossAttentionLayer],
        to_text: Sequence[CrossAttentionLayer],
    ) -> None:
        super().__init__()
        self.image, self.text = image, text
        self.to_image, self.to_text = nn.ModuleList(to_image), nn.ModuleList(to_text)

    def forward(self, inputs: Inputs) -> Tensor:
        image: Tokens | None = None if self.image is None else self.image(inputs.image)
        text, runs = (None, []) if self.text is None else self.text(inputs)
        for to_image, to_text in zip(self.to_image, self.to_text, strict=True):
            image, text = map(_blank_cut_off, (to_image(image, text), to_text(text, image)))
        parts = [] if image is None else [image.values.mean(1)]
        return torch.cat(parts if text is None else parts + _pooled(text, runs), dim=1)


def _bert(config: View, width: int, activation: nn.Module) -> Bert:
    # Every layer has multi_head_num heads: image_ and text_multi_head_num only set widths.
    return Bert(
        width,
        read_heads(config, "multi_head_num", width),
        4 * width,
        activation,
        chance(config, "hidden_dropout_prob"),
        chance(config, "attention_probs_dropout_prob"),
    )


def _self_attention(config: View, kind: str, width: int) -> Transformer:
    if not (depth := read_depth(config, f"{kind}_self_attention_layer_num")):
        return Transformer([])
    bert = _bert(config, width, nn.GELU(approximate="tanh"))
    return bert.encoder(depth, f"{kind}_self_attention")


def _one_image_as_tokens(config: View, in_width: int, width: int) -> nn.Module:
    if (patches := config.image_feature_patch_num) <= 1:
        numbers = read_size(config, "image_feature_dim")
        project = projection(in_width, numbers, "img_projection")
        return nn.Sequential(project, NumbersAsTokens(numbers, width))
    if in_width % patches:
        cause = f"The image's {in_width} numbers do not make {patches} equal patches."
        raise config.error(f"{cause} Choose a divisor of {in_width}.", "image_feature_patch_num")
    project = projection(in_width // patches, width, "img_projection")
    return nn.Sequential(nn.Flatten(), nn.Unflatten(1, (patches, -1)), project)


def _image_tower(config: View, image: Fields) -> ImageTower:
    if attends := config.image_self_attention_layer_num > 0:
        width = read_width(config, "image_multi_head_num", "image_head_size")
    else:
        width = read_width(config, "multi_head_num", "image_cross_head_size")
    if attends and image.number == 1:
        to_tokens = _one_image_as_tokens(config, image.width, width)
    else:
        to_tokens = projection(image.width, width, "img_projection")
    return ImageTower(to_tokens, _self_attention(config, "image", width), width)


def _text_tower(config: View, groups: Modalities) -> TextTower:
    width = read_width(config, "text_multi_head_num", "text_head_size")
    general = projection(groups.general.width if groups.general else width, width, "txt_projection")
    types = type_rows(len(groups.texts), width) if groups.texts and config.use_token_type else None
    texts = [
        TokenEmbedding(
            projection(text.width, width, f"txt_seq_projection_{index}"),
            embedding_norm(width),
            chance(config, "text_seq_emb_dropout_prob"),
            position_rows(config, width, f"position_embeddings_{index}", text.max_steps, text.name),
            types,
            index,
        )
        for index, text in enumerate(groups.texts)
    ]
    return TextTower(general, texts, _self_attention(config, "text", width), width)


def _dismiss_idle(config: View, groups: Modalities) -> None:
    """Which settings count depends on the groups that there are, and on the numbers of layers."""
    raw, image, text = config.raw, groups.image, groups.general or groups.texts
    image_attends = image and raw.image_self_attention_layer_num
    crosses = image and text and raw.cross_modal_layer_num
    if not image:
        dismiss(config, "there is no image group", "image_self_attention_layer_num")
    if not image_attends:
        fields = "multi_head_num", "head_size", "feature_patch_num", "feature_dim"
        dismiss(config, "no layer attends among images", *(f"image_{name}" for name in fields))
    elif image and image.number > 1:
        reason = "each of several image features is one token"
        dismiss(config, reason, "image_feature_patch_num", "image_feature_dim")
    elif raw.image_feature_patch_num > 1:
        dismiss(config, "each patch is one token", "image_feature_dim")
    if not text:
        fields_of_text = "text_multi_head_num", "text_head_size", "text_self_attention_layer_num"
        dismiss(config, "there is no general or text group", *fields_of_text)
    if not groups.texts:
        reason = "there is no text group"
        dismiss(config, reason, "use_token_type", "text_seq_emb_dropout_prob", *POSITION_FIELDS)
    if not crosses:
        reason = "no layer attends across images and text"
        dismiss(config, reason, "cross_modal_layer_num", "text_cross_head_size")
        if image_attends or not image:
            dismiss(config, reason, "image_cross_head_size")
    if not (image_attends or crosses or (text and raw.text_self_attention_layer_num)):
        reason = "there is no attention layer"
        dismiss(config, reason, "hidden_dropout_prob", "attention_probs_dropout_prob")
        if not image:
            dismiss(config, reason, "multi_head_num")


def _fusion(config: View, groups: Modalities) -> tuple[nn.Module, int]:
    _dismiss_idle(config, groups)
    image = _image_tower(config, groups.image) if groups.image else None
    text = _text_tower(config, groups) if groups.general or groups.texts else None
    image_width, text_width = image.width if image else 0, text.width if text else 0
    to_image, to_text = [], []
    for index in range(read_depth(config, "cross_modal_layer_num") if image and text else 0):
        left, right = (
            _bert(config, read_width(config, "multi_head_num", size), nn.ReLU())
            for size in ("image_cross_head_size", "text_cross_head_size")
        )
        name = f"cross_layer_{index}"
        to_image.append(left.cross_layer(image_width, text_width, f"left_to_right_{name}"))
        to_text.append(right.cross_layer(text_width, image_width, f"right_to_left_{name}"))
        image_width, text_width = left.width, right.width
    text_vectors = len(groups.texts) + (groups.general.number if groups.general else 0)
    return CMBF(image, text, to_image, to_text), image_width + text_vectors * text_width


def build_encoder(context: Context, config: View) -> Bottom:
    """From a `CMBFTower`."""
    return Modalities(context).encoder(config, _fusion)


def build(context: Context) -> Network:
    return ranking_network(context, build_encoder(context, context.settings.config))
