"""The kernels for plain CSV give what Arrow gives, or leave the text to it."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import csv

from shardrec.sources.cells import EMPTY_WORDS
from shardrec.sources.formats.plain_csv import read_plain

KINDS = [pa.string(), pa.float32(), pa.float64(), pa.int32(), pa.int64()]
CELLS = st.one_of(
    st.just(""),
    st.integers(-(2**31) - 2, 2**31 + 1).map(str),
    st.from_regex(r"-?[0-9]{0,19}\.?[0-9]{0,9}", fullmatch=True),
    st.text("01-.,\n\r e+NAé\0x", max_size=40),
)


@pytest.fixture(autouse=True, scope="module")
def of_any_size():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shardrec.sources.formats.plain_csv.MIN_COLUMN_BYTES", 0)
        yield


def spelled(columns):
    """So that -0.0 differs from 0.0."""
    return [(column.type, list(map(repr, column.to_pylist()))) for column in columns]


def is_read_as_by_arrow(text, kinds):
    if (found := read_plain(text, ord(","), len(kinds), dict(enumerate(kinds)))) is None:
        return False
    types = {str(place): kind for place, kind in enumerate(kinds)}
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=list(types)),
        csv.ParseOptions(quote_char=False),
        csv.ConvertOptions(column_types=types, null_values=EMPTY_WORDS),
    )
    for column in found:
        column.validate(full=True)
    assert spelled(found) == spelled(table.columns)
    return True


@settings(max_examples=1000, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(KINDS), min_size=1, max_size=2), st.data())
def test_any_text_is_read_as_by_arrow_or_not_at_all(kinds, data):
    row = st.lists(CELLS, min_size=len(kinds), max_size=len(kinds)).map(",".join)
    lines, end = data.draw(st.lists(row, max_size=3)), data.draw(st.sampled_from(["\n", "\r\n"]))
    is_read_as_by_arrow((end.join(lines) + data.draw(st.sampled_from(["", end]))).encode(), kinds)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_usual_rows_take_the_short_way(end):
    lines = [f"{'ab' * n},{n / 7:.7f},-{n}.5,{n or ''},{-(n**9)}" for n in range(90)]
    assert is_read_as_by_arrow(end.join(lines).encode(), KINDS)


@pytest.mark.parametrize(
    "text", ["1,2\n\n3,4", "1\n2,3,4", "1,2,3\n4", "1,2\r3,4", "1,1e3", "1,NA", "1,16777217.0"]
)
def test_odd_rows_and_doubtful_numbers_are_left_to_arrow(text):
    assert not is_read_as_by_arrow(text.encode(), [pa.string(), pa.float32()])
