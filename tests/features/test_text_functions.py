"""The text layers' arithmetic. The overlaps and normal forms are those of EasyRec's compiled op."""

from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import golden

from shardrec.features import text_functions as functions
from shardrec.features.cells import CellError
from shardrec.kernels.text_pairs import OVERLAPS


def columns(pairs):
    """Sliced, so that neither starts at the start of its buffers."""
    return [pa.array(["skipped", *column])[1:] for column in zip(*pairs, strict=True)]


def test_overlaps_are_easyrecs():
    cases = golden("overlaps")
    pairs = [(case["query"], case["title"]) for case in cases]
    found = functions.overlaps(*columns(pairs), " ", OVERLAPS, default=-7)
    np.testing.assert_allclose(found, [case["values"] for case in cases], atol=1e-5)


@pytest.mark.parametrize(
    ("bits", "text", "expected"),
    [
        (60, "Hello, World! ＡＢｃ１２\u3000x", "hello world abc12 x"),  # noqa: RUF001
        (1, "  a   b ", "a b"),
        (2, "abc红色12de", "ABC红色12DE"),
        (6, "Hello, World!", "hello, world!"),
        (8, "鞋子，。(a) é", "鞋子,。(a) é"),  # noqa: RUF001
        (32, "鞋子，。(a)-_+#.&/ あ", "鞋子 a - . あ"),  # noqa: RUF001
        (512, "abc红色12de", "abc 红 色 12de"),
    ],
)
def test_normal_forms_are_easyrecs(bits, text, expected):
    column = pa.array(["é", "", text, "1"])[1:]
    found = functions.normalize(column, functions.Normalization(bits))
    assert found.to_pylist() == ["", expected, "1"]


def test_dot_products_multiply_the_weights_of_common_keys():
    pairs = [("a:2 b:3", "c:1 b:7 a:5"), ("a b", "a b:4"), ("a:2", "c:1"), ("", "a"), ("a", "")]
    found = functions.mapped_dot_products(*columns(pairs), " ", default=-1)
    assert found.tolist() == [[31], [5], [0], [-1], [-1]]


def test_keys_stay_apart_when_a_separator_cuts_through_their_characters():
    pairs = [("a一", "b一"), ("a一", "a一")]  # The last byte of 一 is the second of 。 too.
    found = functions.mapped_dot_products(*columns(pairs), "。", default=-1)
    assert found.tolist() == [[0], [1]]


def test_a_weight_that_is_no_number_blames_its_row():
    with pytest.raises(CellError, match="'x' is not a number") as caught:
        functions.mapped_dot_products(*columns([("a b c", "a"), ("a:x", "a")]), " ", 0)
    assert caught.value.row == 1


@cache
def plain_distance(a, b):
    if not (a and b):
        return len(a) + len(b)
    replaced = plain_distance(a[1:], b[1:]) + (a[0] != b[0])
    return min(replaced, plain_distance(a[1:], b) + 1, plain_distance(a, b[1:]) + 1)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(*[st.text("abé红😀", max_size=6)] * 2), min_size=1), st.booleans())
def test_edit_distances_match_the_recursive_definition(pairs, by_byte):
    expected = [[plain_distance(*(x.encode() if by_byte else x for x in pair))] for pair in pairs]
    assert functions.edit_distances(*columns(pairs), by_byte).tolist() == expected


def test_a_text_too_long_to_compare_is_refused():
    with pytest.raises(CellError, match="5,000 characters") as caught:
        functions.edit_distances(*columns([("a", "b"), ("a", "b" * 5000)]), by_byte=False)
    assert caught.value.row == 1
