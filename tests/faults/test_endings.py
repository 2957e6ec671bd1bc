"""How a command ends when it is stopped, is turned away, or cannot be heard."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import retrieval_support
import shop

from shardrec.artifacts.model_dir import ModelDir, step_of
from shardrec.config import save
from shardrec.retrieval.wals import Factorization
from shardrec.training import train
from shardrec.training.learner import Learner
from shardrec.workbench.tuning.worker import Resources, Worker

TRAIN = "train", "shop.config", "--threads=1", "--train_config.num_steps=4"
SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda n: n.name)


@pytest.fixture
def shop_files(run, tmp_path):
    (tmp_path / "shop.config").write_text(shop.CONFIG)
    shop.write("train.csv", 1024)
    shop.write("eval.csv", 50)


@pytest.fixture
def signal_in(monkeypatch):
    """Has this process get a signal in one call of a function, counted from 1."""

    def arrange(owner, name, call, number):
        real, calls = getattr(owner, name), []

        def signalling(*arguments, **options):
            calls.append(name)
            if len(calls) == call:
                signal.raise_signal(number)
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, signalling)

    return arrange


def assert_saved(ending, number, step):
    way_on = "To go on, run the same command with --continue_train."
    assert ending[:2] == (128 + number, {"error": f"Stopped and saved at step {step}. {way_on}"})
    assert list(map(step_of, ModelDir("run").checkpoints())) == [step]


@SIGNALS
def test_a_signal_saves_the_step_under_way(run, shop_files, signal_in, number):
    signal_in(Learner, "step", 3, number)
    assert_saved(run(*TRAIN), number, 3)
    assert run(*TRAIN, "--continue_train")[1]["samples"] == 128


@SIGNALS
def test_a_signal_saves_the_sweep_under_way(run, tmp_path, signal_in, number):
    rows = retrieval_support.clubs()
    save(retrieval_support.wals_config(tmp_path, rows, {"model_dir": "run"}), "wals.config")
    signal_in(Factorization, "sweep", 2, number)
    assert_saved(run("train", "wals.config", "--threads=1"), number, 2)
    assert run("train", "wals.config", "--threads=1", "--continue_train")[1]["steps"] == 6


def test_ctrl_c_has_all_the_processes_of_a_run_save(run, shop_files, signal_in):
    signal_in(Learner, "step", 2, signal.SIGINT)
    assert_saved(run(*TRAIN, "--nproc=2"), signal.SIGINT, 2)
    assert len(list(Path("run/checkpoints").glob("*/tables-00001-*"))) == 1
    assert run(*TRAIN, "--continue_train")[1]["steps"] == 4


@SIGNALS
def test_a_signal_outside_the_loop_also_says_how_to_go_on(run, shop_files, signal_in, number):
    signal_in(train, "start_network", 1, number)
    status, result, _ = run(*TRAIN)
    assert status == 128 + number and "--continue_train" in result["error"]


def test_a_trials_process_is_deaf_to_ctrl_c_and_not_blamed_for_sigterm():
    worker = Worker(Resources())
    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            os.kill(worker._process.pid, number)
        ended = worker.receive()
    finally:
        worker.close()
    assert ended.worth_retrying and "SIGTERM" in ended.failure


@pytest.mark.parametrize("flags", [(), ("--continue_train",), ("--overwrite",)], ids=str)
def test_a_second_run_is_turned_away_before_it_reads_the_first_ones_files(run, shop_files, flags):
    Path("run/checkpoints/step-000000001").mkdir(parents=True)  # As one that is being pruned.
    with ModelDir("run").locked():
        status, result, _ = run(*TRAIN, *flags)
    assert status == 3 and "another run is using it" in result["error"]


def test_an_overwrite_that_was_cut_short_is_finished_by_the_next(run, shop_files, signal_in):
    run(*TRAIN, "--train_config.incr_save_config=fs {}")
    signal_in(Path, "unlink", 2, signal.SIGTERM)
    assert run(*TRAIN, "--overwrite")[0] == 128 + signal.SIGTERM
    assert run(*TRAIN, "--overwrite")[0] == 0
    assert not list(Path("run/incr_save").iterdir())
    assert len(list(Path("run/export/final").iterdir())) == 1


def status_with(stream, tmp_path):
    (file := tmp_path / "shop.config").write_text(shop.CONFIG)
    command = [sys.executable, "-u", "-m", "shardrec", "config", "show", file, "--json"]
    return subprocess.run(command, stdout=stream, stderr=stream).returncode


def test_a_log_on_a_full_disk_does_not_hide_the_status(tmp_path):
    with Path("/dev/full").open("w") as full:
        assert status_with(full, tmp_path) == 3


def test_a_reader_that_has_gone_is_no_fault_of_a_check(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert status_with(pipe, tmp_path) == 128 + signal.SIGPIPE
