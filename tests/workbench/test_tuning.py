"""`shardrec tune`, with real workers. Each of those takes seconds to start, so searches are few."""

import json
import multiprocessing
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from optuna import create_study
from optuna.trial import TrialState
from sqlalchemy import event

import shardrec
from shardrec.cli import main
from shardrec.errors import DataError, RetryableError, ShardrecError
from shardrec.workbench.tuning.goal import Goal
from shardrec.workbench.tuning.search import Search
from shardrec.workbench.tuning.study import opened, read_study
from shardrec.workbench.tuning.terms import Terms
from shardrec.workbench.tuning.worker import Ended, Evaluated, Resources, Worker

CONFIG = """
train_input_path: "rows.csv" model_dir: "search"
data_config {
  batch_size: 50 num_epochs: 4 label_fields: "click" holdout { share: 0.3 }
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" }
  input_fields { input_name: "item" }
}
feature_config {
  # Both alike.
  features { input_names: "user" shared_names: "item" hash_bucket_size: 1000 embedding_dim: 4 }
}
model_config {
  model_class: "DeepFM"
  feature_groups { group_name: "wide" feature_names: ["user", "item"] wide_deep: WIDE }
  feature_groups { group_name: "deep" feature_names: ["user", "item"] }
  deepfm { dnn { hidden_units: [8, 4] use_bn: false } }
}
train_config {
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.1 } } }
  }
}
eval_config { metrics_set { auc {} } }
"""
RATE = "train_config.optimizer_config[0].adam_optimizer.learning_rate.constant_learning_rate"
UNITS = "model_config.deepfm.dnn.hidden_units"
PAIR = f"{UNITS}[0];{UNITS}[1]"
SPACE = {
    f"{RATE}.learning_rate": {"low": 1e-5, "high": 0.1, "log": True},
    PAIR: ["8;4", "4;2", "6;3", "0;2"],
    "feature_config.features[0].hash_bucket_size": [500, 1000],
}
TRIALS = 14
SEARCH = ["tune", "job.config", "--space", "space.json", "--threads", "1", "--trials", str(TRIALS)]


def run(*arguments, status=0):
    with redirect_stdout(StringIO()) as out, pytest.raises(SystemExit) as ended:
        main([*arguments, "--json"])
    assert ended.value.code == status, out.getvalue()
    return json.loads(out.getvalue())["error"] if status else json.loads(out.getvalue())


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("odd {name}?%41")):
        random = np.random.default_rng(0)
        users, items = random.integers(0, 30, (2, 700))
        clicks = users % 2 + items % 2 + random.normal(size=700) > 1
        np.savetxt("rows.csv", np.c_[clicks, users, items], "%d", ",")
        Path("job.config").write_text(CONFIG)
        Path("space.json").write_text(json.dumps(SPACE))
        return folder, run(*SEARCH)


@pytest.fixture
def result(searched, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(searched[0], tmp_path / "job"))
    return searched[1]


def outcomes(folder):
    trials = read_study(folder).trials
    return [(t.state, t.parameters, t.value, t.intermediate_values, t.failure) for t in trials]


def test_best_config_trains_to_the_best_trials_value(result):
    best = max(trial["value"] for trial in result["trials"] if trial["state"] == "complete")
    assert (result["metric"], result["best"]["value"]) == ("auc", best) and best > 0.65
    assert shardrec.train(result["best_config"], threads=1).metrics["auc"] == best
    assert "# Both alike." in Path("search/best.config").read_text()


def test_failed_and_pruned_trials_are_recorded_and_leave_no_files(result):
    trials = read_study("search").trials
    assert {trial.state for trial in trials} == {"complete", "pruned", "failed"}
    assert len(trials) == TRIALS
    last = max(read_study("search").best.intermediate_values)
    for trial in trials:
        assert (trial.state == "failed") == (trial.parameters[PAIR] == "0;2")
        assert (trial.state == "failed") == ("hidden_units" in (trial.failure or ""))
        assert trial.state != "pruned" or trial.step < last
    left = {path.name for path in Path("search").iterdir()}
    assert left == {".search.lock", "best.config", "study.db"}


def test_a_killed_search_resumes_to_the_same_trials(result):
    line = [sys.executable, "-m", "shardrec", *SEARCH, "--model_dir", "killed"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as search:
        assert any(line.startswith("Trial 5") for line in search.stderr)
        assert "another search" in run(*SEARCH, "--model_dir", "killed", status=3)
        while not any(Path("killed/.trials").iterdir()):
            time.sleep(0.005)
        search.kill()
        search.stderr.read()  # This ends only once the worker has gone too.
    assert len(outcomes("killed")) < TRIALS
    run(*SEARCH, "--model_dir", "killed")
    assert outcomes("killed") == outcomes("search")


def test_a_finished_search_only_writes_its_configs(result):
    assert run(*SEARCH, "--refit") == result
    refit = shardrec.train("search/refit.config", threads=1)
    assert (refit.steps, refit.metrics) == (result["best"]["step"], {})
    assert not shardrec.load_config("search/refit.config").data_config.HasField("holdout")


@pytest.mark.parametrize(
    ("flags", "what"),
    [
        (["--space", '{"data_config.batch_size": [10]}'], "space"),
        (["--data_config.num_epochs=5"], "config"),
        (["--metric", "loss"], "metric and direction"),
        (["--seed", "1"], "seed"),
    ],
)
def test_changed_terms_are_refused(result, flags, what):
    assert f"another {what}," in run(*SEARCH, *flags, status=2)


def test_changed_data_is_refused(result):
    Path("rows.csv").write_text("1,2,3\n" * 50)
    assert "another data," in run(*SEARCH, status=2)


def test_a_bad_path_is_refused_before_anything_is_written(result):
    flags = ["--model_dir", "new", "--space", '{"data_config.size": [1]}']
    assert 'no field "size"' in run(*SEARCH, *flags, status=2)
    assert "no file matches" in run(*SEARCH, *flags[:2], "--train_input_path", "x", status=2)
    assert not Path("new").exists()


def test_parallel_trials_of_a_derived_space_outlive_a_crash(result, monkeypatch):
    receive, crashed = Worker.receive, []

    def crashing_once(worker):
        if isinstance(message := receive(worker), Evaluated) and not crashed:
            crashed.append(len(multiprocessing.active_children()))
            worker._process.kill()
        return message

    monkeypatch.setattr(Worker, "receive", crashing_once)
    flags = ["--trials", "4", "--jobs", "2", "--threads", "1", "--overwrite"]
    found = run("tune", "job.config", *flags, "--data_config.num_epochs=20")
    (failure,) = filter(None, (trial["failure"] for trial in found["trials"]))
    assert crashed == [2] and "SIGKILL" in failure and len(found["trials"]) == 4
    assert found["trials"][0]["parameters"] == {}
    best, trained = found["best"], shardrec.train(found["best_config"], threads=1)
    assert best["value"] == max(best["intermediate_values"].values())
    assert (trained.steps, trained.metrics["auc"]) == (best["step"], best["value"])


def test_the_sampler_learns_to_shun_a_value_that_fails(result):
    config, failures = shardrec.load_config("job.config", expand=False), 0
    terms = Terms.of(config, "space.json", Goal("auc", "maximize"))
    with opened(Path("search")) as storage:
        for trial in Search(terms, storage, Path("search"), False)._trials(TRIALS + 24):
            rate, pair, _ = (dimension.draw(trial) for dimension in terms.space)
            failures += pair == "0;2"
            outcome = (None, TrialState.FAIL) if pair == "0;2" else (0.7 + rate, None)
            trial.study.tell(trial, *outcome)
    assert failures < 10  # Left to itself, TPE spends most of the 24 there.


def search_further(monkeypatch, *messages):
    """One more trial, whose worker says these things. Gives what the worker is told."""
    script, told = iter(messages), []

    class Scripted:
        is_alive = True

        def __init__(self, resources):
            self.connection, self.send = self, told.append

        def receive(self):
            return next(script)

        def close(self):
            pass

    monkeypatch.setattr("shardrec.workbench.tuning.search.Worker", Scripted)
    config = shardrec.load_config("job.config", expand=False)
    terms = Terms.of(config, "space.json", Goal("auc", "maximize"))
    with opened(Path("search")) as storage:
        Search(terms, storage, Path("search"), False).run(TRIALS + 1, Resources(), True)
    return told[1:]


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("shardrec.workbench.tuning.search.wait", lambda ready, timeout: ready)


def test_a_trial_cut_off_as_it_was_pruned_is_pruned_there_again(result, monkeypatch, no_waiting):
    poor = [Evaluated(stage, stage / 10 + 0.01, {"auc": 0.1}) for stage in (3, 4)]
    with pytest.raises(RetryableError):
        search_further(monkeypatch, *poor, Ended("The disk is full.", worth_retrying=True))
    assert search_further(monkeypatch, *poor, Ended()) == [True, False]
    assert read_study("search").trials[-1].state == "pruned"


def test_a_trial_that_lacks_the_metric_fails_alone(result, monkeypatch, no_waiting):
    assert search_further(monkeypatch, Evaluated(1, 0.1, {"loss": 1}), Ended()) == [False]
    assert 'gives no "auc"' in read_study("search").trials[-1].failure


def test_a_signal_that_also_ends_the_worker_fails_no_trial(result, monkeypatch):
    def signalled(ready, timeout):
        signal.raise_signal(signal.SIGTERM)
        return ready

    monkeypatch.setattr("shardrec.workbench.tuning.search.wait", signalled)
    with pytest.raises(ShardrecError, match="run the same command"):
        search_further(monkeypatch, Ended("Its process was killed by SIGTERM."))
    assert read_study("search").trials[-1].state == "running"


def test_a_full_database_is_worth_retrying(tmp_path):
    def forbid_growth(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    with pytest.raises(RetryableError, match="full"), opened(tmp_path) as storage:
        event.listen(storage.engine, "checkout", forbid_growth)
        create_study(storage=storage).set_user_attr("large", "x" * 1_000_000)


def test_a_study_of_another_optuna_is_refused_with_the_way_out(result):
    with closing(sqlite3.connect("search/study.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'v2.4.0.a'")
    with pytest.raises(DataError, match="optuna storage upgrade --storage sqlite:///"):
        read_study("search")
