"""What the backbone's text layers compute, on whole columns."""

from collections.abc import Callable, Sequence
from enum import IntFlag

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.features import cells
from shardrec.features.batch import Bags
from shardrec.kernels import text_pairs

# Comparing two cells takes the product of their lengths.
MAX_COMPARED = 4096
# Punctuation and ASCII's other signs, but for the hyphen and the full stop.
_SYMBOLS = r"[^\P{P}.-]|[$+<=>^`|~]"


class Normalization(IntFlag):
    """The bits of `norm_parameter`."""

    SPACES_ONLY = 1
    UPPER = 2
    LOWER = 4
    HALF_WIDTH = 8
    SIMPLIFIED_CHINESE = 16
    NO_SYMBOLS = 32
    SPLIT_CHARACTERS = 512


def _code_points(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The column's characters end to end, and each cell's offsets among them."""
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(text)], text), "")[0].as_py()
    offsets = cells.offsets_of(pc.utf8_length(text).to_numpy())
    return np.frombuffer(whole.encode("utf-32-le"), np.uint32), offsets


def _half_width(text: pa.Array) -> pa.Array:
    points, offsets = _code_points(text)
    points = np.where((points > 0xFF00) & (points < 0xFF5F), points - 0xFEE0, points)
    points[points == 0x3000] = ord(" ")
    ends = cells.offsets_of(1 + np.searchsorted([0x80, 0x800, 0x10000], points, side="right"))
    data = pa.py_buffer(points.tobytes().decode("utf-32-le").encode())
    return pa.StringArray.from_buffers(len(text), pa.py_buffer(ends[offsets].astype("i4")), data)


def normalize(text: pa.Array, steps: Normalization) -> pa.Array:
    if steps & Normalization.HALF_WIDTH:
        text = _half_width(text)
    if steps & Normalization.UPPER:
        text = pc.ascii_upper(text)
    if steps & Normalization.LOWER:
        text = pc.ascii_lower(text)
    if steps & Normalization.NO_SYMBOLS:
        text = pc.replace_substring_regex(text, _SYMBOLS, " ")
    if steps & Normalization.SPLIT_CHARACTERS:
        text = pc.replace_substring_regex(text, "[^[:ascii:]]", r" \0 ")
    return pc.utf8_trim(pc.replace_substring_regex(text, " +", " "), " ")


def sentence_ids(
    *texts: pa.Array, separator: str, ids_of: Callable[[pa.Array], np.ndarray], most: int
) -> Bags:
    """The first tokens of "[CLS] text [SEP] text [SEP] ", whose last is empty, as in EasyRec."""
    parts = [part for text in texts for part in (text, "[SEP]")]
    tokens = cells.split_steps(
        pc.binary_join_element_wise("[CLS]", *parts, "", separator), separator
    )
    kept = cells.places_within(tokens.offsets) < most
    return Bags(ids_of(tokens.values.filter(kept)), cells.offsets_of(tokens.counts.clip(max=most)))


def hashed_ids(tokens: pa.Array, buckets: int) -> np.ndarray:
    """An empty token has -1."""
    ids = (cells.fingerprints(tokens) % np.uint64(buckets)).view(np.int64)
    return np.where(cells.is_empty(tokens), -1, ids)


def listed_ids(tokens: pa.Array, words: pa.Array, default: int) -> np.ndarray:
    """An unknown token has -1, and so has the word at `default`."""
    ids = pc.index_in(tokens, words).fill_null(-1).to_numpy().astype(np.int64)
    return np.where(ids == default, -1, ids)


def _comparable(offsets: np.ndarray, unit: str) -> np.ndarray:
    counts = np.diff(offsets)
    cells.refuse_any(
        counts > MAX_COMPARED,
        lambda row: f"The text has {counts[row]:,} {unit}. Cut it to {MAX_COMPARED:,} or fewer.",
    )
    return offsets


def _terms(tokens: cells.Tokens) -> tuple[np.ndarray, np.ndarray]:
    return cells.fingerprints(tokens.values), _comparable(tokens.offsets, "terms")


def overlaps(
    query: pa.Array, title: pa.Array, separator: str, methods: Sequence[str], default: float
) -> np.ndarray:
    """Float32 [rows, methods], with `default` where either text has no term."""
    queries, titles = (_terms(cells.split_tags(text, separator)) for text in (query, title))
    found = text_pairs.overlaps(*queries, *titles)
    return np.nan_to_num(found[:, [text_pairs.OVERLAPS.index(m) for m in methods]], nan=default)


def _weighted_terms(text: pa.Array, separator: str) -> tuple[cells.Tokens, np.ndarray]:
    tokens = cells.split_tags(text, separator)
    # A separator of several bytes cuts at each, so a token need not be UTF-8.
    parts = pc.extract_regex(
        tokens.values.view(pa.binary()), r"(?s)^(?P<key>[^:]*):?(?P<weight>.*)$"
    )
    keys, weights = (parts.field(name).view(pa.string()) for name in ("key", "weight"))
    with tokens.blaming_cells():
        values = cells.to_floats(pc.if_else(cells.is_empty(weights), "1", weights))
    return cells.Tokens(keys, tokens.offsets), values


def mapped_dot_products(
    query: pa.Array, document: pa.Array, separator: str, default: float
) -> np.ndarray:
    """Float32 [rows, 1], of two lists of `key:weight`. A key alone weighs 1."""
    (left, left_weights), (right, right_weights) = (
        _weighted_terms(text, separator) for text in (query, document)
    )
    matches = text_pairs.first_matches(*_terms(left), *_terms(right))
    products = left_weights * np.append(right_weights, 0)[matches]
    sums = np.bincount(np.repeat(np.arange(len(query)), left.counts), products, len(query))
    return np.where(left.counts * right.counts > 0, sums, default).astype(np.float32)[:, None]


def _symbols(text: pa.Array, by_byte: bool) -> tuple[np.ndarray, np.ndarray]:
    points, offsets = _code_points(text)
    if by_byte:
        points = np.frombuffer(points.tobytes().decode("utf-32-le").encode(), np.uint8)
        offsets = cells.offsets_of(pc.binary_length(text).to_numpy())
    return points.astype(np.uint32), _comparable(offsets, "bytes" if by_byte else "characters")


def edit_distances(left: pa.Array, right: pa.Array, by_byte: bool) -> np.ndarray:
    """Float32 [rows, 1]."""
    return text_pairs.edit_distances(*_symbols(left, by_byte), *_symbols(right, by_byte))[:, None]
