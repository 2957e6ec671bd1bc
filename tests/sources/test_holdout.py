"""`data_config.holdout`, and the times that it cuts by."""

import pyarrow as pa
import pyarrow.csv
import pytest

from shardrec.config import parse_config
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError, DataError
from shardrec.sources import Layout, input_location, open_source, windows
from shardrec.sources.conversion import convert

ROWS = 150_000  # Several splits.
FIELDS = """with_header: true input_fields { input_name: "n" input_type: INT64 }
input_fields { input_name: "day" time_format: "%d/%m/%Y" }"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    days = [f"{row % 20 + 1}/01/2024" for row in range(ROWS)]
    pa.csv.write_csv(pa.table({"n": range(ROWS), "day": days}), folder / "rows.csv")
    for name in ("rows.parquet", "rows.mindrecord"):
        convert(str(folder / "rows.csv"), str(folder / name))
    return folder


def read(path, holdout, role, columns=("n",), more="", **order):
    text = f'train_input_path: "{path}" {more} data_config {{ {FIELDS} holdout {{ {holdout} }} }}'
    root = Ledger(parse_config(text)).root
    source = open_source(Layout.from_config(root.data_config), input_location(root, role), columns)
    found = windows(source, batch_size=64, **order)
    return sorted(n for window in found for n in window.table["n"].take(window.order).to_pylist())


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "rows.mindrecord"])
def test_each_row_is_on_one_side_whatever_the_seed_and_columns(folder, name):
    held = read(folder / name, "share: 0.1", "eval")
    trained = read(folder / name, "share: 0.1", "train", ("n", "day"), shuffle=True, seed=7)
    assert sorted(held + trained) == list(range(ROWS))
    assert len(held) == pytest.approx(ROWS / 10, rel=0.03)


def test_by_time_the_rows_from_that_moment_are_held_out(folder):
    held = read(folder / "rows.csv", 'time_field: "day" since: "2024-01-19"', "eval")
    assert held == [row for row in range(ROWS) if row % 20 >= 18]


def test_an_eval_input_takes_its_place(folder):
    assert len(read(folder / "rows.csv", "", "train", more='eval_input_path: "other.csv"')) == ROWS


@pytest.mark.parametrize("cell", ["soon", "31/02/2024"])
def test_a_bad_time_is_named_by_its_line(tmp_path, cell):
    (tmp_path / "rows.csv").write_text(f"n,day\n1,20/01/2024\n2,1/1/2024\n3,{cell}\n")
    with pytest.raises(DataError, match=f"line 4: field day: '{cell}' is not a time like %d/%m/%Y"):
        read(tmp_path / "rows.csv", 'time_field: "day" since: "19/01/2024"', "train")


@pytest.mark.parametrize(
    ("holdout", "message"),
    [
        ("share: 1", "between 0 and 1"),
        ('since: "2024-01-19"', "needs a time_field"),
        ('time_field: "days" since: "2024-01-19"', "Did you mean day"),
        ('time_field: "day" since: "soon"', "Write it as in day"),
    ],
)
def test_bad_settings_are_refused(holdout, message):
    with pytest.raises(ConfigError, match=message):
        read("rows.csv", holdout, "train")
