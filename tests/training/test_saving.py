"""Checkpoints are finished behind the loop."""

import errno
import threading
from pathlib import Path

import pytest

from shardrec.artifacts import draft_checkpoint
from shardrec.artifacts.draft_checkpoint import Draft
from shardrec.artifacts.model_dir import find_checkpoint
from shardrec.errors import RetryableError
from shardrec.training.learner import Learner
from shardrec.training.saving import Saver

UPDATES = {"incr_save_config": 'sparse_save_steps: 3 fs { incr_save_dir: "incr_save" }'}
AVERAGED = {"optimizer_config[0].use_moving_average": True}


def join_writer():
    for thread in threading.enumerate():
        if thread.name == "checkpoint":
            thread.join()


@pytest.fixture
def waits(project, monkeypatch):
    """Holds the writer until the loop waits for it, and lists the steps at which that was."""
    steps, awaited, seal, finish = [], threading.Semaphore(0), Draft.seal, Saver.finish

    def held(draft):
        assert awaited.acquire(timeout=120)
        return seal(draft)

    def releasing(saver):
        if saver._work:
            steps.append(saver._learner.steps)
            awaited.release()
        finish(saver)

    monkeypatch.setattr(Draft, "seal", held)
    monkeypatch.setattr(Saver, "finish", releasing)
    return steps


def test_steps_go_on_while_the_writer_is_held_and_do_not_reach_its_files(project, waits):
    project.train("run", AVERAGED)
    assert waits == [20, 30, 30]
    project.train("short", AVERAGED | {"num_steps": 10})
    early = "run/checkpoints/step-000000010"
    assert project.stored(early) == project.stored("short")
    positions = [find_checkpoint(it).training().notes["position"] for it in (early, "short")]
    assert positions[0] == positions[1]


@pytest.mark.parametrize(
    ("edits", "step"),
    [
        ({"export_config.exporter_type": "latest"}, 10),
        ({"export_config.exporter_type": "best"}, 10),
        (UPDATES, 12),
    ],
    ids=["export", "best", "update"],
)
def test_what_needs_the_checkpoint_waits_for_it(project, waits, edits, step):
    project.train("run", edits | {"num_steps": 15})
    assert waits[0] == step and project.steps("run") == [10, 15]


def test_an_error_in_the_loop_lets_the_checkpoint_land(project, waits):
    project.crash(15, "run")
    assert waits == [15] and project.steps("run") == [10]


def test_a_failure_behind_the_loop_ends_the_run_at_the_next_step(project, monkeypatch):
    taken, sync, step, has_gone_on = [], draft_checkpoint.sync, Learner.step, threading.Event()

    def failing(path):
        if "step-000000020" in str(path):
            assert has_gone_on.wait(120)
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(path)

    def stepping(learner, *arguments, **options):
        taken.append(learner.steps + 1)
        if taken[-1] == 22:
            has_gone_on.set()
            join_writer()
        return step(learner, *arguments, **options)

    monkeypatch.setattr(draft_checkpoint, "sync", failing)
    monkeypatch.setattr(Learner, "step", stepping)
    with pytest.raises(RetryableError, match=r"(?s)020: cannot be written.*No space.*are whole"):
        project.train("run", {"keep_checkpoint_max": 1})
    assert taken[-1] == 22
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["step-000000010"]


def test_a_draft_that_a_kill_left_is_passed_over_and_removed(project, monkeypatch):
    project.train("run", {"num_steps": 10, "keep_checkpoint_max": 1})
    with monkeypatch.context() as patch:
        patch.setattr("shardrec.artifacts.model_dir.ModelDir.commit", lambda *_, **__: None)
        project.crash(19, "run", {"save_checkpoints_steps": 17}, continue_train=True)
    assert project.steps("run") == [10] and list(Path("run/checkpoints").glob(".step-*"))
    project.train("run", continue_train=True)
    project.train("unbroken")
    assert project.stored("run") == project.stored("unbroken")
    assert not list(Path("run/checkpoints").glob(".*"))
