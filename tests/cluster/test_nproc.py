"""`--nproc`, as a user gives it. The test's own process is rank 0."""

import json
import os
import signal
from pathlib import Path

import pytest
from cluster.plain import assert_same_weights, write_config
from services import clicks

from shardrec.cli import main
from shardrec.training.learner import Learner

LOOPBACK = "0100007F"


@pytest.fixture
def run(capfd):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main([*arguments, "--threads=1"])
        return exit.value.code, *capfd.readouterr()

    return run


def before_step(monkeypatch, step, act):
    real = Learner.step

    def patched(learner, *arguments, **options):
        if learner.steps == step:
            act()
        return real(learner, *arguments, **options)

    monkeypatch.setattr(Learner, "step", patched)


def ranks_started():
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return [int(pid) for pid in children if b"--nproc" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def listening(pid):
    """The addresses of a process's listening sockets."""
    own = {file.resolve().name for file in Path(f"/proc/{pid}/fd").iterdir()}
    tables = (Path(f"/proc/{pid}/net/{kind}") for kind in ("tcp", "tcp6"))
    rows = [line.split() for table in tables if table.exists() for line in table.open()]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="looks at processes through /proc")
def test_a_killed_rank_ends_the_run_and_fewer_ranks_finish_it(run, monkeypatch):
    write_config(1)
    assert run("train", "model.config", "--model_dir=one")[0] == 0
    write_config(3, {"train_config.save_checkpoints_steps": 4, "eval_input_path": "rows.tsv"})
    addresses = []

    def kill_a_rank():
        addresses.extend(map(listening, ranks_started()))
        os.kill(ranks_started()[-1], signal.SIGKILL)

    with monkeypatch.context() as patch:
        before_step(patch, 6, kill_a_rank)
        status, _, log = run("train", "model.config", "--nproc=3")
    assert (status, log.count("error: "), ranks_started()) == (3, 1, [])
    assert "Contact with another rank was lost" in log and "Traceback" not in log
    assert [set(own) for own in addresses] == [{LOOPBACK}] * 2

    write_config(2, {"eval_input_path": "rows.tsv"})
    status, printed, log = run("train", "model.config", "--nproc=2", "--continue_train", "--json")
    result = json.loads(printed)
    assert (status, result["steps"], result["samples"]) == (0, 13, 291 - 4 * 24)
    assert log.count("Resuming from") == log.count("Evaluation at") == 1
    assert_same_weights("one", "model")

    _, printed, _ = run("eval", "model", "--nproc=2", "--distribute_eval", "--json")
    assert json.loads(printed)["metrics"] == pytest.approx(result["metrics"] | {"global_step": 13})
    scoring = "predict", "model", "--input_path=rows.tsv", "--batch_size=16"
    assert run(*scoring, "--output_path=two.csv", "--nproc=2")[:2] == (0, "two.csv: 291 rows\n")
    run(*scoring, "--output_path=one.csv")
    assert Path("two.csv").read_bytes() == Path("one.csv").read_bytes()


def test_a_bad_row_on_another_rank_gives_the_message_of_one_process(run, rows):
    rows[40]["click"] = 7  # In the second batch of a step, so rank 1 finds it.
    Path("rows.tsv").write_text(clicks.text(rows), encoding="utf-8")
    write_config(2, {"data_config.shuffle": False})
    status, printed, log = run("train", "model.config", "--json", "--nproc=2")
    assert (status, printed) == run("train", "model.config", "--json")[:2]
    assert log.count("error: ") == 1 and "rows.tsv, line 41" in printed


def test_nproc_is_refused_when_it_is_no_count_or_under_torchrun(run, monkeypatch):
    assert "Give a number from 1 to" in run("train", "model.config", "--nproc=0")[2]
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "Remove --nproc" in run("train", "model.config", "--nproc=2")[2]
    monkeypatch.delenv("MASTER_ADDR", raising=False)
    status, _, message = run("train", "model.config")
    assert status == 2 and "Set MASTER_ADDR" in message


def test_only_the_job_that_began_a_run_resumes_it_unasked(run, monkeypatch):
    write_config(1, {"train_config.save_checkpoints_steps": 4})
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "monday")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        before_step(patch, 6, lambda: 1 / 0)
        run("train", "model.config", "--overwrite")
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "tuesday")
    assert "holds a run already" in run("train", "model.config")[2]
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "monday")
    counts = [json.loads(run("train", "model.config", "--overwrite", "--json")[1]) for _ in "12"]
    assert [result["samples"] for result in counts] == [291 - 4 * 24, 291]


def test_check_says_what_each_strategy_becomes():
    from shardrec import check
    from shardrec.config.schema import training_pb2

    for strategy in training_pb2.DistributionStrategy.keys():  # noqa: SIM118
        report = check(clicks.config("model", {"train_config.train_distribute": strategy}))
        [text] = [one.text for one in report.findings if "train_distribute" in one.path]
        assert text.startswith(f"For {strategy}: ") and "--nproc" in text
