"""SequenceFeature: a cell of steps, each an id, a bag of ids, or numbers."""

import numpy as np
import pyarrow as pa

from shardrec.config.checked import whole_number
from shardrec.config.ledger import View
from shardrec.features import cells
from shardrec.features.base import Columns, Feature, Inputs, NumberFeature
from shardrec.features.batch import Bags
from shardrec.features.indexers import Indexer, build_indexer
from shardrec.features.raw import MAX_WIDTH, boundaries_of, scaling_of

MAX_STEPS = 100_000


def _steps(column: pa.Array, separator: str, limit: int, way_out: str) -> cells.Tokens:
    steps = cells.split_steps(column, separator)
    cells.refuse_any(
        steps.counts > limit,
        lambda row: f"The sequence has {steps.counts[row]} steps, over {limit}. {way_out}",
    )
    return steps


class _Buckets(Indexer):
    """Numbers to the bucket that they fall in."""

    def __init__(self, config: View, boundaries: np.ndarray) -> None:
        self.buckets, self._boundaries = len(boundaries) + 1, boundaries
        # Unlike a RawFeature, a sequence is scaled only where num_buckets is set.
        self._scaling = scaling_of(config) if config.num_buckets > 1 else None

    def of_tokens(self, tokens: pa.Array) -> np.ndarray:
        values = cells.to_floats(tokens)
        if self._scaling:
            values = (values - self._scaling[0]) / self._scaling[1]
        return np.searchsorted(self._boundaries, values, side="right")

    def of_cells(self, column: pa.Array) -> np.ndarray:
        return self.of_tokens(column)


class IdSequence(Feature):
    is_sequence = True

    def __init__(self, config: View, inputs: Inputs, boundaries: np.ndarray | None = None) -> None:
        super().__init__(config, inputs)
        if boundaries is None:
            self._indexer = build_indexer(config, inputs, self.input_names[0])
        else:
            self._indexer, self.column = _Buckets(config, boundaries), f"{self.name}_bucketized"
        self.buckets = self._indexer.buckets
        self._separator, self._bag_separators = self.separator(), config.seq_multi_sep

    def rows_named(self, names: pa.Array) -> np.ndarray:
        return self._indexer.of_names(names)

    def ids(self, columns: Columns) -> Bags:
        column = columns[self.input_names[0]]
        steps = _steps(column, self._separator, MAX_STEPS, "Shorten it.")
        with steps.blaming_cells():
            if not self._bag_separators:
                return Bags(self._indexer.of_tokens(steps.values), steps.offsets)
            tokens = cells.split_tags(steps.values, self._bag_separators)
            with tokens.blaming_cells():
                ids = self._indexer.of_tokens(tokens.values)
        step_of_id = np.repeat(cells.places_within(steps.offsets).astype(np.int32), tokens.counts)
        return Bags(ids, tokens.offsets[steps.offsets], steps=step_of_id)


class NumberSequence(NumberFeature):
    """Always `length` steps of `step_width` numbers, padded with zeros."""

    is_sequence = True

    def __init__(self, config: View, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self.length = whole_number(config, "sequence_length", most=MAX_WIDTH)
        self.step_width = whole_number(config, "raw_input_dim", most=MAX_WIDTH)
        self.width = self.length * self.step_width
        if self.width > MAX_WIDTH:
            cause = f"Times raw_input_dim it is over {MAX_WIDTH:,}. Lower one of them."
            raise config.error(cause, "sequence_length")
        self._separator = self.separator()
        self._step_separators = self.separator("seq_multi_sep") if self.step_width > 1 else ""
        self.is_embedded = config.raw.embedding_dim > 0
        self.project(self.step_width)

    def values(self, columns: Columns) -> np.ndarray:
        column = columns[self.input_names[0]]
        steps = _steps(column, self._separator, self.length, "Raise sequence_length.")
        with steps.blaming_cells():
            vectors = cells.to_vectors(
                steps.values, self._step_separators, self.step_width, "raw_input_dim"
            )
        values = np.zeros((len(column), self.length, self.step_width), np.float32)
        values[np.arange(self.length) < steps.counts[:, None]] = vectors
        return values.reshape(len(column), self.width)

    def ids(self, columns: Columns) -> Bags:
        values = self.numbers(columns)
        # EasyRec picks the table row by the step, not by the place within it, and a step past
        # the table's end gets row 0. Its checkpoints score the same only if we do too.
        steps = np.repeat(np.arange(self.length, dtype=np.int32), self.step_width)
        ids = np.where(steps < self.buckets, steps, 0).astype(np.int64)
        rows = len(values)
        offsets = np.arange(rows + 1) * self.width
        return Bags(np.tile(ids, rows), offsets, values.ravel(), np.tile(steps, rows))


def sequence_feature(config: View, inputs: Inputs) -> Feature:
    if config.sub_feature_type == "IdFeature":
        return IdSequence(config, inputs)
    if config.sub_feature_type != "RawFeature":
        raise config.error("A step is an IdFeature or a RawFeature.", "sub_feature_type")
    if config.hash_bucket_size:
        raise config.error("To hash steps, set sub_feature_type: IdFeature.", "hash_bucket_size")
    boundaries = boundaries_of(config)
    if boundaries is None:
        return NumberSequence(config, inputs)
    return IdSequence(config, inputs, boundaries)
