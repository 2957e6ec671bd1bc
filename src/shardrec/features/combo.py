"""ComboFeature: the combinations of several inputs, hashed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.config.ledger import View
from shardrec.features import cells
from shardrec.features.base import Columns, Feature, Inputs
from shardrec.features.batch import Bags
from shardrec.features.indexers import Hashed, text_precision
from shardrec.kernels.hashing import chain_fingerprints

CROSS_SEED = 0xDECAFCAFFE
MAX_COMBINATIONS = 100_000
# A few short lists multiply into many ids, so a small request could ask for any amount of memory.
MAX_MEAN_COMBINATIONS, ALWAYS_ALLOWED = 1000, 4_000_000


class ComboFeature(Feature):
    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs, least=2, most=None)
        self._hashed = Hashed(config, inputs, text_precision(config, inputs, self.input_names))
        self.buckets = self._hashed.buckets
        self._joiner: str = config.combo_join_sep
        self._separators: list[str] = config.combo_input_seps or [""] * len(self.input_names)
        if self._joiner and config.has("combo_input_seps"):
            self._joiner = "_X_"  # EasyRec passes its setting as the operation's name by mistake.
        if len(self._separators) != len(self.input_names):
            cause = f'Give {len(self.input_names)}, one per input; "" leaves an input uncut.'
            raise config.error(cause, "combo_input_seps")

    def rows_named(self, names: pa.Array) -> np.ndarray:
        """A name is the inputs' values, joined as the feature joins them, or else by "_X_"."""
        if self._joiner:
            return self._hashed.of_names(names)
        parts, count = pc.split_pattern(cells.to_text(names), "_X_"), len(self.input_names)
        fits, rows = pc.equal(pc.list_value_length(parts), count), np.full(len(names), -1)
        texts = [pc.list_element(parts.filter(fits), place) for place in range(count)]
        rows[fits.to_numpy(zero_copy_only=False)] = self._crossed(texts)
        return rows

    def ids(self, columns: Columns) -> Bags:
        parts, offsets = [columns[name] for name in self.input_names], None
        if any(self._separators):
            parts, offsets = self._combinations(parts)
        texts = [cells.to_text(part, self._hashed.precision) for part in parts]
        if self._joiner:
            joined = pc.binary_join_element_wise(*texts, self._joiner)
            return Bags(self._hashed.of_tokens(joined), offsets)
        return Bags(self._crossed(texts), offsets)

    def _crossed(self, texts: list[pa.Array]) -> np.ndarray:
        crossed = np.full(len(texts[0]), CROSS_SEED, np.uint64)
        for text in texts:
            crossed = chain_fingerprints(crossed, cells.fingerprints(text))
        return self._hashed.of_fingerprints(crossed)

    def _combinations(self, columns: list[pa.Array]) -> tuple[list[pa.Array], np.ndarray]:
        """Each input's token for every combination, the last input varying fastest."""
        inputs = [
            cells.split_tags(column, separators)
            if separators
            else cells.Tokens(column, np.arange(len(column) + 1))
            for column, separators in zip(columns, self._separators, strict=True)
        ]
        totals = np.prod([tokens.counts for tokens in inputs], axis=0, dtype=np.float64)
        cells.refuse_any(
            totals > MAX_COMBINATIONS,
            lambda row: (
                f"The row has {totals[row]:,.0f} combinations, and the limit is "
                f"{MAX_COMBINATIONS:,}. Shorten its lists."
            ),
        )
        cells.refuse_any(
            totals.cumsum() > max(ALWAYS_ALLOWED, MAX_MEAN_COMBINATIONS * len(totals)),
            lambda _: (
                f"The rows have {totals.mean():,.0f} combinations on average, and the limit is "
                f"{MAX_MEAN_COMBINATIONS:,}. Shorten their lists."
            ),
        )
        counts = totals.astype(np.int64)
        offsets = cells.offsets_of(counts)
        rest, parts = cells.places_within(offsets), []
        for tokens in reversed(inputs):
            rest, place = np.divmod(rest, np.repeat(tokens.counts, counts))
            parts.append(tokens.values.take(np.repeat(tokens.offsets[:-1], counts) + place))
        return parts[::-1], offsets
