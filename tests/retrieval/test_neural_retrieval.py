"""SASRec and two towers with a `retrieval` block, from one file of events to recommendations."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from support import DATA, ROOT, SHARED, needs_shared

import shardrec
from shardrec.artifacts.model_dir import find_checkpoint, load_model
from shardrec.errors import DataError, InputError
from shardrec.heads.next_item import SampledSoftmax
from shardrec.retrieval.histories import packed
from shardrec.training.evaluation import evaluate
from shardrec.workbench.checking.check import check

EXAMPLES = ["sasrec", "two_tower"]
USERS, ITEMS = 60, 40
SMALL = {"data_config.batch_size": 32, "data_config.num_epochs": 2, "retrieval.k[0]": 1}


def write_events(last=0):
    """Each user walks up a ring of items, from a place of its own. Rows are in no order."""
    rows = [
        f"{user},{100 + (7 * user + step + last * (step == 5 + user % 4)) % ITEMS},4.0,{step}\n"
        for user in range(USERS)
        for step in range(6 + user % 4)
    ]
    order = np.random.default_rng(0).permutation(len(rows))
    Path("ratings.csv").write_text(
        "userId,movieId,rating,timestamp\n" + "".join(np.array(rows)[order])
    )


@pytest.fixture(autouse=True)
def events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_events()


def example(name, edits=None, model_dir="model"):
    paths = {"train_input_path": "ratings.csv", "model_dir": model_dir}
    path = ROOT / "examples" / "retrieval" / f"{name}.config"
    return shardrec.load_config(path, SMALL | paths | (edits or {}))


def stored(folder, pattern="*.safetensors"):
    return {file.name: file.read_bytes() for file in find_checkpoint(folder).path.glob(pattern)}


@pytest.mark.parametrize("name", EXAMPLES)
def test_it_learns_the_next_item_and_recommends_it(name):
    edits = {"data_config.num_epochs": 40}
    if name == "two_tower":
        edits = {"data_config.num_epochs": 10, "data_config.history.max_len": 1}
    metrics = shardrec.train(example(name, edits), threads=1).metrics
    assert metrics["recall@1"] > 0.9 and metrics["popular/recall@1"] < 0.2
    assert evaluate("model", threads=1).items() >= metrics.items()
    model = shardrec.load("model", threads=1)
    known, given = model.recommend(0, k=3), model.recommend(recent=range(100, 105), k=3)
    assert (known.items[0], known.basis, given.basis) == (105, "user", "recent")
    assert given.items == known.items and given.scores == pytest.approx(known.scores, abs=1e-4)
    assert model.recommend(0, k=1, recent=[105, 106]).items == [107]


@pytest.mark.parametrize("name", EXAMPLES)
def test_held_out_rows_have_no_bearing_on_the_weights(name):
    shardrec.train(example(name), threads=1)
    write_events(last=11)
    shardrec.train(example(name, model_dir="other"), threads=1)
    assert stored("model", "[dt]*tensors") == stored("other", "[dt]*tensors") != {}


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("step", [1, 2, 13])
def test_a_resumed_run_ends_as_an_unbroken_one(name, step):
    edits = {"data_config.num_epochs": 0, "train_config.num_steps": 15}
    edits |= {"model_config.sasrec.num_sample": 16} if name == "sasrec" else {}
    whole = shardrec.train(example(name, edits, "whole"), threads=1)
    shardrec.train(example(name, edits | {"train_config.num_steps": step}), threads=1)
    resumed = shardrec.train(example(name, edits), threads=1, continue_train=True)
    assert stored("model") == stored("whole") and resumed.metrics == whole.metrics


def test_users_are_encoded_and_judged_alike_in_small_parts(monkeypatch):
    whole = shardrec.train(example("two_tower", model_dir="whole"), threads=1).metrics
    monkeypatch.setattr("shardrec.retrieval.encoders._ROWS_AT_ONCE", 7)
    monkeypatch.setattr("shardrec.retrieval.metrics._ENTRIES_AT_ONCE", 11)
    assert shardrec.train(example("two_tower"), threads=1).metrics == pytest.approx(whole)
    found, expected = (
        shardrec.load(name)._recommender.catalogue.user_vectors.vectors
        for name in ("model", "whole")
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_sasrecs_graph_gives_the_vectors_of_its_catalogue(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    pytest.importorskip("onnxscript")
    runtime = pytest.importorskip("onnxruntime")
    small_table = {"feature_config.features[0].hash_bucket_size": 1000}
    shardrec.train(example("sasrec", small_table), threads=1)
    shardrec.export("model", "out", format="onnx", threads=1)
    exported = shardrec.load("out", threads=1)
    catalogue = exported._recommender.catalogue
    session = runtime.InferenceSession("out/model.onnx", providers=["CPUExecutionProvider"])
    inputs = exported.onnx_inputs({"movieId": catalogue.items.ids.to_pylist()})
    (found,) = session.run(["item_tower_emb"], inputs)
    np.testing.assert_allclose(found, catalogue.item_vectors, atol=1e-6)


def test_a_run_is_not_resumed_on_other_rows():
    shardrec.train(example("sasrec"), threads=1)
    write_events(last=11)
    with pytest.raises(DataError, match="not the rows that the run was reading"):
        shardrec.train(example("sasrec"), threads=1, continue_train=True)


@pytest.mark.parametrize("name", EXAMPLES)
def test_training_options_hold(name):
    edits = {
        "train_config.precision": "bf16_forced",
        "train_config.save_checkpoints_steps": 2,
        "train_config.optimizer_config[0].use_moving_average": True,
        "export_config.exporter_type": "best",
        "export_config.best_exporter_metric": "ndcg@1",
        "eval_config.eval_online": True,
    }
    result = shardrec.train(example(name, edits), threads=1)
    assert evaluate("model/best", threads=1)["ndcg@1"] >= result.metrics["ndcg@1"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_check_reads_the_rows_and_a_dry_run_needs_none(name):
    assert check(example(name), threads=1).rows == {"train": 390, "eval": USERS}
    Path("ratings.csv").unlink()
    report = check(example(name), dry_run=True, threads=1)
    assert (report.findings, report.faults, report.dry_run.steps) == ([], [], 3)


@pytest.mark.parametrize("name", EXAMPLES)
def test_item_features_come_from_the_items_file(name):
    """Items 140 and 141 have no rows, and 100 is withdrawn."""
    Path("items.csv").write_text(
        "movieId,odd\n" + "".join(f"{n},{n % 2}\n" for n in range(101, 142))
    )
    config = example(name)
    config.data_config.side_tables.add(input_path="items.csv", key="movieId", fields=["odd"])
    config.data_config.input_fields.add(input_name="odd", input_type="INT32")
    config.feature_config.features.add(input_names=["odd"], num_buckets=2, embedding_dim=2)
    config.model_config.feature_groups[-1].feature_names.append("odd")
    shardrec.train(config, threads=1)
    model = shardrec.load("model", threads=1)
    assert sorted(model.recommend(1, k=99, include_seen=True).items) == list(range(101, 142))
    rows = [{"movieId": n, "recent": "101"} for n in range(101, 142)]
    np.testing.assert_allclose(
        model._recommender.catalogue.item_vectors[1:],
        model.predict(rows)["item_tower_emb"].to_pylist(),
        atol=1e-6,
    )


def test_mind_takes_its_history_from_the_events():
    edits = {
        "data_config.num_epochs": 25,
        "data_config.history.max_len": 2,
        "feature_config.features[1].feature_type": "SequenceFeature",
        "model_config.model_class": "MIND",
        "model_config.feature_groups[0].group_name": "hist",
        "model_config.mind": """
            user_dnn { hidden_units: 2 } item_dnn { hidden_units: 32 }
            concat_dnn { hidden_units: 32 } simi_func: INNER_PRODUCT
            capsule_config { max_k: 2 max_seq_len: 2 high_dim: 32 const_caps_num: true }
        """,
    }
    config = example("two_tower", edits)
    config.feature_config.features.add(input_names=["userId"], num_buckets=1, embedding_dim=2)
    config.model_config.feature_groups.add(group_name="user", feature_names=["userId"])
    assert shardrec.train(config, threads=1).metrics["recall@1"] > 0.5
    model = shardrec.load("model", threads=1)
    assert model._recommender.catalogue.user_vectors.vectors.shape == (USERS, 2, 32)
    assert 122 in model.recommend(recent=[118, 119, 120, 121], k=3).items


def test_a_step_sees_only_the_earlier_steps_of_its_own_sequence():
    shardrec.train(example("sasrec", {"model_config.sasrec.num_layers": 2}), threads=1)
    network = load_model(find_checkpoint("model")).network
    items, lengths = torch.randn(13, 64, generator=torch.manual_seed(0)), np.array([2, 6, 1, 4])
    together = network.encode(items, packed(np.arange(13), lengths))
    alone = [
        network.encode(run[:n], packed(np.arange(n), np.array([n])))[-1]
        for run in items.split(lengths.tolist())
        for n in range(1, len(run) + 1)
    ]
    torch.testing.assert_close(together, torch.stack(alone))


def test_the_sampled_softmax_is_that_of_a_plain_reference():
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((5, 3), (5,), (7, 3))]
    steps, own, negatives = inputs
    log_expected, barred = torch.randn(7), torch.rand(5, 7) < 0.3
    barred[0] = True
    logits = (steps @ negatives.T - log_expected).masked_fill(barred, -torch.inf)
    expected = -torch.cat([own[:, None], logits], 1).log_softmax(1)[:, 0].mean()
    found = SampledSoftmax.apply(*inputs, log_expected, barred)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(3 * x, inputs) for x in (found, expected)))


def recorded(name, **block):
    """A recorded case's config, and those of its rows that have both ids."""
    folder = DATA / "models" / name
    edits = {"train_input_path": "rows.csv", "eval_input_path": "", "model_dir": "model"}
    edits |= {f"retrieval.{field}": value for field, value in block.items()}
    config = shardrec.load_config(folder / "pipeline.config", edits | {"train_config.num_steps": 3})
    names = [field.input_name for field in config.data_config.input_fields]
    rows = csv.DictReader((folder / "rows.csv").read_text().splitlines(), names)
    rows = [row for row in rows if "" not in (row.get("user_id"), row.get("item_id"))]
    with Path("rows.csv").open("w", newline="") as file:
        csv.DictWriter(file, names).writerows(rows)
    return config, rows


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("dssm_in_batch", "_id"),
        ("mind", "_id"),
        ("dat", ""),
        ("dropoutnet", ""),
        ("backbone_match", ""),
    ],
)
def test_a_block_added_to_a_finished_run_gives_a_catalogue(name, ending):
    shardrec.train(recorded(name)[0], threads=1)
    config, rows = recorded(name, user_field=f"user{ending}", item_field=f"item{ending}")
    assert shardrec.train(config, threads=1, continue_train=True).samples == 0
    model = shardrec.load("model", threads=1)
    items, user = {row[f"item{ending}"]: row for row in rows}, rows[-1]
    features = {name: user[name] for name in model._recommender.encoder.user_columns}
    outputs = model.predict([row | features for row in items.values()])

    def vectors(name):
        cells = outputs[name].to_pylist()
        return np.array([[part.split(",") for part in cell.split("|")] for cell in cells], float)

    interests = vectors("user_emb")[0]
    scores = (vectors("item_emb")[:, 0] @ interests[interests.any(1)].T).max(1)
    for asked in ({"user": user[f"user{ending}"]}, {"features": features}):
        found = model.recommend(k=999, include_seen=True, **asked)
        by_item = dict(zip(map(str, found.items), found.scores, strict=True))
        assert by_item == pytest.approx(dict(zip(items, scores, strict=True)), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "edits", "message"),
    [
        ("sasrec", {"model_config.sasrec.num_heads": 5}, "cannot be cut into 5 heads"),
        ("sasrec", {"data_config.sample_weight": "timestamp"}, "makes its own batches"),
        ("two_tower", {"data_config.history.input_name": "timestamp"}, "No feature of the user"),
        ("two_tower", {"feature_config.features[1].feature_type": "IdFeature"}, "as a TagFeature"),
    ],
)
def test_a_config_that_cannot_work_says_why(name, edits, message):
    with pytest.raises(InputError, match=message):
        shardrec.train(example(name, edits), threads=1)


def test_a_run_that_stores_no_catalogue_gives_the_block_to_add(caplog):
    with caplog.at_level("INFO", "shardrec"):
        shardrec.train(recorded("mind")[0], threads=1)
    assert 'add retrieval { user_field: "user_id" item_field:' in caplog.text
    assert not shardrec.load("model", threads=1).can_recommend


def test_a_model_with_no_towers_refuses_the_block():
    with pytest.raises(InputError, match="no separate vectors for users and items"):
        shardrec.train(recorded("multi_tower_recall", user_field="user", item_field="item")[0])


@needs_shared
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_beats_the_popular_movies_by_half_in_two_epochs(name):
    ratings = str(SHARED / "data" / "ml-latest-small" / "ratings.csv")
    edits = {"train_input_path": ratings, "model_dir": "model", "data_config.num_epochs": 2}
    config = shardrec.load_config(ROOT / "examples" / "retrieval" / f"{name}.config", edits)
    metrics = shardrec.train(config, threads=1).metrics
    assert metrics["popular/recall@10"] == pytest.approx(29 / 671)
    assert metrics["recall@10"] > 1.5 * metrics["popular/recall@10"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_memory_is_planned_for_the_items_and_not_the_buckets(name, caplog):
    assert list(check(example(name), threads=1).memory.rows.values()) == [ITEMS]
    with pytest.raises(InputError, match=r"absent\.csv"):
        shardrec.train(example(name, {"train_input_path": "absent.csv"}), threads=1)
    assert "not fit" not in caplog.text
