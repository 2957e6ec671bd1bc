"""What is done with the stored examples, in a copy of their folder, to record or to compare.

Each function gives plain values. They are recorded one after another in one folder, so those that
change files come after those that read them.
"""

import io
import json
from contextlib import closing, redirect_stdout
from pathlib import Path

import pytest
from support import DATA

import shardrec
from shardrec import records
from shardrec.cli import main
from shardrec.errors import DataError, InputError

EXAMPLES = DATA / "stored"
SPACE = json.dumps(
    {
        "data_config.batch_size": [10, 20],
        "model_config.embedding_regularization": {"low": 0, "high": 0.1},
    }
)
ROWS = [
    {"user": "u1", "item": 13, "tags": "a"},
    {"user": "u2", "item": 3, "tags": "b|c"},
    {"user": "never seen", "item": 30, "tags": ""},
]

outcomes = {}


def outcome(function):
    outcomes[function.__name__] = function
    return function


def command(*arguments):
    with redirect_stdout(io.StringIO()) as printed, pytest.raises(SystemExit) as ended:
        main([*arguments, "--json"])
    answer = json.loads(printed.getvalue())
    if "error" in answer:
        raise InputError(answer["error"])
    assert ended.value.code == 0
    return answer


def scores(model):
    return {"step": model.step, "logits": model.predict(ROWS)["logits"].to_pylist()}


def lists(model):
    found = model.recommend("u1", 3), model.recommend(recent=[1, 2], k=3), model.similar_items(2, 3)
    return [{"items": it.items, "scores": it.scores} for it in found]


def first_version():
    return min(Path("versions").glob("[0-9]*"))


@outcome
def checkpoint():
    return scores(shardrec.load("ranker", threads=1))


@outcome
def statistics():
    report = shardrec.check("ranker.config", against="ranker", threads=1)
    assert report.ok
    return {f"{it.measure} {it.name}": it.before for it in report.changes}


@outcome
def update():
    with closing(shardrec.Follower(first_version(), "ranker/incr_save", threads=1)) as follower:
        is_new = follower.poll()
        if follower.problem:
            raise DataError(follower.problem)
        assert is_new
        return scores(follower.predictor)


@outcome
def versions():
    live = scores(shardrec.load("versions", threads=1))
    shardrec.rollback("versions")
    return {"live": live, "before": scores(shardrec.load("versions", threads=1))}


@outcome
def bundle():
    model = shardrec.load("bundle", threads=1)
    found = model.recommend("u1", 2, allow=[2, 30], include_seen=True)
    return {
        "indexed": dict(zip(map(str, found.items), found.scores, strict=True)),
        "similar": model.similar_items(2, 3).scores,
        "for a user": model.recommend("u1", 3).items,
    }


@outcome
def wals():
    return lists(shardrec.load("wals", threads=1))


@outcome
def resumed_wals():
    config = shardrec.load_config("wals.config", {"data_config.num_epochs": 3})
    result = shardrec.train(config, continue_train=True, threads=1, progress=False)
    return {"samples": result.samples, "lists": wals()}


@outcome
def resumed_checkpoint():
    """From the middle of one epoch into the next, by the stored position and optimizer's state."""
    config = shardrec.load_config("ranker.config", {"train_config.num_steps": 12})
    options = {"continue_train": True, "threads": 1, "progress": False}
    result = shardrec.train(config, hpo_metric_save_path="metrics.jsonl", **options)
    evaluations = map(json.loads, Path("metrics.jsonl").read_text().splitlines())
    curve = {str(it["global_step"]): it["auc_exact"] for it in evaluations}
    return checkpoint() | {"samples": result.samples, "curve": curve}


@outcome
def resumed_study():
    """A later Optuna may propose another third trial, so only its end is recorded."""
    found = command("tune", "ranker.config", "--model_dir=study", "--trials=3", "--space", SPACE)
    *earlier, new = found["trials"]
    return {"earlier": earlier, "new": [new["number"], new["state"]]}


@outcome
def record_set():
    rows = command("records", "cat", "records/rows.mindrecord")["rows"]
    report = records.verify("records/rows.mindrecord")
    assert report["ok"] and report["checksums"], report
    return rows


@outcome
def rule_tables():
    return command("autotune", "--show", "--output", "rule_tables.json")["machines"]
