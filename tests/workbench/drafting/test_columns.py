"""What `init` takes each column to be, and that the draft then reads the file as it is."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shardrec as library
from shardrec.workbench.drafting import sample as sampling

ROWS = 3000
MOMENTS = [datetime(2024, 1, 1) + timedelta(hours=7 * row) for row in range(ROWS)]


def mixed(rows=ROWS):
    random = np.random.default_rng(0)

    def joined(mark, words, repeats):
        return [mark.join(random.choice(words, 3, replace=repeats)) for _ in range(rows)]

    items = [f"i{number}" for number in range(200)]
    price = np.exp(random.normal(3, 2, rows)).round(2)
    return {
        "order": range(1000, 1000 + rows),
        "userId": random.integers(300, size=rows),
        "item": random.choice(items, rows),
        "town": random.choice(["Leeds", "New York", "Washington, D.C.", "São Paulo"], rows),
        "zip": [f"{code:05}" for code in random.integers(40, size=rows)],
        "visits": random.geometric(0.03, rows),
        "c9": random.integers(400, size=rows),
        "price": [f"${p:,}" if row % 9 else "?" for row, p in enumerate(price)],
        "tags": joined("|", list("abcdefgh"), False),
        "likes": [str(cell.split()) for cell in joined(" ", list("abcdefgh"), False)],
        "weights": joined(";", ["a:0.5", "b:1", "c:2", "d:1.5"], False),
        "item_history": joined("|", items, True),
        "path": joined(",", ["home", "cart", "search"], True),
        "title": [f"the {cell}" for cell in joined(" ", items, True)],
        "vector": ["|".join(f"{x:.2f}" for x in random.normal(size=4)) for _ in range(rows)],
        "when": [moment.strftime("%d/%m/%Y %H:%M") for moment in MOMENTS[:rows]],
        "shop": ["x"] * rows,
        "notes": [""] * rows,
        "bought": np.where(np.log(price) + random.normal(size=rows) > 3, "Yes", "no"),
    }


def test_each_kind_of_column_is_told_apart_and_scored_raw(init, write, train, shardrec):
    columns = mixed()
    found = init(write(columns), "--label", "bought")
    assert found["columns"] == {
        **dict.fromkeys(["userId", "item"], "id"),
        **dict.fromkeys(["town", "zip"], "category"),
        **dict.fromkeys(["visits", "price"], "number"),
        **dict.fromkeys(["tags", "likes"], "tags"),
        **dict.fromkeys(["item_history", "path"], "sequence"),
        **{"c9": "number or id", "weights": "weighted tags", "title": "words"},
        **{"vector": "vector", "when": "date"},
    }
    causes = {"order": "unique per row", "shop": "the same in every row", "notes": "empty"}
    assert found["left_out"].keys() == causes.keys()
    assert all(
        f'Left out "{name}": it is {cause}' in found["log"] for name, cause in causes.items()
    )
    (pair,) = found["config"].model_config.feature_groups[1].sequence_features[0].seq_att_map
    assert (pair.key, pair.hist_seq) == (["item"], ["item_history"])

    assert train()["auc"] > 0.8
    assert (
        shardrec("predict", "runs/model", "--input_path=rows.csv", "--output_path=p.parquet")[0]
        == 0
    )
    rows = [{name: str(cells[row]) for name, cells in columns.items()} for row in range(20)]
    scores = library.load("runs/model").predict(rows)["probs"]
    np.testing.assert_allclose(scores, pq.read_table("p.parquet")["probs"][:20], atol=1e-5)
    assert shardrec("check", "model.config", "--dry_run").status == 0


@pytest.mark.parametrize("name", ["rows.parquet", "rows.mindrecord", "rows.jsonl"])
def test_typed_formats_and_their_lists(name, init, train, shardrec):
    random = np.random.default_rng(0)
    size = random.normal(size=600)
    table = {
        "size": np.where(np.arange(600) % 7, size, np.nan),
        "seen": [random.choice(9, 3, replace=False).tolist() for _ in size],
        "vector": random.normal(size=(600, 3)).tolist(),
        "at": pa.array(MOMENTS[:600], pa.timestamp("ms", "UTC")),
        "big": size + random.normal(size=600) > 0,
    }
    pq.write_table(pa.table(table), "rows.parquet")
    if name != "rows.parquet":
        assert shardrec("records", "convert", "rows.parquet", name).status == 0
    found = init(name, "--label", "big")
    assert found["columns"] == {"size": "number", "seen": "tags", "vector": "vector", "at": "date"}
    ids = library.feature_ids(found["config"], table | {"size": [np.nan, -9] * 300})
    assert ids["size"][:2] == [[0], [1]]
    assert train()["auc"] > 0.7


@pytest.mark.parametrize(
    "spell",
    [
        datetime.isoformat,
        lambda moment: f"{moment + timedelta(hours=2):%Y-%m-%dT%H:%M:%S}+02:00",
        lambda moment: f"{moment:%m/%d/%y %I:%M %p}",
        lambda moment: f"{moment:%d.%m.%Y %H:%M:%S}",
        lambda moment: f"{moment:%b %d, %Y %H:%M}",
        lambda moment: f"{moment:%Y%m%d%H%M%S}",
        lambda moment: int((moment - datetime(1970, 1, 1)).total_seconds()),
        lambda moment: int((moment - datetime(1970, 1, 1)).total_seconds()) * 1000,
        lambda moment: f"{(moment - datetime(1899, 12, 30)) / timedelta(days=1):.8f}",
    ],
)
def test_each_spelling_of_a_time_gives_the_same_parts_and_cut(spell, init, write):
    columns = {"time": list(map(spell, MOMENTS[:500])), "y": [0, 0, 1, 1, 0] * 100}
    config = init(write(columns), "--label", "y")["config"]
    assert config.data_config.holdout.since == str(MOMENTS[400])
    ids = library.feature_ids(config, columns)
    assert ids["time.hour"] == [[moment.hour] for moment in MOMENTS[:500]]
    assert ids["time.weekday"] == [[moment.weekday()] for moment in MOMENTS[:500]]


def test_a_date_that_reads_two_ways_is_not_guessed(init, write, shardrec):
    days = [f"{row % 12 + 1:02}/{row // 50 + 1:02}/2024" for row in range(500)]
    write({"day": days, "x": list("abcde") * 100, "y": [0, 1, 1, 0] * 125})
    assert "--time_format '%d/%m/%Y' or" in init("rows.csv", "--label=y")["left_out"]["day"]
    assert (
        "could be swapped"
        in shardrec("init", "rows.csv", "--label=y", "--time=day", "--overwrite").err
    )
    config = init("rows.csv", "--label=y", "--time_format=%d/%m/%Y")["config"]
    assert config.data_config.holdout.since == "2024-09-01 00:00:00"


def test_excels_serial_numbers_are_dates_only_under_such_a_name(init, write):
    days = range(45292, 45792)  # From Monday, 1 January 2024.
    shuffled = np.random.default_rng(0).choice(days[:50], 500)
    found = init(write({"date": days, "pay": shuffled, "y": [0, 1, 1, 0] * 125}), "--label=y")
    assert found["columns"] == {"date": "date", "pay": "number"}
    assert "read as Excel's dates" in found["log"]
    assert found["config"].data_config.holdout.since == "2025-02-04 00:00:00"
    rows = {"date": ["45292", "2024-01-03", ""], "pay": [1, 2, 3]}
    assert library.feature_ids(found["config"], rows)["date.weekday"] == [[0], [2], []]


@pytest.mark.parametrize("form", ["({})", "{}-", "\N{MINUS SIGN}{}"])
def test_negative_numbers_as_in_accounts_are_not_taken_for_words(form, init, write, shardrec):
    gains = [form.format(row % 9 / 2) if row % 2 else row % 7 / 2 for row in range(100)]
    found = init(
        write({"gain": gains, "x": list("abcde") * 20, "y": [0, 1, 1, 0] * 25}), "--label=y"
    )
    assert "Write them as in -12.5" in found["left_out"]["gain"]
    assert "as in -12.5" in shardrec("init", "rows.csv", "--label=gain", "--overwrite").err


def test_a_birthday_is_a_feature_but_cuts_nothing(init, write):
    born = [f"{1950 + row % 47}-03-{row % 28 + 1:02}" for row in range(500)]
    config = init(write({"birth_date": born, "y": [0, 1, 1, 0] * 125}), "--label=y")["config"]
    assert not config.data_config.holdout.time_field
    assert library.feature_ids(config, {"birth_date": ["1984-02-29", ""]})["birth_date.year"] == [
        [84],
        [],
    ]


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["999", "1,200.50", "30,000", "NA"], ","),
        (["999", "1.200,50", "30.000", "-"], ";"),
        (["9,5 €", "12 €", "100,25 €", ""], ";"),
        (["5%", "12.5%", "100%", "nan"], "\t"),
    ],
)
def test_numbers_as_people_write_them_keep_their_order(cells, separator, init, write):
    write({"x": cells * 50, "y": [0, 1, 1, 0, 1] * 40}, delimiter=separator)
    config = init("rows.csv", "--label=y")["config"]
    assert library.feature_ids(config, {"x": cells})["x"] == [[1], [2], [3], [0]]


def test_a_stray_word_does_not_turn_prices_into_ids(init, write):
    prices = [f"{row * 1.5}" if row % 50 else "on request" for row in range(300)]
    found = init(write({"price": prices, "y": [0, 1, 1] * 100}), "--label=y")
    assert found["columns"] == {"price": "number"}
    assert '"on request" counts as empty' in found["log"]


@pytest.mark.parametrize("third", ["True", "?"])
def test_a_truth_is_the_same_in_the_file_and_in_a_request(third, init, write):
    write({"member": ["True", "FALSE", third] * 20, "y": [0, 1] * 30})
    config = init("rows.csv", "--label=y", "--keep=member")["config"]
    written, sent = (
        library.feature_ids(config, {"member": cells})["member"]
        for cells in (["True", "FALSE"], [True, False])
    )
    assert written == sent and sent[0] != sent[1]


def test_a_long_tail_after_many_zeros_still_gets_its_buckets(init, write):
    tail = np.exp(np.random.default_rng(0).normal(5, 3, ROWS)) * (np.arange(ROWS) % 10 == 0)
    config = init(write({"x": tail, "y": [0, 1, 1] * 1000}), "--label=y")["config"]
    counts = np.bincount(np.ravel(library.feature_ids(config, {"x": tail})["x"]))
    assert counts[0] == 2700
    assert len(counts) > 10 and counts[1:].max() < 2 * counts[1:].min()


def test_a_leak_is_named_and_left_out_unless_kept(init, write):
    random = np.random.default_rng(0)
    y = random.integers(2, size=1000)
    columns = {
        "paid": np.where(y, random.uniform(1, 99, 1000).round(2), 0),
        "receipt": [f"r{row // 3}" if one else "" for row, one in enumerate(y)],
        "close": np.where(random.random(1000) < 0.05, 1 - y, y),
        "honest": y + random.normal(size=1000),
        "y": y,
    }
    found = init(write(columns), "--label=y")
    assert [name for name, why in found["left_out"].items() if "leaks" in why] == [
        "paid",
        "receipt",
    ]
    assert 'Check "close": it may leak' in found["log"] and "honest" not in found["log"]
    found = init("rows.csv", "--label=y", "--keep=paid", "--ignore=close,receipt")
    assert list(found["columns"]) == ["paid", "honest"]


def test_odd_names_stay_text(init, write, train):
    names = ["a b/c", 'say "hi"', "f[1-3]", "é\\n", "x,y", 'x\nmodel_dir: "elsewhere"']
    random = np.random.default_rng(0)
    columns = {name: random.choice(["p", "q"], 200) for name in names}
    columns |= {"": range(200), 'same\neval_input_path: "x"': [1] * 200}
    write(columns | {"y, really": random.integers(2, size=200)})
    found = init("rows.csv", "--label", "Y, really")
    assert list(found["columns"]) == names
    assert (found["config"].model_dir, found["config"].eval_input_path) == ("runs/model", "")
    train()
    assert library.load("runs/model").input_names == names


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_a_large_sorted_file_is_sampled_all_over(name, init, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_PIECES", 4)
    monkeypatch.setattr(sampling, "MAX_ROWS", 20_000)
    rows = np.arange(400_000) + 10**6
    lines = (f"{row // 10},{row},{row * 0.5},{row % 3 % 2}\n" for row in rows.tolist())
    with pa.output_stream(Path(name)) as file:
        file.write(("user,order_id,price,y\n" + "".join(lines)).encode())
    found = init(name, "--label=y")
    user, price = found["config"].feature_config.features
    assert 50 * 40_000 <= user.hash_bucket_size <= 10**8  # The sample has a third of the users.
    assert price.boundaries[0] < 520_000 and price.boundaries[-1] > 670_000
    assert "unique per row" in found["left_out"]["order_id"]
