"""Many ranks against one process that is given the same global batches."""

import json
import logging
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from cluster import crew as jobs
from cluster.crew import alone
from cluster.plain import ADAGRAD, GLOBAL, PLAIN, assert_same_weights, weights
from services import clicks
from services.servers import mock_kafka
from support import ROOT

import shardrec
from shardrec.artifacts.model_dir import ModelDir, find_checkpoint, step_of
from shardrec.errors import DataError, InputError
from shardrec.training.interrupts import InterruptedRunError

METRICS = [
    "auc {}",
    'gauc { uid_field: "user" }',
    'session_auc { session_id_field: "day" }',
    "max_f1 {}",
    "precision {}",
    "recall {}",
    "accuracy {}",
    "mean_squared_error {}",
]
MEASURED = {"eval_input_path": "rows.tsv"}
MEASURED |= {"eval_config": " ".join(f"metrics_set {{ {one} }}" for one in METRICS)}
TOWER = 'label_name: "click" dnn { hidden_units: 4 use_bn: false }'
ESMM = f'ctr_tower {{ tower_name: "ctr" {TOWER} }} cvr_tower {{ tower_name: "cvr" {TOWER} }}'


def train(crew, model_dir, edits=None, job=jobs.train, **options):
    edits = PLAIN | {"data_config.batch_size": GLOBAL // crew.size} | (edits or {})
    return crew(job, model_dir, edits, **options)


@pytest.mark.parametrize(
    "edits",
    [
        {},
        {"data_config.num_epochs": 2, "data_config.shuffle": False},
        {"data_config.sample_weight": "item"},  # Some are 0, and so do not count as rows.
        ADAGRAD,
        {"model_config.ev_params": "filter_freq: 3 steps_to_live: 4"},
        {"train_config.freeze_gradient": ["kernel", "bias"]},
        {"model_config.model_class": "ESMM", "model_config.esmm": ESMM},  # Its losses are sums.
    ],
    ids=["adam", "in order", "weighted", "adagrad", "growing", "tables alone", "esmm"],
)
def test_ranks_give_the_weights_of_one_process(crew, edits):
    one, many = train(alone, "one", edits), train(crew, "many", edits)
    assert (many.steps, many.samples) == (one.steps, one.samples)
    assert many.samples == 291 * edits.get("data_config.num_epochs", 1)
    assert_same_weights("one", "many")


def test_each_rank_writes_a_share_and_the_leader_reports_the_whole_loss(crew, caplog):
    with caplog.at_level(logging.INFO, "shardrec"):
        for team, name in ((alone, "one"), (crew, "many")):
            train(team, name, {"train_config.log_step_count_steps": 1})
    losses = [text.split("loss ")[1].split()[0] for text in caplog.messages if "loss " in text]
    assert len(losses) == 26
    np.testing.assert_allclose(*np.array(losses, float).reshape(2, -1), atol=1.1e-4)
    assert len(list(Path("many").glob("events.out*"))) == 1
    parts = [find_checkpoint("many").table_parts({rank}) for rank in range(crew.size)]
    held = [{(name, id) for name, part in own for id in part.ids.tolist()} for own in parts]
    assert all(held) and sum(map(len, held)) == len(set().union(*held))


def test_a_run_moves_between_numbers_of_ranks_and_stops_on_one_ranks_signal(crew):
    train(alone, "unbroken")
    train(alone, "moved", {"train_config.num_steps": 2})
    train(crew, "moved", {"train_config.num_steps": 5}, continue_train=True)
    train(crew, "moved", {"train_config.num_steps": 9}, continue_train=True)
    assert train(alone, "moved", continue_train=True).samples == 291 - 9 * GLOBAL
    assert_same_weights("unbroken", "moved")

    with pytest.raises(InterruptedRunError, match="saved at step 4") as raised:
        train(crew, "stopped", job=jobs.train_until_signal, step=4)
    assert raised.value.exit_status == 143
    train(crew, "stopped", {"train_config.replicated_rows": 1000}, continue_train=True)
    assert_same_weights("unbroken", "stopped")


def test_fine_tuning_and_fitting_on_eval_match(crew):
    train(alone, "base")
    edits = {"train_config.fine_tune_checkpoint": "base", "eval_input_path": "rows.tsv"}
    for team, name in ((alone, "one"), (crew, "many")):
        train(team, name, edits | {"train_config.num_steps": 3}, fit_on_eval=True)
    assert_same_weights("one", "many")


@pytest.mark.parametrize("examples", [0, 100])
def test_metrics_are_exact_over_all_ranks(crew, examples):
    edits = {"eval_config.num_examples": examples, "eval_config.eval_online": True}
    trained = train(crew, "many", MEASURED | edits)
    expected = alone(jobs.evaluate, "many", "rows.tsv")
    assert {"auc_exact", "gauc", "session_auc", "loss"} < expected.keys()
    assert crew(jobs.evaluate, "many", "rows.tsv") == pytest.approx(expected, rel=1e-6)
    assert trained.metrics | {"global_step": 13} == pytest.approx(expected, rel=1e-6)
    train(alone, "one", MEASURED | edits)
    one, many = (
        json.loads(Path(n, "online_eval_result.txt-13").read_text()) for n in ("one", "many")
    )
    assert many == pytest.approx(one, abs=1e-4)


def test_predict_keeps_the_order_of_rows(crew):
    train(alone, "model", {"export_config.exporter_type": "final"})
    alone(jobs.predict, "model", "rows.tsv", "one.parquet")
    for model in ("model", "model/export/final"):
        assert crew(jobs.predict, model, "rows.tsv", "many.parquet") == 291
        assert pq.read_table("many.parquet") == pq.read_table("one.parquet")


def test_exports_and_updates_hold_the_rows_of_all_ranks(crew):
    edits = MEASURED | {
        "model_config.dcn.final_dnn.use_bn": True,
        "export_config.exporter_type": "best",
        "train_config.save_checkpoints_steps": 4,
        "train_config.incr_save_config.sparse_save_steps": 3,
    }
    train(crew, "run", edits)
    assert clicks.scores("run/export/best") == pytest.approx(clicks.scores("run/best"), abs=1e-6)
    shardrec.export(ModelDir("run").checkpoints()[0], "early")
    follower = shardrec.Follower("early", threads=1)
    assert follower.poll() and follower.predictor.step == 13
    followed = follower.predictor.predict(clicks.ROWS)["logits"].to_pylist()
    assert followed == pytest.approx(clicks.scores("run"), abs=1e-5)
    assert followed != pytest.approx(clicks.scores("early"), abs=1e-2)


def test_batch_norm_keeps_the_mean_of_all_the_rows(crew):
    """The first layer's mean is linear in the rows, so one step can be compared."""
    edits = {"model_config.dcn.deep_tower.dnn.use_bn": True, "train_config.num_steps": 1}
    train(alone, "one", edits), train(crew, "many", edits)
    one, many = weights("one"), weights("many")
    means = [name for name in one if name.endswith("moving_mean")]
    assert means
    for name in means:
        assert np.abs(one[name]).max() > 1e-4
        np.testing.assert_allclose(many[name], one[name], atol=1e-7)


@pytest.mark.parametrize("name", ["sasrec", "two_tower"])
def test_retrieval_models_learn(crew, name):
    events = [(user, step) for user in range(61) for step in range(6 + user % 4)]
    lines = [f"{user},{100 + (7 * user + step) % 40},4.0,{step}\n" for user, step in events]
    Path("ratings.csv").write_text("userId,movieId,rating,timestamp\n" + "".join(lines))
    edits = {"train_input_path": "ratings.csv", "model_dir": "model", "retrieval.k[0]": 1}
    edits |= {"data_config.batch_size": 30 // crew.size, "train_config.replicated_rows": 0}
    edits |= {"data_config.num_epochs": 30}
    if name == "two_tower":
        edits |= {"data_config.num_epochs": 8, "data_config.history.max_len": 1}
    path = str(ROOT / "examples" / "retrieval" / f"{name}.config")
    assert crew(jobs.train_file, path, edits).metrics["recall@1"] > 0.9
    assert shardrec.load("model", threads=1).recommend(0, k=1).items == [105]


def steps_of(by_rank):
    return [[cell for batch in step for cell in batch] for step in zip(*by_rank, strict=True)]


@pytest.mark.parametrize(
    "order", [{}, {"shuffle": True}, {"shuffle": True, "shuffle_rows": 20}], ids=str
)
def test_ranks_divide_the_batches_of_one_process(crew, order, rows, caplog):
    lines = clicks.text(rows).splitlines(keepends=True)
    lines[100] = lines[250] = "not a row\n"
    Path("rows.tsv").write_text("".join(lines), encoding="utf-8")
    edits = {"train_input_path": "rows.tsv", "data_config.ignore_error": True}
    edits |= {"data_config.max_skipped_share": 0.1}
    expected, end = alone(jobs.read, edits, batch_size=6, epochs=2, **order)
    options = {"batch_size": 6 // crew.size, "epochs": 2, **order}
    alone_said = caplog.messages[:]
    assert crew(jobs.read, edits, **options)[1] == end
    assert caplog.messages == alone_said * 2 and "line 251" in alone_said[-1]
    begun, position = crew(jobs.read, edits, most=3, **options)
    rest, _ = crew(jobs.read, edits, start=position, **options)
    assert steps_of(begun) + steps_of(rest) == steps_of(expected)


def test_ranks_divide_a_topics_partitions(crew, rows):
    kafka = pytest.importorskip("confluent_kafka")
    with mock_kafka() as (address, _):
        producer, began = kafka.Producer({"bootstrap.servers": address}), int(time.time()) * 1000
        producer.list_topics("rows", 60)

        def send(numbers):
            for n in numbers:  # One partition has most of the rows, and one has none.
                at = {"partition": (0, 0, 0, 1, 3)[n % 5], "timestamp": began + n}
                producer.produce("rows", clicks.line(rows[n]), **at)
            assert producer.flush(60) == 0

        edits = {"kafka_train_input.server": address, "kafka_train_input.topic": "rows"}
        edits |= {"data_config.input_type": "KafkaInput"}
        send(range(100))
        early, position = crew(jobs.read, edits, batch_size=8)
        send(range(100, 291))
        late, _ = crew(jobs.read, edits, batch_size=8, start=position)
        cells = [cell for step in steps_of(early) + steps_of(late) for cell in step]
        assert cells == [row["vector"] for row in rows]

        edits |= {"train_config.num_steps": 12, "data_config.batch_size": GLOBAL // crew.size}
        result = crew(jobs.train, "model", edits | {"train_config.save_checkpoints_secs": 1})
    offsets = find_checkpoint("model").training().notes["position"]["offsets"]
    assert result.samples == sum(offsets.values()) == 12 * GLOBAL


def test_what_the_ranks_cannot_do_together_is_refused(crew, rows):
    Path("fewer.tsv").write_text(clicks.text(rows[1:]), encoding="utf-8")
    for own, error, message in [
        ({"model_dir": "elsewhere"}, InputError, "does not see the model_dir of rank 0"),
        ({"train_config.num_steps": 3}, InputError, f"Rank {crew.size - 1} has another config"),
        ({"train_input_path": "fewer.tsv"}, DataError, "the ranks found different files"),
    ]:
        with pytest.raises(error, match=message):
            train(crew, "model", job=jobs.train_apart, own_edits=own)
    assert list(map(step_of, ModelDir("model").checkpoints())) == []
    with pytest.raises(InputError, match="WALS"):
        crew(jobs.train_file, str(ROOT / "examples/retrieval/wals.config"), {"model_dir": "w"})


def test_steps_go_on_while_one_rank_is_slow_to_seal_a_checkpoint(crew):
    train(
        crew,
        "run",
        {"train_config.save_checkpoints_steps": 5},
        jobs.train_with_a_slow_disk,
        until=8,
    )
    train(crew, "short", {"train_config.num_steps": 5})
    assert [step_of(path) for path in ModelDir("run").checkpoints()] == [5, 10, 13]
    np.testing.assert_equal(weights("run/checkpoints/step-000000005"), weights("short"))


def test_all_ranks_give_up_bf16_if_it_is_slower_in_sum(crew):
    train(crew, "timed", job=jobs.train_choosing_precision)
    train(crew, "plain")
    assert find_checkpoint("timed").training().notes["precision"] == "fp32"
    assert_same_weights("timed", "plain")
