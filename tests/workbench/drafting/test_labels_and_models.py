"""Labels as users spell them, the families, and the real data sets."""

import numpy as np
import pytest
from support import SHARED, needs_shared

import shardrec as library
from shardrec.workbench.drafting.recipes import MULTI_TASK, SINGLE_TASK

RANDOM = np.random.default_rng(0)
LEVELS = RANDOM.integers(5, size=(2, 800))
SIGNAL = LEVELS.sum(0) + RANDOM.normal(size=800) / 2
COLUMNS = {"a": LEVELS[0], "b": np.array(list("vwxyz"))[LEVELS[1]]}
ENDS = {"a": [0, 4], "b": ["v", "z"]}


@pytest.mark.parametrize(
    ("low", "high", "given"),
    [
        ("No", " yes", "y"),
        ("False", "True", "y"),
        ("<=50K", ">50K", "y"),
        ("-1", "1", "y"),
        ("0.0", "1.0", "y"),
        ("stayed", "churned", "y=Churned"),
        ("2", "4.5", "y>=4"),
    ],
)
def test_the_telling_value_is_the_positive_one(low, high, given, init, write, train):
    init(write(COLUMNS | {"y": np.where(SIGNAL > 3, high, low)}), "--label", given)
    train("model.config", "--data_config.num_epochs=4")
    least, most = library.load("runs/model").predict(ENDS)["probs"].to_pylist()
    assert least < 0.2 and most > 0.8


def test_an_amount_is_predicted_in_its_own_unit(init, write, train):
    init(write(COLUMNS | {"price": 200_000 + 50_000 * SIGNAL}), "--label=price")
    assert train()["root_mean_squared_error"] < 32_000  # The noise alone gives 25,000.
    prices = library.load("runs/model").predict(ENDS)["y"]
    np.testing.assert_allclose(prices, [200_000, 600_000], atol=40_000)


def test_a_row_of_totals_is_refused_and_not_taken_for_an_amount(write, shardrec):
    write({"town": [*"abcde" * 20, "Total"], "y": [*[0, 1, 1, 0] * 25, 50]})
    refused = shardrec("init", "rows.csv", "--label=y")
    assert refused.status == 2 and "Delete that row of totals" in refused.err


def test_several_classes(init, write, train):
    sizes = np.array(["small", "medium", "large"])[np.digitize(SIGNAL, [2.5, 5.5])]
    config = init(write(COLUMNS | {"size": sizes}), "--label=size")["config"]
    assert train()["accuracy"] > 0.75
    classes = config.data_config.input_fields[0].class_values
    guesses = library.load("runs/model").predict(ENDS)["y"].to_pylist()
    assert [classes[guess] for guess in guesses] == ["small", "large"]


def test_stars_are_an_amount_unless_told(init, write):
    write(COLUMNS | {"stars": np.clip(SIGNAL // 2 + 1, 1, 5).astype(int)})
    assert "an amount from 1 to 5" in init("rows.csv", "--label=stars")["labels"]["stars"]
    assert init("rows.csv", "--label=stars:classes")["config"].model_config.num_class == 5


@pytest.mark.parametrize(("values", "given"), [("01", "y"), ("ny", "y"), ("15", "y>3")])
def test_a_row_with_no_label_is_skipped_and_not_taken_for_0(values, given, init, write, shardrec):
    labels = [values[int(high)] if row % 4 else "" for row, high in enumerate(SIGNAL > 4)]
    found = init(write(COLUMNS | {"y": labels}), "--label", given, "--eval_input_path=rows.csv")
    assert "missing in 25% of the rows" in found["log"]
    done = shardrec("train", "model.config", "--data_config.num_epochs=1", "--json")
    assert done.json["samples"] == 600


@pytest.mark.parametrize("family", SINGLE_TASK)
def test_each_family_learns(family, init, write, train):
    init(write(COLUMNS | {"y": SIGNAL > 4}), "--label=y", "--model", family)
    assert train("model.config", "--data_config.num_epochs=5")["auc"] > 0.9


@pytest.mark.parametrize("family", MULTI_TASK)
def test_several_labels_give_a_tower_each(family, init, write, train):
    write(COLUMNS | {"clicked": SIGNAL > 3, "bought it": SIGNAL > 5})
    init("rows.csv", "--label=clicked,bought it", "--model", family)
    metrics = train("model.config", "--data_config.num_epochs=5")
    assert metrics["auc_clicked"] > 0.9
    assert metrics["auc_ctcvr" if family == "esmm" else "auc_bought_it"] > 0.9


@needs_shared
def test_census_as_it_is_published(init, train):
    data = SHARED / "data/census-income/census-income.test.gz"
    init(data, "--label=c41", "--label=c7=Never married", "--ignore=c4,c24")
    metrics = train("model.config", "--train_config.num_steps=100")
    assert metrics["auc_c41"] > 0.93 and metrics["auc_c7"] > 0.985


@needs_shared
def test_movielens_is_judged_on_its_latest_ratings(init, train):
    found = init(SHARED / "data/ml-latest-small/ratings.csv", "--label=rating>=4")
    assert found["config"].data_config.holdout.time_field == "timestamp"
    assert train()["auc"] > 0.65
