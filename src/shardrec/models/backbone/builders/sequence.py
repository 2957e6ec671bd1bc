"""Builders of the layers that run along a sequence's steps."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.config.checked import choice
from shardrec.layers.dense import MLP, DenseBlock
from shardrec.layers.group import Steps
from shardrec.layers.initializers import parameter
from shardrec.layers.naming import named
from shardrec.layers.recurrent import GRU, LSTM
from shardrec.layers.sequence import MASKED_SCORE
from shardrec.layers.target_attention import attend
from shardrec.models.backbone.builders.dense import optional_mlp
from shardrec.models.backbone.builders.keras import keras_activation
from shardrec.models.backbone.site import REQUIRED, Builder, Site
from shardrec.models.backbone.values import Apply, Spread
from shardrec.models.pooling import build_text_cnn

_SOURCE = "as output_seq_and_normal_feature gives them"


class _DIN(nn.Module):
    """A target narrower than the steps is padded, and only its columns of them are pooled."""

    def __init__(self, score: MLP, by_softmax: bool, with_target: bool) -> None:
        super().__init__()
        self.score, self.by_softmax, self.with_target = score, by_softmax, with_target

    def forward(self, steps: Tensor, lengths: Tensor, target: Tensor) -> Tensor:
        width, own = steps.shape[2], target.shape[1]
        target = functional.pad(target, (0, width - own)) if own < width else target

        def weigh(scores: Tensor, mask: Tensor) -> Tensor:
            scores = scores.masked_fill(~mask, MASKED_SCORE)
            return scores.softmax(-1) if self.by_softmax else (scores * width**-0.5).sigmoid()

        pooled = attend(self.score, weigh, target, Steps(steps, lengths))[1][:, :own]
        return torch.cat([pooled, target], dim=-1) if self.with_target else pooled


def _din(site: Site) -> nn.Module:
    settings = site.settings("din")
    if site.ranks() != [3, 1, 2]:
        raise site.mismatch(f"a sequence, its lengths and a target, {_SOURCE}")
    if site.example[2].shape[1] > (width := site.example[0].shape[2]):
        raise site.mismatch("a target that is no wider than the sequence's steps")
    config = settings.require("attention_dnn")
    score = optional_mlp(settings, "attention_dnn", 4 * width, "din_attention")
    if score.width != 1:
        raise config.error("It gives each step one score, so end it with 1.", "hidden_units")
    for field in ("use_final_bn", "use_final_bias", "final_activation"):
        config.dismiss("the last layer of DIN is always linear, with a bias", field)
    inputs = [4 * width, *config.hidden_units][-2]
    last, rates = len(score.blocks) - 1, config.dropout_ratio
    linear = site.dense(inputs, 1, "dense", initializer=config.initializer)
    score.blocks[last] = named(DenseBlock(linear, dropout=sum(rates[last:])), f"layer_{last}")
    by_softmax = choice(settings, "attention_normalizer", "softmax", "sigmoid") == "softmax"
    return Spread(_DIN(score, by_softmax, settings.need_target_feature))


def _text_cnn(site: Site) -> nn.Module:
    if site.ranks()[:2] != [3, 1]:
        raise site.mismatch(f"a sequence and its lengths, {_SOURCE}")
    cnn = build_text_cnn(site.settings("text_cnn"), site.example[0].shape[2], "")
    for convolution in cnn.convolutions:
        site.numbered(convolution, "conv1d", early=True)
    return nn.Sequential(Apply(lambda inputs: Steps(*inputs[:2])), cnn)


def _padding(site: Site, padding: str, size: int, stride: int, filler: float = 0.0) -> Apply:
    """Pads the steps as Keras does."""
    if padding not in ("valid", "same", "causal"):
        raise site.error('takes the padding "valid", "same" or "causal".', "st_params")
    site.check_size(size, stride)

    def padded(x: Tensor) -> Tensor:
        if padding == "valid":
            return x
        total = size - 1 if padding == "causal" else max(size - (x.shape[1] % stride or stride), 0)
        before = total if padding == "causal" else total // 2
        return functional.pad(x, (0, 0, before, total - before), value=filler)

    return Apply(padded)


class _Conv1D(nn.Module):
    def __init__(self, size: int, in_width: int, filters: int, stride: int) -> None:
        super().__init__()
        self.kernel, self.stride = parameter(size, in_width, filters), stride
        self.bias = nn.Parameter(torch.zeros(filters))

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv1d(x.mT, self.kernel.permute(2, 1, 0), self.bias, self.stride).mT


def _conv1d(site: Site) -> nn.Module:
    filters, size, stride, padding, activation = site.arguments(
        filters=REQUIRED, kernel_size=REQUIRED, strides=1, padding="valid", activation=None
    ).values()
    site.check_size(size, width := site.tensor(3).shape[2], filters)
    return nn.Sequential(
        _padding(site, padding, size, stride),
        _Conv1D(size, width, filters, stride),
        keras_activation(site, activation),
    )


def _pooling(reduce: Callable[..., Tensor], filler: float, site: Site) -> nn.Module:
    size, stride, padding = site.arguments(pool_size=2, strides=None, padding="valid").values()
    site.tensor(3)
    windows = Apply(lambda x: reduce(x.unfold(1, size, stride or size), -1))
    return nn.Sequential(_padding(site, padding, size, stride or size, filler), windows)


def _global_pooling(reduce: Callable[..., Tensor], site: Site) -> nn.Module:
    site.tensor(3)
    return Apply(partial(reduce, dim=1, keepdim=bool(site.arguments(keepdims=False)["keepdims"])))


def _recurrent(kind: type[GRU | LSTM], site: Site) -> nn.Module:
    units, every_step = site.arguments(units=REQUIRED, return_sequences=False).values()
    site.check_size(4, units, units)
    cell = kind(site.tensor(3).shape[2], units)
    site.numbered(cell, f"{kind.__name__.lower()}_cell", early=True)
    return nn.Sequential(cell, Apply(lambda steps: steps if every_step else steps[:, -1]))


_POOLINGS: dict[str, Builder] = {
    "Average": partial(_pooling, torch.nanmean, torch.nan),  # Padding is left out of the mean.
    "Max": partial(_pooling, torch.amax, -torch.inf),
    "GlobalAverage": partial(_global_pooling, torch.mean),
    "GlobalMax": partial(_global_pooling, torch.amax),
}
LAYERS: dict[str, Builder] = {
    "Conv1D": _conv1d,
    "DIN": _din,
    "GRU": partial(_recurrent, GRU),
    "LSTM": partial(_recurrent, LSTM),
    "TextCNN": _text_cnn,
    **{f"{kind}Pooling1D": build for kind, build in _POOLINGS.items()},
    **{f"{kind.replace('Average', 'Avg')}Pool1D": build for kind, build in _POOLINGS.items()},
}
