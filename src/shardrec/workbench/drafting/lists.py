"""Cells of several values: tags, sequences, words and vectors."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardrec.workbench.drafting.spelling import all_match, is_missing, words_of
from shardrec.workbench.drafting.text import Settings, Word

_ORDER_WORDS = {"seq", "sequence", "hist", "history", "recent", "last", "previous", "prev", "past"}
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_BRACKETS = "[],'\""


class Several(NamedTuple):
    kind: str
    feature: Settings
    tokens: pa.Array
    rows: np.ndarray
    """The row of each token."""


def of_lists(name: str, cells: pa.Array) -> Several:
    return _by_tokens(name, cells.flatten(), pc.list_parent_indices(cells).to_numpy(), None)


def of_text(name: str, text: pa.Array) -> Several | None:
    """Cells are cut if their parts repeat more than they do, or if they are sentences."""
    cells = text.filter(~is_missing(text))
    distinct = pc.unique(cells)
    if not len(cells):
        return None
    if all_match(distinct, r"^\[.*\]$"):  # A list, as Python or JSON writes one.
        return _by_tokens(name, *_cut(text, _BRACKETS))
    for mark in ("|", "\x03", "\x02", ";", ",", " "):
        if pc.match_substring(cells, mark).true_count < (0.02 if mark == "|" else 0.3) * len(cells):
            continue
        tokens, rows, separators = _cut(text, mark)
        is_plain_text = mark in ", " and not all_match(tokens, f"^{_NUMBER}$")
        if mark == " " and is_plain_text and not _ORDER_WORDS & {*words_of(name)}:
            if len(distinct) > max(1000, 0.2 * len(cells)) or len(distinct) > 0.9 * len(cells) > 50:
                return Several("words", _tags(' ,.;:!?()"'), *_cut(text, ' ,.;:!?()"')[:2])
        elif not is_plain_text or len(pc.unique(tokens)) < len(distinct):
            return _by_tokens(name, tokens, rows, separators)
    return None


def _cut(text: pa.Array, marks: str) -> tuple[pa.Array, np.ndarray, str]:
    """Tokens, their rows, and the marks, with a space if spaces only pad them."""
    parts = pc.split_pattern_regex(text, "[" + "".join(f"\\x{ord(c):02x}" for c in marks) + "]")
    raw = parts.flatten()
    tokens = pc.utf8_trim_whitespace(raw)
    filled = pc.not_equal(tokens, "").to_numpy(zero_copy_only=False)
    if (
        " " not in marks
        and not tokens.equals(raw)
        and not pc.match_substring(tokens, " ").true_count
    ):
        marks += " "
    return tokens.filter(filled), pc.list_parent_indices(parts).to_numpy()[filled], marks


def _tags(separator: str | None) -> Settings:
    return {"feature_type": Word("TagFeature"), "separator": separator, "combiner": "mean"}


def _by_tokens(name: str, tokens: pa.Array, rows: np.ndarray, marks: str | None) -> Several:
    separator, words = None if marks == "|" else marks, pc.unique(tokens)
    lengths = np.unique(rows, return_counts=True)[1]
    if not len(words):
        return Several("tags", _tags(separator), tokens, rows)
    if (
        all_match(words, f"^{_NUMBER}$")
        and not all_match(words, r"^-?\d+$")
        and not np.ptp(lengths)
    ):
        vector: Settings = {"feature_type": Word("RawFeature"), "separator": separator}
        vector["raw_input_dim"] = int(lengths[0])
        if np.abs(words.cast(pa.float64()).to_numpy()).max() > 10:
            vector["normalizer_fn"] = "lambda x: sign(x) * log1p(abs(x))"
        return Several("vector", vector, tokens, rows)
    if all_match(words, f"^[^:]+:{_NUMBER}$"):
        keys = pc.list_element(pc.split_pattern(tokens, ":"), 0)
        return Several("weighted tags", _tags(separator) | {"kv_separator": ":"}, keys, rows)
    codes = tokens.dictionary_encode().indices.to_numpy()
    repeats = len(tokens) - len(np.unique(rows.astype(np.int64) * len(words) + codes))
    # A sequence is cut at one fixed text, so a list in brackets stays a bag.
    if (_ORDER_WORDS & {*words_of(name)} or repeats > 0.01 * len(tokens)) and len(marks or "") < 2:
        sequence = {"feature_type": Word("SequenceFeature"), "separator": separator}
        return Several("sequence", sequence, tokens, rows)
    return Several("tags", _tags(separator), tokens, rows)
