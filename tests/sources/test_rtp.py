import pytest

from shardrec.errors import DataError
from shardrec.sources import open_source, windows

FIELDS = "y:INT32 id=none n:INT64=5 price:FLOAT"
RTP = r"input_type: RTPInput separator: '\002' label_fields: 'y' "
BODY = '1;u1;i1;"007\x023.9\x021.5\n0;u2;i2;\x02\x02\n'
ROWS = [(1, '"007', 3, 1.5), (0, "none", 5, 0)]


def saved(folder, text, name="rows.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (BODY, "selected_cols: '0,3'"),
        ("\ufeff\r\n" + BODY.replace("\n", "\r\n \r\n"), "selected_cols: '0, 3'"),
        (BODY.replace(";", "::"), "selected_cols: '0,3' rtp_separator: '::'"),
        ("Y;u;i;All\n" + BODY, "selected_cols: 'y,all' with_header: true"),
        ('1;"007\x023\x021.5\n0;\x02\x02', "selected_cols: 'y,features'"),
        ('1;"007\x023\x021.5\n0;\x02\x02', ""),
    ],
)
def test_labels_and_packed_features_are_found(tmp_path, layout, read, text, settings):
    assert read(layout(FIELDS, RTP + settings), saved(tmp_path, text)) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BODY + "\n1;u;i;a\x021", "line 4: found 2 packed features, but input_fields declares 3"),
        (BODY + "1;u;i;a;b\x021\x021", "line 3: found 5 columns.*rtp_separator"),
        (BODY + "1;u;i;a\x02x\x021", "line 3: field n: 'x' is not a number"),
        ("Title\n" + BODY, "line 1: found 1 columns.*skip_lines"),
        (BODY.replace(";", ","), "line 1: found 1 columns.*rtp_separator"),
    ],
)
def test_an_error_names_the_line_and_the_setting(tmp_path, layout, read, text, message):
    with pytest.raises(DataError, match=message):
        read(layout(FIELDS, RTP + "selected_cols: '0,3'"), saved(tmp_path, text))


def test_rows_are_scored_without_labels_and_keep_their_columns(tmp_path, layout):
    def first(selected, keep):
        form = layout(FIELDS, RTP + f"selected_cols: '{selected}'")
        source = open_source(form, str(saved(tmp_path, BODY)), ["n"], keep)
        window = next(windows(source, batch_size=2))
        assert window.table.to_pydict() == {"n": [3, 5]}
        return window.kept.to_pylist()[0]

    packed = '"007\x023.9\x021.5'
    assert first("0,3", None) == {
        "y": "1",
        "no_used_1": "u1",
        "no_used_2": "i1",
        "features": packed,
    }
    assert first("3", ["no_used_1", "n"]) == {"no_used_1": "u1", "n": "3.9"}


def test_pairs_are_matched_by_name_and_repeats_are_joined(tmp_path, layout, read):
    form = layout(FIELDS, "input_type: RTPInputV2")
    text = "id\x03a\x02y\x031\x02other\x03z\x02id\x03b\x02\r\n\nprice\x032\x02n\x037"
    assert read(form, saved(tmp_path, text)) == [(1, "a,b", 5, 0), (0, "none", 7, 2)]
    with pytest.raises(DataError, match="line 4: this is not pairs"):
        read(form, saved(tmp_path, text + "\ny\x031\x02stray"))
