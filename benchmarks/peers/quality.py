"""One measure of quality for shardrec and for the twins."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn


def auc(labels: Tensor, scores: Tensor) -> float:
    negatives = scores[labels == 0].sort().values
    wins = sum(
        torch.searchsorted(negatives, scores[labels > 0], right=side) for side in (False, True)
    )
    return wins.double().mean().item() / (2 * len(negatives))


def _mean_auc(batches: Iterable[tuple[Tensor, Tensor | None]]) -> float:
    """Over the tasks. With no labels, it is how often a row's own item beats a sampled one."""
    scored, wins = [], []
    for logits, labels in batches:
        if labels is None:
            wins.append((logits.diagonal().unsqueeze(1) > logits[:, len(logits) :]).float().mean(1))
        else:
            scored.append(torch.stack([labels.T, logits.T], dim=1))
    if wins:
        return torch.cat(wins).mean().item()
    tasks = torch.cat(scored, dim=2)
    return sum(auc(*task) for task in tasks) / len(tasks)


@torch.no_grad()
def quality(network: nn.Module, score: Callable[[], Iterable]) -> dict[str, float]:
    """`score` gives each test batch's logits and labels.

    At EasyRec's momentum of 0.99, batch norm's moving statistics take about a thousand steps to
    forget their first values. So `auc` normalises each test batch by its own statistics.
    """
    network.eval()
    moving = _mean_auc(score())
    network.train()
    return {"auc": _mean_auc(score()), "auc_moving": moving}
