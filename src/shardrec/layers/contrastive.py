"""Random views of a sequence, and losses that draw two views of a row together."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.layers.group import Steps

_CROP, _MASK, _REORDER = range(3)


class SequenceAugmentation(nn.Module):
    """In training, crops, masks or reorders each row, chosen at random (Xie et al., 2022).

    Each rate is a share of the row's length, rounded down: the run that a crop keeps, the steps
    that `mask` replaces, the run that is shuffled.
    """

    def __init__(
        self, mask: nn.Parameter, crop_rate: float, mask_rate: float, reorder_rate: float
    ) -> None:
        super().__init__()
        self.mask, self.rates = mask, (crop_rate, mask_rate, reorder_rate)
        enabled = {_CROP: crop_rate < 1, _MASK: mask_rate > 0, _REORDER: reorder_rate > 0}
        self.methods = [method for method, is_on in enabled.items() if is_on]

    def forward(self, values: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if not (self.training and self.methods):
            return values, lengths
        (rows, steps, _), device = values.shape, values.device
        lengths = lengths.long().clamp(max=steps)
        choices = torch.randint(len(self.methods), (rows, 1), device=device)
        method, length = lengths.new_tensor(self.methods)[choices], lengths[:, None]
        share = (length * torch.tensor(self.rates, device=device)[method]).long()
        start = (torch.rand(rows, 1, device=device) * (length - share)).long()
        place, draws = torch.arange(steps, device=device), torch.rand(rows, steps, device=device)
        # A random order of the real steps, as each one's rank in it.
        rank = (draws + (place >= length)).argsort(1).argsort(1)
        shuffled = (method == _REORDER) & (place >= start) & (place < start + share)
        order = torch.where(shuffled, start * steps + rank, place * steps).argsort(1)
        order = (order + start * (method == _CROP)).clamp(max=steps - 1)
        values = values.gather(1, order.unsqueeze(-1).expand_as(values))
        values = torch.where(((method == _MASK) & (rank < share)).unsqueeze(-1), self.mask, values)
        view = Steps(values, torch.where(method == _CROP, share, length).squeeze(1))
        return values * view.mask().unsqueeze(-1), view.lengths


def squared_distance(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).square().sum(-1).mean()


def info_nce(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Each row of `first` has to pick its own row out of all those of `second`."""
    rows = torch.arange(first.shape[0], device=first.device)
    return functional.cross_entropy(first / temperature @ second.T, rows)


def symmetric_nce(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Each view has to pick its twin out of all other views, as in SimCLR (Chen et al., 2020)."""
    views = torch.cat([first, second])
    own = torch.arange(views.shape[0], device=views.device)
    scores = views / temperature @ views.T
    scores[own, own] = -torch.inf
    return functional.cross_entropy(scores, own.roll(first.shape[0]))
