"""The short way from JSON to Arrow gives what `conform` gives, or declines."""

import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardrec.sources import Field, Layout, conform
from shardrec.sources.json_rows import JsonRows

FIELDS = [
    Field("a", pa.string(), ""),
    Field("ab", pa.string(), "none"),
    Field("é", pa.string(), ""),
    Field("f", pa.float32(), 0.5),
    Field("d", pa.float64(), 0.0),
    Field("i", pa.int32(), -1),
    Field("l", pa.int64(), 0),
    Field("b", pa.bool_(), True),
]
LAYOUT = Layout({field.name: field for field in FIELDS})
TEXT = st.text(st.characters(codec="utf-8", min_codepoint=32, exclude_characters='"\\'), max_size=6)
NUMBER = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53), 2**53)
PLAIN = {
    "unused": TEXT | NUMBER | st.booleans(),
    "b": st.booleans(),
    "l": st.integers(-(2**63), 2**63 - 1),
    "ab": TEXT | st.integers(),
    "a": TEXT | st.sampled_from(["}", "],", ": {", "null"]),
    "é": TEXT,
    "i": st.integers(-(2**31), 2**31 - 1),
    "f": NUMBER,
    "d": NUMBER,
}
ROW = {"a": "x", "ab": "y", "é": "z", "f": 1.5, "d": 2, "i": 3, "l": 4, "b": False}


def read(rows, barred=(), **how):
    return JsonRows(FIELDS, barred).read(json.dumps(rows, ensure_ascii=False, **how).encode())


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.tuples(*(st.none() | cell for cell in PLAIN.values())), min_size=1, max_size=9),
    st.sampled_from([{}, {"indent": "\t"}, {"separators": (",", ":")}]),
)
def test_plain_rows_are_read_as_conform_reads_them(cells, how):
    rows = [dict(zip(PLAIN, row, strict=True)) for row in cells]
    assert read(rows, **how).equals(conform(LAYOUT, rows, LAYOUT.fields))


@pytest.mark.parametrize(
    "odd",
    [
        *(ROW | {"a": value} for value in ('"', "\\", 1.0, True, [], {})),
        *(ROW | {"i": value} for value in (2**31, 1.5, "1")),
        ROW | {"b": 1},
        ROW | {"f": "1"},
        ROW | {"more": 1},
        dict(reversed(ROW.items())),
        dict(list(ROW.items())[:-1]),
        {},
        [ROW],
        None,
    ],
    ids=str,
)
def test_any_other_form_is_declined(odd):
    assert read([ROW, ROW]) is not None
    assert read([ROW, odd]) is read([odd, ROW]) is None


def test_barred_keys_bad_bytes_and_cut_text_are_declined():
    text = json.dumps([ROW, ROW], ensure_ascii=False).encode()
    assert read([ROW | {"user": 1}], ["user"]) is read([]) is read(ROW) is None
    assert JsonRows(FIELDS).read(text.replace(b"x", b"\xff")) is None
    assert not any(JsonRows(FIELDS).read(text[:size]) for size in range(len(text)))
