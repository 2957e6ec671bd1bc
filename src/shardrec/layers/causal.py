"""Self-attention in which a step sees only those before it, over sequences packed into rows."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from shardrec.layers.transformer import TokenEmbedding, Tokens, Transformer


class Packed(NamedTuple):
    """Several sequences share a row, so that little is spent on padding. All are int64."""

    sources: Tensor
    """[rows, width]: each step's row of the vectors."""
    places: Tensor
    """[rows, width]: each step's place in its sequence. Padding has 0, and so sees only itself."""
    wanted: Tensor
    """The steps whose results to give, counted through all the rows."""


class CausalEncoder(nn.Module):
    def __init__(self, embedding: TokenEmbedding, transformer: Transformer) -> None:
        super().__init__()
        self.embedding, self.transformer = embedding, transformer

    def forward(self, vectors: Tensor, packed: Packed) -> Tensor:
        """Map vectors [n, width] to the results [wanted, width]."""
        steps = torch.arange(packed.places.shape[1], device=vectors.device)
        back = steps[:, None] - steps
        visible = (back >= 0) & (back <= packed.places.unsqueeze(2))
        tokens = Tokens(nn.functional.embedding(packed.sources, vectors), visible)
        encoded = self.transformer(self.embedding(tokens, packed.places)).values
        return encoded.flatten(0, 1).index_select(0, packed.wanted)
