"""Side tables, from a config to a bundle."""

import shutil
from pathlib import Path

import market
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from market import RANKER, RETRIEVER, config_of, genre_of, price_of

import shardrec
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError, DataError
from shardrec.sources import Layout, conform, open_source, windows
from shardrec.spark import _columns_read

pytestmark = pytest.mark.usefixtures("in_market")
ITEM_TABLE = "data_config.side_tables[1]"
ROW = {"user": "u1", "item": 6, "recent": "0|2"}


def layout_of(edits=None):
    return Layout.from_config(Ledger(config_of(RANKER, "m", edits)).root.data_config)


def joined_by_pandas():
    rows = pd.read_csv("clicks.csv").merge(pd.read_csv("items.csv"), "left")
    rows = rows.merge(pd.read_csv("users.csv"), "left", left_on="user", right_on="id")
    steps = (map(int, cell.split("|")) for cell in rows.recent)
    return rows.assign(recent_genres=["|".join(genre_of(n // 2) for n in own) for own in steps])


def probs(model, rows):
    return shardrec.load(model, threads=1).predict(rows)["probs"].to_pylist()


def test_training_equals_training_on_rows_that_were_joined_beforehand():
    (rows := joined_by_pandas()).to_csv("joined.csv", index=False)
    flat = config_of(
        RANKER, "flat", dict.fromkeys(["train_input_path", "eval_input_path"], "joined.csv")
    )
    flat.data_config.ClearField("side_tables")
    metrics = shardrec.train(flat, threads=1).metrics
    assert metrics["auc"] > 0.9 and shardrec.evaluate("ranker").items() >= metrics.items()
    assert probs("ranker", pd.read_csv("clicks.csv")) == probs("flat", rows)


def test_stored_models_carry_their_tables():
    expected = probs("ranker", joined_by_pandas())
    shardrec.export("ranker", "bundle")
    Path("items.csv").unlink()
    Path("users.csv").unlink()
    for path in ("ranker", "bundle"):
        shardrec.load(path).predict_files("clicks.csv", "out.parquet")
        np.testing.assert_allclose(pq.read_table("out.parquet")["probs"], expected, atol=1e-6)
    model = shardrec.load("bundle")
    assert model.input_names == ["user", "item", "recent"] == list(model.example_rows[0])
    price = {"name": "price", "type": "FLOAT", "default": 0.5}
    assert price | {"required": False, "joined_by": "item"} in model.input_schema


def test_a_damaged_table_is_refused():
    [file] = Path("ranker/checkpoints").glob("*/side-table-1.arrows")
    file.write_bytes(file.read_bytes().replace(b"jazz", b"jizz"))
    with pytest.raises(DataError, match=r"side-table-1\.arrows: is missing or damaged"):
        shardrec.load("ranker")


def test_a_given_value_overrides_the_tables():
    rows = [ROW | {"price": 0.0}, ROW | {"price": None, "genre": "new"}, ROW, ROW | {"item": 7}]
    assert conform(layout_of(), rows, ["genre", "price"]).to_pydict() == {
        "genre": ["soul", "new", "soul", "none"],
        "price": [0, price_of(6), price_of(6), 0.5],
    }
    Path("in.csv").write_text("user,item,recent,Price\nu1,6,0|2,0.9\n")
    shardrec.load("ranker").predict_files("in.csv", "out.parquet")
    found = pq.read_table("out.parquet")["probs"].to_pylist()
    assert found == probs("ranker", [ROW | {"price": 0.9}]) != probs("ranker", [ROW])


def test_a_list_of_keys_gives_a_step_for_each():
    for cells in (["0|x|7|2", ""], [["0", "x", "7", "2"], [""]]):
        found = conform(layout_of(), {"recent": cells}, ["recent_genres"])[0].to_pylist()
        assert found == [["jazz", "none", "none", "folk"], ["none"]]


@pytest.mark.parametrize("declared", ["INT64", "STRING"])
@pytest.mark.parametrize("keys", [[7, -3], ["7", "-3"], [7.0, -3.0]], ids=str)
def test_keys_match_however_they_are_typed(declared, keys):
    pq.write_table(pa.table({"item": keys, "genre": ["a", "b"], "price": [1, 2]}), "i.parquet")
    edits = {
        f"{ITEM_TABLE}.input_path": "i.parquet",
        "data_config.input_fields[1].input_type": declared,
    }
    found = conform(layout_of(edits), {"item": ["-3", 7, 8]}, ["genre"])
    assert found[0].to_pylist() == ["b", "a", "none"]


def test_rows_with_no_header_lack_the_joined_columns_and_a_field_can_be_a_key():
    Path("rows.csv").write_text("u1,6,0,1\n")
    Path("genres.jsonl").write_text('{"genre": "soul", "era": 1960}\n')
    data = config_of(RANKER, "m", {"data_config.with_header": False}).data_config
    data.input_fields.add(input_name="era", input_type="INT32")
    data.side_tables.add(input_path="genres.jsonl", key="genre", fields=["era"])
    source = open_source(Layout.from_config(Ledger(data).root), "rows.csv", ["click", "era"])
    [window] = windows(source, batch_size=1)
    assert window.table.to_pylist() == [{"click": 1, "item": 6, "genre": "soul", "era": 1960}]


def test_unmatched_and_duplicate_keys_are_reported_and_no_row_is_dropped(caplog):
    Path("items.csv").write_text(market.items_file(range(4, 128, 2), "8,new,1\n8,newer,1\n"))
    missed = pd.read_csv("clicks.csv").query("item < 4").item
    report = shardrec.check(config_of(RANKER, "m"), threads=1)
    assert report.ok and report.rows["train"] == 512
    warnings = [
        "items.csv: 2 rows have the item of a later row, such as 8.",
        f"clicks.csv: {len(missed)} of the 512 rows read have a key that is not in items.csv, such"
        f" as item {', '.join(map(str, missed.unique()))}.",
    ]
    assert market.train(RANKER, "m").samples == 6 * 512
    for warning in warnings:
        assert "\n".join(report.warnings).count(warning) == caplog.text.count(warning) == 1
    assert conform(layout_of(), {"item": [8]}, ["genre"])[0].to_pylist() == ["newer"]


def test_a_run_does_not_go_on_with_a_changed_table():
    Path("items.csv").write_text(market.items_file(more="1,folk,0\n"))
    config = config_of(RANKER, "ranker", {"data_config.num_epochs": 7})
    with pytest.raises(DataError, match="not the input"):
        shardrec.train(config, threads=1, continue_train=True)


@pytest.mark.parametrize("text", [RANKER, RETRIEVER], ids=["ranker", "retriever"])
def test_a_dry_run_makes_the_tables_up(text):
    Path("items.csv").unlink()
    report = shardrec.check(config_of(text, "m"), dry_run=True, threads=1)
    assert (report.findings, report.faults, report.dry_run.steps) == ([], [], 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,genre,price\n2,a,1\n,b,1\n", "line 3: field item is empty"),
        ("item,genre,price\nx,a,1\n", "line 2: field item: 'x' is not a number"),
        ("item,genre,price\n2,a,dear\n", "line 2: field price"),
        ("item,genre\n2,a\n", "no column price"),
        ("item;genre;price\n2;a;1\n", 'side_tables.separator: ";"'),
        ("item,genre,price\n", "no rows"),
    ],
)
def test_a_faulty_table_is_named(text, cause):
    Path("items.csv").write_text(text)
    with pytest.raises(DataError, match=f"items.csv.*{cause}"):
        market.train(RANKER, "m")


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("key", "itme", "Did you mean item"),
        ("key", "price", "as STRING, INT32 or INT64"),
        ("fields[1]", "likes", "from a side table already"),
        ("fields[1]", "click", "is a label"),
        ("fields[1]", "user", "is a key"),
        ("lists[0].field", "likes", "to the side table's fields"),
    ],
)
def test_a_faulty_declaration_is_named(setting, value, cause):
    with pytest.raises(ConfigError, match=cause):
        layout_of({f"{ITEM_TABLE}.{setting}": value})


def test_both_towers_read_their_tables():
    shutil.move("users.csv", "away.csv")
    model = shardrec.load("retriever", threads=1)

    def genres(*user, **given):
        found = model.recommend(*user, k=8, **given)
        return {genre_of(item // 2) for item in found.items}, found.basis

    assert shardrec.evaluate("retriever")["recall@10"] > 0.8
    assert genres("u1") == ({"folk"}, "user")
    assert genres("u1", recent=[2]) == ({"folk"}, "recent")
    assert genres("u48") == ({"jazz"}, "features")  # It is only in the table.
    assert genres(features={"likes": "rock"}) == ({"rock"}, "features")
    assert genres(recent=[6, 14, 22]) == ({"soul"}, "recent")
    Path("some.csv").write_text("user\nu1\nu48\nu99\n")
    counts = model.recommend_files("some.csv", "top.csv")
    assert counts == {"user": 1, "features": 1, "popular": 1}


def test_a_samplers_file_needs_only_the_keys():
    lines = "".join(f"{item}\t1\t{item}\n" for item in range(0, 128, 2))
    Path("graph").write_text("id:int64\tweight:float\tfeature:string\n" + lines)
    config = config_of(RETRIEVER, "m", {"data_config.batch_size": 16})
    sampler = config.data_config.negative_sampler
    sampler.input_path, sampler.num_sample = "graph", 16
    sampler.attr_fields.append("item")
    assert shardrec.train(config, threads=1).metrics["recall@10"] > 0.8


def test_spark_sends_its_tasks_the_columns_that_predict_would_read():
    columns = ["note", "USER", "item", "recent", "price"]
    assert set(_columns_read(shardrec.load("ranker", threads=1), columns)) == set(columns[1:])
