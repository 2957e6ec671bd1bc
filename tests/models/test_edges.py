"""Batches and settings at the edge of what a model can take."""

import csv
import math
from pathlib import Path

import pyarrow as pa
import pytest
from support import DATA

import shardrec
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError
from shardrec.serving.predictor import Predictor
from shardrec.training.evaluation import measure
from shardrec.training.feed import Feed
from shardrec.training.learner import Learner

# One for each head, and for each way of reading a sequence.
FAMILIES = ["backbone_bst", "backbone_din", "backbone_keras", "cmbf", "dropoutnet_mining"]
FAMILIES += ["dssm_weighted", "esmm", "metric_learning", "mind", "multi_tower_bst"]
FAMILIES += ["rocket_launching", "text_cnn", "uniter"]


@pytest.fixture
def learner_of(monkeypatch):
    def build(case, edits=None):
        monkeypatch.chdir(DATA / "models" / case)
        return Learner(Ledger(shardrec.load_config("pipeline.config", edits)).root)

    return build


def rows_of(learner):
    names = [field.input_name for field in learner.model.root.raw.data_config.input_fields]
    return list(csv.DictReader(Path("rows.csv").read_text().splitlines(), names))


def blank(learner, row):
    data = learner.model.root.raw.data_config
    kept = {*data.label_fields, data.sample_weight}
    return {name: cell if name in kept else "" for name, cell in row.items()}


def feed_of(learner, rows, folder):
    with (path := folder / "rows.csv").open("w", newline="") as file:
        csv.DictWriter(file, list(rows[0])).writerows(rows)
    return Feed(learner.model, str(path), threads=1)


def step(learner, feed):
    return learner.step(next(iter(feed)), report=True)


@pytest.mark.parametrize("case", FAMILIES)
def test_a_new_model_takes_one_row_and_rows_of_empty_cells(learner_of, tmp_path, case):
    learner = learner_of(case)
    rows = rows_of(learner)[:4]
    for some in [blank(learner, row) for row in rows], rows[:1], [blank(learner, rows[0])]:
        feed = feed_of(learner, some, tmp_path)
        values = step(learner, feed) | measure(learner.model, feed)
        assert all(map(math.isfinite, values.values())), values


@pytest.mark.parametrize("case", ["keras", "multi_head_attention", "text_encoder"])
def test_a_backbone_scores_a_table_of_no_rows(learner_of, case):
    learner = learner_of(f"backbone_{case}")
    predictor, rows = Predictor(learner.model, threads=1), pa.Table.from_pylist(rows_of(learner))
    assert predictor.predict(rows[:0]) == predictor.predict(rows)[:0]
    assert all(value.isfinite().all() for value in learner.model.variables.values())


@pytest.mark.parametrize("case", ["cmbf", "cmbf_patches"])
def test_a_missing_image_does_not_blow_up_cmbfs_first_gradient(learner_of, tmp_path, case):
    first, *others = rows_of(learner := learner_of(case))
    feed = feed_of(learner, [first | {"photo": ""}, *others], tmp_path)
    assert 0 < step(learner, feed)["gradient_norm"] < 100


def test_recurrent_layers_train_in_bf16_on_any_processor(learner_of):
    plain, forced = (
        learner_of("backbone_keras", {"train_config.precision": asked})
        for asked in ("fp32", "bf16_forced")
    )
    losses = [step(it, Feed(it.model, "rows.csv", 1))["total_loss"] for it in (plain, forced)]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


def test_an_id_that_a_formula_takes_out_of_range_is_named(learner_of, tmp_path):
    learner = learner_of("backbone_transformer")
    feed = feed_of(learner, [rows_of(learner)[0] | {"stats": "0|2"}], tmp_path)
    with pytest.raises(ConfigError, match=r'(?s)"encoder".*ids from 3 to 9.*table has 0 to 6'):
        step(learner, feed)


@pytest.mark.parametrize(
    ("case", "field", "value", "message"),
    [
        ("dcn", "dcn.cross_tower.cross_num", 2 * 10**9, "cross_num.*\n.*from 0 to 256"),
        ("dcn", "dcn.l2_regularization", -1, "l2_regularization\n.*at least 0"),
        ("dcn", "embedding_regularization", -1, "embedding_regularization\n.*at least 0"),
        ("deepfm", "deepfm.wide_output_dim", 0, "(?s)wide_output_dim.*from 1 to 65,536"),
        ("fm_multi_class", "num_class", 10**5, "num_class\n.*65,536 or fewer"),
        ("multi_class", "num_class", 2 * 10**9, "num_class\n.*from 1 to 16,777,216"),
    ],
)
def test_a_senseless_size_or_penalty_is_refused(learner_of, case, field, value, message):
    with pytest.raises(ConfigError, match=message):
        learner_of(case, {f"model_config.{field}": value})
