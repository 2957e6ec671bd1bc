import subprocess
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shardrec.errors import RetryableError
from shardrec.training.events import EventLog


def read(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {
        tag: [(point.step, point.value) for point in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


def test_tensorboard_reads_the_scalars_while_the_log_is_open(tmp_path):
    log = EventLog(tmp_path / "model" / "eval_val")
    log.scalars(0, {"loss/total_loss": 0.5, "auc_点击": np.float32(0.75)})
    log.scalars(2**40, {"loss/total_loss": 2})
    assert read(tmp_path / "model" / "eval_val") == {
        "loss/total_loss": [(0, 0.5), (2**40, 2)],
        "auc_点击": [(0, 0.75)],
    }
    log.close()


def test_a_resumed_run_adds_to_the_curve(tmp_path):
    for step in (1, 2, 3):
        log = EventLog(tmp_path)
        log.scalars(step, {"loss": step / 2})
        log.close()
    assert read(tmp_path) == {"loss": [(1, 0.5), (2, 1), (3, 1.5)]}


def test_a_resumed_run_replaces_the_steps_after_its_checkpoint(tmp_path):
    for steps, loss in ((1, 2, 3), 1), ((2, 3, 4), 2):
        log = EventLog(tmp_path)
        for step in steps:
            log.scalars(step, {"loss": loss})
        log.close()
    assert read(tmp_path) == {"loss": [(1, 1), (2, 2), (3, 2), (4, 2)]}


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RetryableError, match=r"file/logs/events.*cannot be written"):
        EventLog(tmp_path / "file" / "logs")


def test_the_slow_parts_of_tensorboard_are_not_imported():
    code = "import sys, shardrec.training.events; print('tensorboard.summary' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
