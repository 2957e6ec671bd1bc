import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shardrec.errors import DataError
from shardrec.sources import Layout, open_source, windows
from shardrec.sources.files import find_files
from shardrec.sources.formats.json_lines import read_json_lines

FIELDS = "y:INT32 id=none price:FLOAT=9"
QUICK = settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def saved(folder, text, name="a.jsonl"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def test_values_mean_what_they_would_in_a_csv_file(tmp_path, layout, read):
    text = (
        '\ufeff{"y": true, "id": "007", "price": "1.5", "other": {"a": ["}", {}]}}\r\n\r\n'
        '{" ID ": 3.0, "price": -1e2, "y": 3.00}\n'
        '  {"id":123456789012345678901,"y":null,"price":NaN}  '
    )
    expected = [(1, "007", 1.5), (3, "3", -100), (0, "123456789012345678901", 9)]
    assert read(layout(FIELDS), saved(tmp_path, text)) == expected
    packed = saved(tmp_path, gzip.compress(text.encode()), "any")
    assert read(layout(FIELDS, "input_type: JsonLinesInput"), packed) == expected


def test_a_column_holds_lists_throughout_or_not_at_all(tmp_path, layout, read):
    text = '{"t": ["a", null]}\n{"t": null}\n{"t": []}\n'
    assert read(layout("t"), saved(tmp_path, text)) == [(["a", ""],), ([],), ([],)]
    with pytest.raises(DataError, match="line 4: field t: other rows hold lists"):
        read(layout("t"), saved(tmp_path, text + '{"t": "a|b"}'))


def test_ids_used_as_names_are_refused(tmp_path, layout, read):
    with pytest.raises(DataError, match="Put ids in the values"):
        read(layout("t"), saved(tmp_path, "".join(f'{{"{n}": 1}}\n' for n in range(20_000))))


@QUICK
@given(st.lists(st.tuples(st.text(), st.lists(st.integers(-(2**63), 2**63 - 1))), min_size=1))
def test_rows_agree_with_pythons_json(tmp_path, layout, read, rows):
    for ascii_only in (True, False):
        lines = [json.dumps({"é\n": t, "t": t, "v": v}, ensure_ascii=ascii_only) for t, v in rows]
        assert read(layout("t v:INT64"), saved(tmp_path, "\n".join(lines))) == rows


@QUICK
@given(st.integers(0, 48), st.sampled_from(["", *'{}[]",:\\ex-u']))
def test_a_line_that_python_refuses_is_refused(tmp_path, layout, read, place, letter):
    sound = '{"t": "a\\u00e9\\n", "v": [1, 2.5e3], "w": null}'
    line = sound[:place] + letter + sound[place + 1 :]
    path = saved(tmp_path, f"{sound}\n{line}")
    try:
        expected = json.loads(line)
    except ValueError:
        with pytest.raises(DataError, match=r"a\.jsonl, line 2: "):
            read(layout("t v:DOUBLE"), path)
    else:
        assert read(layout("t"), path)[1] == (expected.get("t", ""),)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"y": "x"}', "field y: 'x' is not a number"),
        ('{"y": 1, "y": 0}', "field y is given twice"),
        ('{"id": {"a": 1}}', "field id is nested"),
        ('{"id": "\\ud800"}', "field id: its bytes are not UTF-8"),
        ('{"id": ["a", "b"]}', "field id holds a list here.*input_dim"),
        ("[1, 2]", "not JSON, or not one whole object"),
    ],
)
def test_a_bad_row_is_named_or_skipped(tmp_path, layout, read, small_pieces, line, message):
    path = saved(tmp_path, '{"y": 1, "id": "a", "price": 2}\n\n' * 60 + line + '\n{"y": 0}')
    with pytest.raises(DataError, match=rf"a\.jsonl, line 121: {message}"):
        read(layout(FIELDS), path)
    lenient = layout(FIELDS, "ignore_error: true max_skipped_share: 0.1")
    assert read(lenient, path) == [(1, "a", 2)] * 60 + [(0, "none", 9)]


def test_a_name_that_no_row_has_is_reported(tmp_path, layout, read, caplog):
    path = saved(tmp_path, '{"y": 1, "prise": 2, "id": "a"}')
    assert read(layout(FIELDS), path) == [(1, "a", 9)]
    assert "the first 1 rows lack price" in caplog.text
    with pytest.raises(DataError, match=r"no column price.*Did you mean prise"):
        read(layout(FIELDS, "label_fields: 'price'"), path)


def test_other_columns_pass_through_as_they_are_written(tmp_path, layout):
    path = saved(tmp_path, '{"Y": 1, "y": 0, "n": 1.50, "v": [1], "o": {"a": 1}}')
    window = next(windows(open_source(layout("y:INT32"), str(path), ["y"], None), batch_size=1))
    assert window.table.to_pylist() == [{"y": 0}]
    assert window.kept.to_pylist() == [
        {"Y": "1", "y": "0", "n": "1.50", "v": ["1"], "o": '{"a": 1}'}
    ]


def test_a_nested_value_that_is_not_utf8_is_named_when_all_keys_are_read(tmp_path):
    (file,) = find_files(str(saved(tmp_path, b'{"y": 1}\n{"more": {"\xe4": 1}}\n')))
    with pytest.raises(DataError, match="line 2: field more: its bytes are not UTF-8"):
        list(read_json_lines(file, Layout({})))
