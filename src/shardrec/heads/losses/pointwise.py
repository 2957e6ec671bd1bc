"""Losses that judge each row by itself."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from shardrec.heads.losses.reductions import hardest_mean, times, weighted_mean

EPSILON = 1e-7
"""How far TensorFlow keeps a probability from 0 and 1."""


def row_cross_entropy(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    if smoothing:
        labels = labels * (1 - smoothing) + 0.5 * smoothing
    return functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")


def sigmoid_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor | None) -> Tensor:
    if weights is None:
        return functional.binary_cross_entropy_with_logits(logits, labels)
    return weighted_mean(row_cross_entropy(logits, labels), weights)


def softmax_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor | None) -> Tensor:
    if weights is None:
        return functional.cross_entropy(logits, labels.long())
    return weighted_mean(functional.cross_entropy(logits, labels.long(), reduction="none"), weights)


def squared_error(values: Tensor, labels: Tensor, weights: Tensor | None) -> Tensor:
    if weights is None:
        return functional.mse_loss(values, labels)
    return weighted_mean(functional.mse_loss(values, labels, reduction="none"), weights)


def sigmoid_squared_error(logits: Tensor, labels: Tensor, weights: Tensor | None) -> Tensor:
    return squared_error(logits.sigmoid(), labels, weights)


def f1_reweighted(
    logits: Tensor, labels: Tensor, weights: Tensor | None, *, beta_square: float, smoothing: float
) -> Tensor:
    """Cross-entropy with the negatives scaled towards the best F-beta (Lin et al., 2018)."""
    predicted = logits.sigmoid().sum()
    negative_weight = predicted / ((beta_square - 1) * labels.sum() + predicted + 1e-8)
    scale = torch.where(labels == 1, 1.0, negative_weight)
    return weighted_mean(row_cross_entropy(logits, labels, smoothing), times(scale, weights))


def focal(
    logits: Tensor,
    labels: Tensor,
    weights: Tensor | None,
    *,
    gamma: float,
    alpha: float | None,
    hardest: float,
    smoothing: float = 0.0,
) -> Tensor:
    """Cross-entropy times (1 - p)^gamma, p being the label's probability (Lin et al., 2017)."""
    probs = logits.sigmoid().clamp(EPSILON, 1 - EPSILON)
    scale = torch.lerp(probs, 1 - probs, labels).pow(gamma)
    if alpha is not None:
        scale = scale * (labels * (2 * alpha - 1) + (1 - alpha))
    losses = row_cross_entropy(logits, labels, smoothing)
    return hardest_mean(losses, times(scale, weights), hardest)


def lognormal_sigma(spread: Tensor, max_sigma: float) -> Tensor:
    return functional.softplus(spread).clamp(math.sqrt(EPSILON), max_sigma)


def zero_inflated_lognormal(
    logits: Tensor,
    labels: Tensor,
    weights: Tensor | None,
    *,
    max_sigma: float,
    mu_penalty: float,
    sigma_penalty: float,
    classification_weight: float,
    regression_weight: float,
) -> Tensor:
    """Whether the label is positive, and its lognormal likelihood if so (Wang et al., 2019)."""
    positive_logits, mu, spread = logits.unbind(1)
    is_positive = labels > 0
    positive = is_positive.to(logits.dtype)
    sigma = lognormal_sigma(spread, max_sigma)
    log_labels = torch.where(is_positive, labels, 1.0).log()
    surprise = 0.5 * ((log_labels - mu) / sigma).square() + sigma.log() + log_labels
    regression = weighted_mean(surprise + 0.5 * math.log(2 * math.pi), times(positive, weights))
    every_row = (
        classification_weight * row_cross_entropy(positive_logits, positive)
        + mu_penalty * mu.square()
        + sigma_penalty * spread.square()
    )
    return weighted_mean(every_row, weights) + regression_weight * regression
