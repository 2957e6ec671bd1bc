"""A growing table's map from ids to rows, in operations that ONNX has."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

_FAN = 32
_PAST_ALL = np.iinfo(np.int64).max


class SortedIds(nn.Module):
    """A search tree of wide nodes, so that a graph needs few steps: four for a million ids."""

    def __init__(self, ids: np.ndarray) -> None:
        """`ids` are ascending."""
        super().__init__()
        keys, levels = np.append(-1, ids), list[np.ndarray]()
        while not levels or len(keys) > 1:
            padded = np.pad(keys, (0, -len(keys) % _FAN), constant_values=_PAST_ALL)
            levels.insert(0, padded.reshape(-1, _FAN))
            keys = levels[0][:, 0]
        self.levels = nn.ParameterList(
            [nn.Parameter(torch.from_numpy(level), requires_grad=False) for level in levels]
        )

    def forward(self, ids: Tensor) -> Tensor:
        """Each id's place among the table's, or -1."""
        at, wanted = torch.zeros_like(ids), ids.unsqueeze(-1)
        for level in self.levels:
            node = embedding(at, level)
            at = at * _FAN + (node <= wanted).long().sum(-1) - 1
        return at * (node == wanted).long().sum(-1) - 1
