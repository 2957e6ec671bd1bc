import bz2
import csv
import gzip
import io
import logging
import lzma
import random
import zlib

import pytest

from shardrec.errors import ConfigError, DataError
from shardrec.sources import open_source, windows

FIELDS = "label:INT32 id price:FLOAT=1.5"
HEADER = "with_header: true label_fields: 'label' "
CLEAN = "label,id,price\n1,007,2.5\n0,NA,\n1,é,3\n"
ROWS = [(1, "007", 2.5), (0, "NA", 1.5), (1, "é", 3.0)]
BODY = CLEAN.partition("\n")[2]


def saved(folder, text, name="a.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


SAME_AS_CLEAN = {
    "clean": (CLEAN, HEADER),
    "no header": (BODY, ""),
    "bom": ("\ufeff" + CLEAN, HEADER),
    "bom, no header": ("\ufeff" + BODY, ""),
    "crlf": (CLEAN.replace("\n", "\r\n"), HEADER),
    "cr": (CLEAN.replace("\n", "\r"), HEADER),
    "no last line break": (CLEAN.strip(), HEADER),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n\n  \n"), HEADER),
    "empty rows": (",,\n" + CLEAN.replace("\n", "\n,,\n"), HEADER),
    "quoted": ('"label","id","price"\n"1","007","2.5"\n"0","NA",""\n"1","é","3"\n', HEADER),
    "header spelling": (" Label ,ID, price\n" + BODY, HEADER),
    "reordered": ("price,x,id,label\n2.5,,007,1\n,,NA,0\n3,,é,1\n", HEADER),
    "number spellings": ("1.0,007, 2.5\n+0,NA,NULL\n 1,é,3e0\n", ""),
    "truth values": ("true,007,2.5\nFALSE,NA,Null\nTrue,é,+3\n", ""),
    "control separator": (CLEAN.replace(",", "\x01"), HEADER + r'separator: "\001"'),
    "long separator": (CLEAN.replace(",", "::"), HEADER + 'separator: "::"'),
    "wide separator": (CLEAN.replace(",", "，"), HEADER + 'separator: "，"'),  # noqa: RUF001
    "gzip": (gzip.compress(CLEAN.encode()), HEADER),
    "gzip members": (b"".join(gzip.compress(f"{x}\n".encode()) for x in BODY.split()), ""),
    "Hadoop's deflate": (zlib.compress(CLEAN.encode()), HEADER),
    "utf-16": (CLEAN.encode("utf-16"), HEADER + "encoding: 'utf-16'"),
    "cp1252": (CLEAN.encode("cp1252"), HEADER + "encoding: 'cp1252'"),
    "title": ('The "Q3 report\n\n' + CLEAN, HEADER + "skip_lines: 2"),
}


@pytest.mark.parametrize(("text", "settings"), SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_messy_file_gives_the_clean_rows(tmp_path, layout, read, text, settings):
    assert read(layout(FIELDS, settings), saved(tmp_path, text)) == ROWS


@pytest.mark.parametrize("rest", [[], ["a"]])
def test_only_the_first_byte_order_mark_is_dropped(tmp_path, layout, read, rest):
    path = saved(tmp_path, "\n".join(["\ufeff\ufeff", *rest]))
    assert read(layout("id"), path) == [(cell,) for cell in ["\ufeff", *rest]]


REFUSED = {
    "short row": (
        CLEAN + "\n1,a\n",
        HEADER,
        "a.csv, line 6: found 2 columns, but the header has 3",
    ),
    "long row": ("1,a,2,3\n", "", "line 1: found 4 columns, but input_fields declares 3"),
    "text": (CLEAN + '1,"a\nb",2\n1,b,cheap\n', HEADER, "line 7: field price: 'cheap' is not a n"),
    "fraction": ("1,a,2\n1.5,a,2\n", "", "line 2: field label: '1.5' is not a whole number"),
    "range": ("3000000000,a,2\n", "", "line 1: field label: .* out of range for 32 bits.*INT32"),
    "undeclared header": (CLEAN, "", "line 1: .*looks like a header.*with_header: true"),
    "foreign header": ("y,key,cost\n" + BODY, "", "line 1: .*looks like a header"),
    "absent header": (BODY, HEADER, "line 1: .*is not a header.*with_header"),
    "title": ("Sales\n\n" + CLEAN, HEADER, "title above the header.*skip_lines: 2"),
    "title, no header": ("Sales\n" + BODY, "", "title above the data.*skip_lines: 1"),
    "separator": (CLEAN.replace(",", ";"), HEADER, 'separator: ";"'),
    "separator, no header": (BODY.replace(",", "\t"), "", r'separator: "\\t"'),
    "latin-1": (CLEAN.encode("latin-1"), HEADER, "line 4: the text is not utf-8.*encoding"),
    "utf-16": (CLEAN.encode("utf-16"), HEADER, "utf-16.*encoding"),
    "not ascii": (CLEAN, HEADER + "encoding: 'ascii'", "not ascii.*encoding"),
    "missing column": ("label,id,prize\n1,a,2\n", HEADER, "no column price. Did you mean prize"),
    "twin columns": ("label,id,price,id\n1,a,2,b\n", HEADER, "columns 2 and 4 are all named id"),
    "open quote": ('1,a,2\n1,"b,2\n0,c,3\n', "", "line 2: a quote is not closed"),
    "two open quotes": ('1,"a,2\n1,"b,2\n', "", "line 1: .*closing quote.*CSVInputEx"),
    "open quote, skipping": ('1,"a,2\n1,b,2\n', "ignore_error: true", "line 1: a quote is not"),
    "empty": ("", "", "no rows"),
    "header alone": ("label,id,price\n\n", HEADER, "no rows"),
    "blank alone": ("label,id,price\n,,\n", HEADER, "no rows"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], HEADER, "damaged or cut short"),
    "bzip2": (bz2.compress(CLEAN.encode()), HEADER, "bzip2 or xz. Unpack it"),
    "xz": (lzma.compress(CLEAN.encode()), HEADER, "bzip2 or xz. Unpack it"),
    "spreadsheet": (b"PK\x03\x04....", "", "save it as CSV"),
}


@pytest.mark.parametrize(("text", "settings", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, layout, read, text, settings, message):
    with pytest.raises(DataError, match=message):
        read(layout(FIELDS, settings), saved(tmp_path, text))


def test_quotes_are_text_for_csv_input_ex(tmp_path, layout, read):
    path = saved(tmp_path, '"a,"b" c\n')
    assert read(layout("x y", "input_type: CSVInputEx"), path) == [('"a', '"b" c')]


def test_a_space_after_each_separator_is_kept_with_a_warning(tmp_path, layout, read, caplog):
    path = saved(tmp_path, CLEAN.replace(",", ", "))
    assert read(layout(FIELDS, HEADER), path)[0] == (1, " 007", 2.5)
    assert 'separator: ", "' in caplog.text
    assert read(layout(FIELDS, HEADER + "separator: ', '"), path) == ROWS


def test_long_integers_are_exact_however_spelled(tmp_path, layout, read):
    path = saved(tmp_path, "9007199254740993.0\n+9223372036854775807\n")
    assert read(layout("x:INT64"), path) == [(9007199254740993,), (2**63 - 1,)]


def test_a_row_of_empty_cells_is_scored_where_the_file_has_no_label(tmp_path, layout, read):
    path = saved(tmp_path, "id,price\n,\na,2\n")
    assert read(layout(FIELDS, HEADER), path, ["id", "price"]) == [("", 1.5), ("a", 2.0)]


def test_kept_columns_are_the_cells_as_written(tmp_path, layout):
    path = saved(tmp_path, "note,PRICE\nx,02.50\n,\n")
    source = open_source(layout(FIELDS, HEADER), str(path), ["price"], keep=None)
    [window] = windows(source, batch_size=8)
    assert window.table.to_pydict() == {"price": [2.5, 1.5]}
    assert window.kept.to_pydict() == {"note": ["x", ""], "price": ["02.50", ""]}


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("alphabet", ['ab,"\n', ",\n", '"\n', "abcdefghij\n", "ab"], ids=repr)
def test_rows_and_lines_survive_every_cut(tmp_path, layout, small_pieces, alphabet, ending, packed):
    chance = random.Random(0)
    text, expected = io.StringIO(newline=""), {}
    for number in range(300):
        cells = ["".join(chance.choices(alphabet, k=chance.randrange(25))) for _ in range(2)]
        expected[cells[0], number, cells[1]] = text.getvalue().count("\n") + 1
        csv.writer(text, lineterminator=ending).writerow([cells[0], number, cells[1]])
    data = text.getvalue().encode()
    path = saved(tmp_path, gzip.compress(data) if packed else data)
    source = open_source(layout("a n:INT32 b"), str(path), ["a", "n", "b"])
    found = []
    for window in windows(source, batch_size=16, shuffle=True, threads=2):
        rows = [tuple(row.values()) for row in window.table.to_pylist()]
        found += [rows[row] for row in window.order]
        for row in window.order[:3]:
            assert window.locate(row) == f"{path}, line {expected[rows[row]]}"
    assert sorted(found) == sorted(expected)


def test_a_long_separator_inside_quotes_stays_in_the_cell(tmp_path, layout, read, small_pieces):
    path = saved(tmp_path, '"a::\nb"::c:d\n' * 100)
    assert read(layout("x y", "separator: '::'"), path) == [("a::\nb", "c:d")] * 100


def test_a_quoted_cell_past_the_limit_is_never_misread(tmp_path, layout, read, small_pieces):
    path = saved(tmp_path, 'a,"' + "x,y\n" * 200 + 'x,y"\n')
    with pytest.raises(DataError, match="line 1: a quote is not closed"):
        read(layout("x y", "ignore_error: true max_skipped_share: 1"), path)


def test_ignore_error_skips_and_reports_bad_rows(tmp_path, layout, read, small_pieces, caplog):
    lines = [f"{n},a,1".encode() for n in range(400)]
    lines[0], lines[90], lines[200], lines[399] = b"0,a", b"x,a,1", b"1,\xff,1", b'1,"a'
    path = saved(tmp_path, b"\n".join(lines))
    with caplog.at_level(logging.WARNING, "shardrec"):
        rows = read(layout(FIELDS, "ignore_error: true"), path, epochs=2)
    assert [row[0] for row in rows] == [n for n in range(400) if n not in (0, 90, 200, 399)] * 2
    places = "; ".join(f"{path}, line {line}" for line in (1, 91, 201, 400))
    assert caplog.messages[1:] == [f"Skipped 4 of 400 rows: {places}"]
    with pytest.raises(DataError, match=r"4 of 400 rows .*max_skipped_share.*line 1:"):
        read(layout(FIELDS, "ignore_error: true max_skipped_share: 0.009"), path)


def test_paths_are_lists_globs_and_folders(tmp_path, layout, read):
    (tmp_path / "day" / "h=1").mkdir(parents=True)
    for name, text in {
        "day/h=1/part-0": "x\n1",
        "day/_SUCCESS": "x\n8",
        "day/.part-0.crc": "x\n9",
        "b1.txt": "y,x\n0,2",
        "b2.txt": "x\n",
        "b3.txt": "x\n3",
    }.items():
        saved(tmp_path, text, name)
    numbers = layout("x:INT32", "with_header: true")
    assert read(numbers, f"{tmp_path}/b*.txt, {tmp_path}/day") == [(2,), (3,), (1,)]
    with pytest.raises(DataError, match=r"b1\.tx: no file matches. Did you mean b1\.txt"):
        read(numbers, f"{tmp_path}/day,{tmp_path}/b1.tx")


def test_a_vendors_table_is_refused_and_a_file_may_take_its_place(tmp_path, layout, read):
    odps, path = layout(FIELDS, "input_type: OdpsInput"), saved(tmp_path, BODY)
    with pytest.raises(ConfigError, match=r"MaxCompute.*--train_input_path"):
        read(odps, "odps://shop/tables/clicks")
    assert read(odps, path) == read(layout(FIELDS), path)


@pytest.mark.parametrize(
    ("fields", "settings", "message"),
    [
        ("x:INT32=many", "", "default_val"),
        ("x x", "", "declared twice"),
        ("x", "separator: ''", "separator"),
        ("x", "encoding: 'utf-9'", "encoding"),
        ("x", "max_skipped_share: 2", "max_skipped_share"),
    ],
)
def test_a_bad_setting_is_named(layout, fields, settings, message):
    with pytest.raises(ConfigError, match=message):
        layout(fields, settings)
