import re

import farmhash
import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from shardrec.features import cells

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
texts = st.lists(st.text("ab|;é", max_size=8), max_size=6)


def listed(tokens):
    values = tokens.values.to_pylist()
    return [values[a:b] for a, b in zip(tokens.offsets[:-1], tokens.offsets[1:], strict=True)]


def sliced(strings):
    """An array that does not start at its buffers' start."""
    return pa.array(["skipped", *strings], pa.string())[1:]


def test_fingerprints_equal_farmhash_at_every_length():
    rng = np.random.default_rng(0)
    strings = ["".join(map(chr, rng.integers(1, 128, size))) for size in [*range(300), 1000] * 3]
    strings += ["é", "日本語" * 30]
    found = cells.fingerprints(sliced(strings)).tolist()
    assert found == [farmhash.fingerprint64(text) for text in strings]


@quick
@given(texts, st.sampled_from(["|", "|;"]))
def test_tags_are_cut_at_any_separator_and_never_empty(strings, separators):
    expected = [re.findall(f"[^{separators}]+", text) for text in strings]
    assert listed(cells.split_tags(sliced(strings), separators)) == expected


@quick
@given(texts, st.sampled_from(["|", "|;", "||", "é"]))
def test_steps_are_cut_as_python_cuts_them(strings, separator):
    expected = [text.split(separator) for text in strings]
    assert listed(cells.split_steps(sliced(strings), separator)) == expected
