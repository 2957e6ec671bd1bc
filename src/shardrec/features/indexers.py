"""The three ways from a value to a table row: hashing, a vocabulary, or the value itself."""

from abc import ABC, abstractmethod
from collections.abc import Hashable

import numpy as np
import pyarrow as pa

from shardrec import stores
from shardrec.config.ledger import View
from shardrec.errors import RETRYABLE_ERRNOS
from shardrec.features import cells
from shardrec.features.base import Inputs, numbered

MAX_BUCKETS = 2**63 - 1
MAX_VOCABULARY_BYTES = 1 << 30


class Indexer(ABC):
    buckets: int

    @abstractmethod
    def of_tokens(self, tokens: pa.Array) -> np.ndarray:
        """The row of each token of a tag list or sequence."""

    @abstractmethod
    def of_cells(self, column: pa.Array) -> np.ndarray:
        """The row of each whole cell, or -1 where the cell means "none"."""

    def of_names(self, names: pa.Array) -> np.ndarray:
        """The row that is each value's own, or -1 where it would only borrow one."""
        return numbered(names, self.buckets)

    def kind(self) -> Hashable:
        """Equal for those that differ only in `buckets`, and work with one such count per cell."""
        return None


class _TextIndexer(Indexer):
    precision: int

    @abstractmethod
    def of_fingerprints(self, fingerprints: np.ndarray) -> np.ndarray: ...

    def of_tokens(self, tokens: pa.Array) -> np.ndarray:
        return self.of_fingerprints(cells.fingerprints(cells.to_text(tokens, self.precision)))

    def of_cells(self, column: pa.Array) -> np.ndarray:
        is_signed = pa.types.is_signed_integer(column.type) and not column.null_count
        if is_signed and len(column) and isinstance(self.buckets, int):
            values = column.to_numpy().astype(np.int64, copy=False)
            least = int(values.min())
            # Integers within a short range are spelled and hashed once each.
            if (span := int(values.max()) - least + 1) < len(values):
                return self.of_tokens(pa.array(np.arange(span) + least)).take(values - least)
        text = cells.to_text(column, self.precision)
        rows = self.of_fingerprints(cells.fingerprints(text))
        np.copyto(rows, -1, where=cells.is_empty(text))
        return rows


class Hashed(_TextIndexer):
    def __init__(self, config: View, inputs: Inputs, precision: int) -> None:
        self.buckets, self.precision = _bucket_count(config, inputs, "hash_bucket_size"), precision

    def of_names(self, names: pa.Array) -> np.ndarray:
        return self.of_cells(names)

    def kind(self) -> Hashable:
        return Hashed, self.precision

    def of_fingerprints(self, fingerprints: np.ndarray) -> np.ndarray:
        buckets = np.uint64(self.buckets)
        # NumPy divides by a constant with multiplications, but has no such shortcut for `%`.
        return (fingerprints - fingerprints // buckets * buckets).view(np.int64)


class Vocabulary(_TextIndexer):
    """An unknown word shares row 0 with the first word, as in EasyRec."""

    def __init__(self, config: View, field: str, words: list[str], precision: int) -> None:
        if not words:
            raise config.error("The vocabulary is empty. Give it one word a line.", field)
        self.buckets, self.precision = len(words), precision
        known = cells.fingerprints(pa.array(words, pa.string()))
        self._rows = np.argsort(known, kind="stable")
        self._sorted = known[self._rows]
        repeats = self._rows[1:][self._sorted[1:] == self._sorted[:-1]]
        if len(repeats):
            at = int(repeats.min())
            raise config.error(f"Word {at + 1}, {words[at]!r}, is a repeat. Remove it.", field)

    def of_names(self, names: pa.Array) -> np.ndarray:
        is_known = np.isin(cells.fingerprints(cells.to_text(names, self.precision)), self._sorted)
        return np.where(is_known, self.of_tokens(names), -1)

    def of_fingerprints(self, fingerprints: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self._sorted, fingerprints).clip(max=self.buckets - 1)
        return np.where(self._sorted[places] == fingerprints, self._rows[places], 0)


class Identity(Indexer):
    """A value out of range gets row 0, as in EasyRec; so does -1, unless it is a whole cell."""

    def __init__(self, config: View, inputs: Inputs) -> None:
        self.buckets = _bucket_count(config, inputs, "num_buckets")

    def kind(self) -> Hashable:
        return Identity

    def of_tokens(self, tokens: pa.Array) -> np.ndarray:
        values = cells.to_integers(tokens)
        rows = np.where((values < 0) | (values >= self.buckets), 0, values)
        if pa.types.is_string(tokens.type):
            rows[cells.is_empty(tokens)] = -1
        return rows

    def of_cells(self, column: pa.Array) -> np.ndarray:
        values = cells.to_integers(column)
        return np.where((values < -1) | (values >= self.buckets), 0, values)


def _bucket_count(config: View, inputs: Inputs, field: str) -> int:
    count = getattr(config, field)
    if inputs.grows(config):
        return MAX_BUCKETS
    if not 0 < count <= MAX_BUCKETS:
        raise config.error(f"Set it to the table's number of rows, 1 to {MAX_BUCKETS}.", field)
    return count


def read_words(config: View, inputs: Inputs) -> list[str]:
    path = config.vocab_file
    if path not in inputs.vocabularies:
        try:
            file = stores.local_file(path)
            if file.stat().st_size > MAX_VOCABULARY_BYTES or file.is_char_device():
                cause = f"{path} is not a file of at most {MAX_VOCABULARY_BYTES >> 30} GiB."
                raise config.error(f"{cause} Use hash_bucket_size instead.", "vocab_file")
            text = file.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            if isinstance(error, OSError) and error.errno in RETRYABLE_ERRNOS:
                raise
            cause = f"Cannot read {path} as UTF-8 text with one word a line: {error}"
            raise config.error(cause, "vocab_file") from None
        inputs.vocabularies[path] = text.removesuffix("\n").split("\n") if text else []
    return inputs.vocabularies[path]


def text_precision(config: View, inputs: Inputs, names: list[str]) -> int:
    """The decimals with which float inputs become text, or -1 if there is no such input."""
    floats = [name for name in names if pa.types.is_floating(inputs.fields[name].type)]
    if floats and not 0 <= config.precision <= 100:
        raise config.error(
            f'"{floats[0]}" is a float, so its ids depend on how many decimals are kept.\n'
            "Set precision, or declare the column as STRING or INT64.",
            "precision",
        )
    return config.precision if floats else -1


def build_indexer(config: View, inputs: Inputs, name: str) -> Indexer:
    """The indexer that a feature's config chooses for the values of one input."""
    if config.hash_bucket_size:
        return Hashed(config, inputs, text_precision(config, inputs, [name]))
    if config.has("vocab_list"):
        precision = text_precision(config, inputs, [name])
        return Vocabulary(config, "vocab_list", config.vocab_list, precision)
    if config.vocab_file:
        precision = text_precision(config, inputs, [name])
        return Vocabulary(config, "vocab_file", read_words(config, inputs), precision)
    if config.num_buckets or inputs.grows(config):
        return Identity(config, inputs)
    raise config.error(
        "Nothing says how values become table rows.\n"
        "Set hash_bucket_size, vocab_list, vocab_file or num_buckets."
    )
