"""Transformer encoders, and what is added to their input."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from shardrec.layers.attention import Attention
from shardrec.layers.group import Steps
from shardrec.layers.normalization import LayerNorm


class Tokens(NamedTuple):
    values: Tensor
    """[batch, steps, width]."""
    mask: Tensor | None = None
    """bool [batch, steps], true at the real steps. None if all are real."""


def join_tokens(runs: Sequence[Tokens]) -> Tokens:
    """One run after another, each with its own padding."""
    if len(runs) == 1:
        return runs[0]
    values = torch.cat([run.values for run in runs], dim=1)
    if all(run.mask is None for run in runs):
        return Tokens(values)
    masks = [x.new_ones(x.shape[:2], dtype=torch.bool) if m is None else m for x, m in runs]
    return Tokens(values, torch.cat(masks, dim=1))


def tokens_of(steps: Steps, most: int | None = None) -> Tokens:
    """The first `most` steps, and at least one, so that attention always has a key."""
    present = max(steps.values.shape[1], 1)
    steps = steps.resized(min(present, most or present))
    return Tokens(steps.values, steps.mask())


class TokenEmbedding(nn.Module):
    """BERT's input: a projection, plus a row for the token's type and one for its position."""

    def __init__(
        self,
        projection: nn.Module,
        norm: LayerNorm,
        dropout: float,
        positions: nn.Parameter | None = None,
        types: nn.Parameter | None = None,
        token_type: int = 0,
    ) -> None:
        super().__init__()
        self.projection, self.norm, self.dropout = projection, norm, nn.Dropout(dropout)
        self.positions, self.types, self.token_type = positions, types, token_type
        self.most_steps = None if positions is None else len(positions)

    def forward(self, tokens: Tokens, places: Tensor | None = None) -> Tokens:
        """`places` gives each step's position, where that is not its index."""
        x = self.projection(tokens.values)
        if self.types is not None:
            x = x + self.types[self.token_type]
        if self.positions is not None:
            x = x + (self.positions[: x.shape[1]] if places is None else self.positions[places])
        return Tokens(self.dropout(self.norm(x)), tokens.mask)


class TransformerLayer(nn.Module):
    """x <- norm(x + output(attention(x))), and then x <- norm(x + feed_forward(x))."""

    def __init__(
        self,
        attention: nn.Module,
        output: nn.Module,
        feed_forward: nn.Module,
        norms: Sequence[LayerNorm],
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.attention, self.output, self.feed_forward = attention, output, feed_forward
        self.first_norm, self.second_norm = norms
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tokens, wanted: slice | None = None) -> Tensor:
        """The new values of all steps, or of the `wanted` ones."""
        x = tokens.values if wanted is None else tokens.values[:, wanted]
        x = self.first_norm(x + self.dropout(self.output(self.attention(x, *tokens))))
        return self.second_norm(x + self.dropout(self.feed_forward(x)))


class Transformer(nn.Module):
    def __init__(self, layers: Iterable[TransformerLayer]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, tokens: Tokens) -> Tokens:
        for layer in self.layers:
            tokens = Tokens(layer(tokens), tokens.mask)
        return tokens

    def encode_step(self, tokens: Tokens, step: int) -> Tensor:
        """One step's result, [batch, width]. The last layer computes no other step."""
        if not self.layers:
            return tokens.values[:, step]
        *earlier, last = self.layers
        for layer in earlier:
            tokens = Tokens(layer(tokens), tokens.mask)
        return last(tokens, slice(step, step + 1 or None)).squeeze(1)


class CrossAttentionLayer(nn.Module):
    """A sequence gathers from another, and the result goes through a transformer layer."""

    def __init__(self, cross: Attention, own: TransformerLayer) -> None:
        super().__init__()
        self.cross, self.own = cross, own

    def forward(self, tokens: Tokens, other: Tokens) -> Tokens:
        gathered = Tokens(self.cross(tokens.values, *other), tokens.mask)
        return Tokens(self.own(gathered), tokens.mask)


class BehaviourTransformer(nn.Module):
    """A transformer over a history and its target (Chen et al., 2019).

    `target_place` is the target's position, which is 0 or just after `steps`. The result is that
    of `output_step`, or with None those of all steps, the history padded to its full length.
    """

    def __init__(
        self,
        projections: tuple[nn.Module, nn.Module],
        embedding: TokenEmbedding,
        transformer: Transformer,
        steps: int,
        target_place: int | None,
        output_step: int | None,
    ) -> None:
        super().__init__()
        self.project_history, self.project_target = projections
        self.embedding, self.transformer = embedding, transformer
        self.steps, self.target_place, self.output_step = steps, target_place, output_step

    def forward(self, values: Tensor, lengths: Tensor, target: Tensor | None = None) -> Tensor:
        history = Steps(values, lengths)
        history = history.resized(self.steps) if self.output_step is None else history
        values, mask = tokens_of(history, self.steps)
        tokens, places = Tokens(self.project_history(values), mask), None
        if self.target_place is not None:
            own = Tokens(self.project_target(target).unsqueeze(1))
            tokens = join_tokens([tokens, own] if self.target_place else [own, tokens])
        if self.target_place:  # Its position must not depend on the batch's longest history.
            places = torch.arange(values.shape[1] + 1, device=values.device)
            places[-1] = self.target_place
        tokens = self.embedding(tokens, places)
        if self.output_step is None:
            return self.transformer(tokens).values.flatten(1)
        return self.transformer.encode_step(tokens, self.output_step)


def rows_of(table: Tensor, ids: Tensor) -> Tensor:
    """The rows of a dense table, for ids that a config's formula may have made."""
    try:
        return nn.functional.embedding(ids.long(), table)
    except IndexError:
        found = f"It gets ids from {int(ids.min())} to {int(ids.max())}"
        way_out = "Clip the ids, or give it more rows"
        raise IndexError(f"{found}, and its table has 0 to {len(table) - 1}. {way_out}") from None


class WordEmbedding(nn.Module):
    """A learned row for each word, scaled, plus fixed sines and cosines of its position."""

    waves: Tensor

    def __init__(self, embeddings: nn.Parameter, positions: int) -> None:
        super().__init__()
        self.embeddings, width = embeddings, embeddings.shape[1]
        rates = 10_000 ** -(torch.arange(0, width, 2, dtype=torch.float64) / width)
        angles = torch.arange(positions)[:, None] * rates
        waves = torch.cat([angles.sin(), angles.cos()], dim=1)[:, :width]
        self.register_buffer("waves", waves.float(), persistent=False)

    def forward(self, ids: Tensor) -> Tensor:
        rows = rows_of(self.embeddings, ids)
        return self.waves[: ids.shape[1]].add(rows, alpha=rows.shape[-1] ** 0.5)


class WordTransformer(nn.Module):
    """Encodes the first `steps` of ids [batch, any]. Gives all steps' results, or the first's."""

    def __init__(
        self,
        embedding: nn.Module,
        dropout: float,
        transformer: Transformer,
        steps: int,
        all_steps: bool,
    ) -> None:
        super().__init__()
        self.embedding, self.dropout = embedding, nn.Dropout(dropout)
        self.transformer, self.steps, self.all_steps = transformer, steps, all_steps

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        kept = slice(self.steps)
        values = self.dropout(self.embedding(ids[:, kept]))
        tokens = Tokens(values, None if mask is None else mask[:, kept].bool())
        if self.all_steps:
            return self.transformer(tokens).values
        return self.transformer.encode_step(tokens, 0)
