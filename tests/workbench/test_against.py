"""Statistics of the training data, and `check --against`."""

import numpy as np
import pytest
import shop
from support import ROOT

import shardrec as library
from shardrec.artifacts.stored import open_stored
from shardrec.config.ledger import Ledger
from shardrec.errors import DataError
from shardrec.features.statistics import Statistics
from shardrec.models.model import Model
from shardrec.training.statistics import survey_of
from shardrec.workbench.insight.against import DataLimits, changes, statistics_of

CHECK = ("check", "shop.config", "--train_input_path", "today.csv", "--threads", 1, "--against")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    shop.lay_out(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        library.train(library.load_config("shop.config", {"train_config.num_steps": 3}), threads=1)
    return folder / "run"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    shop.lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)


def surveyed(path, edits=None, **options):
    model = Model(Ledger(library.load_config("shop.config", edits)).root)
    return survey_of(model, path, **options)


def blank(name, share):
    return lambda made: ["" if at % 10 < 10 * share else it for at, it in enumerate(made[name])]


def test_statistics_are_those_of_the_rows():
    made = shop.write("day.csv", city=blank("city", 0.3), item=blank("item", 0.1))
    found = surveyed("day.csv").statistics
    assert (found.rows, found.is_whole) == (4000, True)
    assert found.labels["click"].mean == pytest.approx(made["click"].mean())
    # Item 0 is not empty, though 0 is the default; the city's default does not hide its gaps.
    assert found.empty == {"user": 0, "item": 0.1, "city": 0.3, "price": 0, "seen": 0}
    distinct = {name: ids.distinct for name, ids in found.ids.items()}
    assert distinct == {"user": 100, "item": 20, "city": 4, "seen": 7}
    assert found.quantiles["price"][25] == pytest.approx(np.quantile(made["price"], 0.51), abs=1e-3)


def test_bad_rows_are_left_out_of_the_statistics():
    shop.write("day.csv", 100, click=lambda made: ["x", "inf", *made["click"][2:]])
    edits = {"data_config.input_fields[0].input_type": "FLOAT"}
    found = surveyed("day.csv", edits).statistics.labels["click"]
    assert found.mean == pytest.approx(shop.columns(100, 1)["click"][2:].mean())


def test_a_large_sorted_file_is_sampled_evenly_and_raises_no_alarm(tmp_path):
    rows = 100_000
    lines = (f"{int(at >= 0.7 * rows)},{at // 50:0200},1,Oslo,0.5,a\n" for at in range(rows))
    (tmp_path / "day.csv").write_text("click,user,item,city,price,seen\n" + "".join(lines))
    sampled, whole = surveyed("day.csv").statistics, surveyed("day.csv", whole=True)
    assert not sampled.is_whole
    assert sampled.rows == pytest.approx(rows, rel=0.01)
    assert sampled.labels["click"].mean == pytest.approx(0.3, abs=0.08)
    assert (whole.statistics.rows, whole.statistics.sampled) == (rows, 8192)
    assert whole.unseen("user", sampled.ids["user"]).mean() > 0.5
    assert [change for change in changes(sampled, whole, DataLimits()) if change.limit] == []


def test_a_resume_and_every_export_carry_the_same_statistics(trained, shardrec):
    for steps in (2, 4):
        shardrec("train", "shop.config", f"--train_config.num_steps={steps}", "--continue_train")
    shardrec("export", "run", "--export_dir", "one")
    shardrec("export", "one", "--export_dir", "two")
    wanted = statistics_of(open_stored(trained))
    assert wanted.rows == 4000
    for path in ("run", "run/export/final", "two"):
        assert statistics_of(open_stored(path)) == wanted


def test_statistics_of_a_later_version_are_refused(trained):
    with pytest.raises(DataError, match=r"format version 9.*Upgrade"):
        Statistics.from_json(open_stored(trained).statistics() | {"format_version": 9}, trained)


def test_an_ordinary_day_passes(trained, shardrec):
    made = shop.write("today.csv", 3000, seed=5)
    outcome = shardrec(*CHECK, trained, "--json")
    assert (outcome.status, outcome.json["faults"]) == (0, [])
    now = {(it["measure"], it["name"]): it["now"] for it in outcome.json["changes"]}
    assert now["rows", ""] == 3000
    assert now["label", "click"] == pytest.approx(made["click"].mean())


@pytest.mark.parametrize(
    ("day", "said", "flag"),
    [
        ({"count": 900}, "900 rows, against 4,000", "--max_row_factor"),
        ({"count": 9000}, "9,000 rows", "--max_row_factor"),
        ({"click": lambda m: m["click"] * (m["item"] < 6)}, 'label "click"', "--max_label_change"),
        ({"city": blank("city", 0.5)}, '"city" is empty in 50.0%', "--max_empty_change"),
        ({"price": blank("price", 1)}, '"price" is empty in 100.0%', "--max_empty_change"),
        ({"user": lambda m: np.char.upper(m["user"])}, '"user" has 100.0%', "--max_unseen_rise"),
        ({"item": lambda m: m["item"] + 100}, '"item" has 100.0%', "--max_unseen_rise"),
        ({"seen": lambda m: np.char.add("x", m["seen"])}, '"seen" has 50.0%', "--max_unseen_rise"),
    ],
)
def test_a_bad_day_fails_until_its_limit_is_raised(trained, shardrec, day, said, flag):
    shop.write("today.csv", seed=5, **day)
    outcome = shardrec(*CHECK, trained, "--json")
    (fault,) = outcome.json["faults"]
    assert outcome.status == 1
    assert said in fault and flag in fault
    assert shardrec(*CHECK, trained, flag, 5).status == 0


def test_ids_that_are_always_new_are_no_alarm():
    for seed in (1, 2):
        shop.write(f"{seed}.csv", seed=seed, user=lambda m, s=seed: np.arange(4000) + s * 10**6)
    found = changes(surveyed("1.csv").statistics, surveyed("2.csv"), DataLimits())
    (user,) = (it for it in found if (it.measure, it.name) == ("unseen", "user"))
    assert (user.before, user.now, user.limit) == (1, 1, "")


def test_labels_of_zeros_are_a_fault_at_any_limit(trained, shardrec):
    shop.write("today.csv", click=lambda made: made["click"] * 0)
    outcome = shardrec(*CHECK, trained, "--max_label_change", "inf")
    assert outcome.status == 1
    assert 'The label "click" is 0 in every row' in outcome.out


def test_an_imported_model_has_nothing_to_compare_but_zeros_still_fail(project, shardrec):
    shardrec("import-checkpoint", "pipeline.config", "saved_model", "--model_dir", "old")
    shop.lay_out(project)
    shop.write("today.csv")
    outcome = shardrec(*CHECK, "old")
    assert outcome.status == 0
    assert "old: holds no statistics" in outcome.out
    shop.write("today.csv", click=lambda made: made["click"] * 0)
    assert shardrec(*CHECK, "old").status == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--against", "nowhere"], "nowhere: does not exist"),
        (["--against", "run", "--dry_run"], "Give one of them"),
        (["--max_row_factor", 3], "needs --against"),
        (["--against", "run", "--max_row_factor", 0.5], "Give 1 or more"),
    ],
)
def test_wrong_flags_are_refused(shardrec, flags, said):
    outcome = shardrec("check", "shop.config", *flags)
    assert outcome.status == 2
    assert said in outcome.err


def test_a_side_table_that_lacks_keys_shows_as_empty_cells(tmp_path):
    (tmp_path / "items.csv").write_text("item,city\n" + "".join(f"{n},Oslo\n" for n in range(5)))
    side = 'side_tables { input_path: "items.csv" key: "item" fields: "city" }'
    (tmp_path / "shop.config").write_text(shop.CONFIG.replace("num_epochs: 2", side))
    found = surveyed("train.csv").statistics
    assert found.empty["city"] == pytest.approx(np.mean(shop.columns(4000, 1)["item"] >= 5))
    assert found.ids["city"].distinct == 1


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "mindrecord", "tfrecord"])
def test_every_format_gives_the_same_statistics(shardrec, ending):
    assert shardrec("records", "convert", "train.csv", "all.mindrecord").status == 0
    assert shardrec("records", "convert", "all.mindrecord", f"day.{ending}").status == 0
    found, wanted = (surveyed(path).statistics for path in (f"day.{ending}", "train.csv"))
    assert (found.rows, found.empty, found.quantiles) == (4000, wanted.empty, wanted.quantiles)
    assert found.ids == wanted.ids


def test_two_processes_keep_the_same_statistics_and_warn_once(trained, shardrec):
    shop.write("eval.csv", click=lambda made: made["click"] * 0)
    outcome = shardrec("train", "shop.config", "--nproc", 2, "--train_config.num_steps=2")
    assert (outcome.status, outcome.err.count("cannot be judged")) == (0, 1)
    for path in ("run", "run/export/final"):
        assert statistics_of(open_stored(path)) == statistics_of(open_stored(trained))


def test_matrix_factorisation_notices_new_items(shardrec, tmp_path):
    for name, first in (("old.csv", 0), ("new.csv", 1000)):
        lines = (f"{at % 20},{first + at % 37},4,{at}\n" for at in range(500))
        (tmp_path / name).write_text("userId,movieId,rating,timestamp\n" + "".join(lines))
    config = ROOT / "examples" / "retrieval" / "wals.config"
    flags = "--train_config.num_steps=1", "--threads", 1, "--train_input_path"
    assert shardrec("train", config, "--model_dir", "run", *flags, "old.csv").status == 0
    assert shardrec("check", config, "--against", "run", *flags, "old.csv").status == 0
    (fault,) = shardrec("check", config, "--against", "run", "--json", *flags, "new.csv").json[
        "faults"
    ]
    assert '"movieId" has 100.0% unseen ids' in fault
