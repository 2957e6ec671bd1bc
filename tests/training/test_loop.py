"""Training from end to end: repeatability, resuming, and the care of a model_dir."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import shardrec
from shardrec.artifacts.model_dir import ModelDir
from shardrec.errors import ConfigError, DataError, InputError, RetryableError

RATE = "learning_rate { constant_learning_rate { learning_rate: 0.02 } }"


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def scalars(folder, tag):
    return {event.step: event.value for event in EventAccumulator(folder).Reload().Scalars(tag)}


def test_a_run_learns_and_reports_what_eval_gives(project):
    result = project.train("run")
    assert (result.steps, result.samples) == (30, 30 * 32)
    assert result.metrics["auc"] > 0.75
    assert shardrec.evaluate("run", threads=1) == result.metrics | {"global_step": 30}


def test_epochs_end_a_run_with_a_short_batch(project):
    result = project.train("run", {"data_config.num_epochs": 1})
    assert (result.steps, result.samples) == (16, 500)


def test_the_seed_alone_decides_the_weights(project):
    for name, seed in ("a", 7), ("b", 7), ("c", 8):
        project.train(name, seed=seed)
    assert project.stored("a") == project.stored("b")
    assert project.differing("a", "c") >= {
        name for name in project.weights("a") if "/bias" not in name
    }


@pytest.mark.parametrize(
    "optimizer", ["adam", "lazy_adam", "adamw", "adagrad", "momentum", "rms_prop", "ftrl"]
)
def test_a_run_that_crashed_mid_epoch_ends_as_an_unbroken_one(project, optimizer):
    edits = {"optimizer_config[0]": f"{optimizer}_optimizer {{ {RATE} }}"}
    whole = project.train("whole", edits, seed=3)
    project.crash(13, "broken", edits, seed=3)
    project.crash(27, "broken", edits, continue_train=True)
    resumed = project.train("broken", edits, continue_train=True)
    assert (resumed.steps, resumed.samples, resumed.metrics) == (30, 10 * 32, whole.metrics)
    assert project.stored("broken") == project.stored("whole")


def test_checkpoints_and_evaluations_leave_training_as_it_is(project):
    project.train("rarely", {"save_checkpoints_steps": 1000})
    project.train("often", {"save_checkpoints_steps": 7, "export_config.exporter_type": "best"})
    assert project.stored("often") == project.stored("rarely")


@pytest.mark.parametrize("edits", [{}, {"num_steps": 0, "data_config.num_epochs": 2}])
def test_repeating_continue_train_starts_and_then_only_evaluates(project, edits):
    first = project.train("run", edits, continue_train=True)
    before = files_in("run/checkpoints")
    again = project.train("run", edits, continue_train=True)
    assert (again.steps, again.samples, again.metrics) == (first.steps, 0, first.metrics)
    assert files_in("run/checkpoints") == before


def test_more_epochs_go_on_from_the_last_row(project):
    project.train("run", {"num_steps": 0, "data_config.num_epochs": 1})
    more = project.train("run", {"num_steps": 0, "data_config.num_epochs": 3}, continue_train=True)
    assert more.samples == 1000


def test_a_used_model_dir_is_refused_and_left_alone(project):
    project.train("run")
    before = files_in("run")
    with pytest.raises(InputError, match="holds a run already"):
        project.train("run")
    assert files_in("run") == before


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"seed": 5}, "began with the seed 0"),
        ({"feature_config.features[1].embedding_dim": 8}, "saved from another model"),
        ({"train_input_path": "eval.csv"}, "not the input that the run was reading"),
        ({"data_config.shuffle": False}, "another order of rows"),
    ],
)
def test_a_resume_that_would_be_another_run_is_refused(project, edits, message):
    project.train("run", {"num_steps": 10})
    before = files_in("run/checkpoints")
    with pytest.raises(InputError, match=message):
        project.train("run", edits, continue_train=True)
    assert files_in("run/checkpoints") == before


def test_overwrite_replaces_the_run_and_spares_other_files(project):
    project.train("run", {"export_config.exporter_type": "best", "eval_config.eval_online": True})
    Path("run/notes.txt").write_text("mine")
    project.train("run", {"num_steps": 5}, overwrite=True)
    project.train("fresh", {"num_steps": 5})
    assert project.stored("run") == project.stored("fresh")
    assert (project.steps("run"), project.steps("run/best")) == ([5], [])
    assert list(json.loads(Path("run/evaluations.json").read_text())["steps"]) == ["5"]
    assert list(scalars("run/eval_val", "auc")) == [5]
    assert not list(Path("run").glob("online_*"))
    assert Path("run/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("edits", [{"train_input_path": "absent.csv"}, {"precision": "fp8"}])
def test_overwrite_deletes_nothing_if_the_new_run_cannot_start(project, edits):
    project.train("run")
    before = files_in("run")
    with pytest.raises(InputError):
        project.train("run", edits, overwrite=True)
    assert files_in("run") == before


@pytest.mark.parametrize(("keep", "steps"), [(2, [20, 25]), (0, [10, 20, 25])])
def test_keep_checkpoint_max(project, keep, steps):
    project.train("run", {"num_steps": 25, "keep_checkpoint_max": keep})
    assert project.steps("run") == steps


def test_a_damaged_checkpoint_is_passed_over_and_made_again(project, caplog):
    project.train("run")
    whole = project.stored("run")
    Path("run/checkpoints/step-000000030/dense.safetensors").write_bytes(b"")
    assert project.train("run", continue_train=True).samples == 10 * 32
    assert "step-000000030/dense.safetensors: is missing or damaged" in caplog.text
    assert project.stored("run") == whole


def test_with_no_whole_checkpoint_a_resume_does_not_start_afresh(project):
    project.train("run", {"num_steps": 5})
    Path("run/checkpoints/step-000000005/checkpoint.json").unlink()
    with pytest.raises(DataError, match="missing or damaged"):
        project.train("run", continue_train=True)
    assert project.steps("run") == [5]


def test_a_locked_model_dir_turns_a_second_run_away(project):
    with ModelDir("run").locked(), pytest.raises(RetryableError, match="another run is using it"):
        project.train("run")
    assert project.train("run").steps == 30


def test_sigterm_saves_a_checkpoint_that_resumes_exactly(project):
    command = [sys.executable, "-m", "shardrec", "train", "model.config", "--model_dir=broken"]
    command += ["--threads=1", "--train_config.num_steps=100000"]
    command += ["--train_config.save_checkpoints_steps=100000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("step 1/" in line for line in process.stderr)
            process.send_signal(signal.SIGSTOP)  # It holds its lock, and takes no steps meanwhile.
            with pytest.raises(RetryableError, match="another run is using it"):
                project.train("broken", continue_train=True)
            process.terminate()
            process.send_signal(signal.SIGCONT)
            message = process.stderr.read()
            assert process.wait() == 128 + signal.SIGTERM
        finally:
            process.kill()
    (step,) = project.steps("broken")
    assert f"Stopped and saved at step {step}." in message
    edits = {"num_steps": step + 20, "save_checkpoints_steps": 100000}
    project.train("broken", edits, continue_train=True)
    project.train("whole", edits)
    assert project.stored("broken") == project.stored("whole")


@pytest.mark.parametrize("save_steps", [10, 1])
def test_divergence_ends_the_run_and_is_not_saved(project, save_steps):
    explodes = (
        "momentum_optimizer { learning_rate { manual_step_learning_rate {"
        " initial_learning_rate: 0.01 schedule { step: 10 learning_rate: 3e38 } } } }"
    )
    edits = {"optimizer_config[0]": explodes, "save_checkpoints_steps": save_steps}
    with pytest.raises(ConfigError, match=r"diverged at step 1[12]"):
        project.train("run", edits)
    assert all(abs(value).max() < float("inf") for value in project.weights("run").values())
    assert project.steps("run")[-1] >= 10


def test_events_hold_losses_rates_and_metrics(project):
    result = project.train("run", {"log_step_count_steps": 15})
    loss, penalty = scalars("run", "loss"), scalars("run", "loss/regularization_loss")
    assert list(loss) == [1, 15, 30]
    terms = scalars("run", "loss/cross_entropy_loss")
    assert loss == pytest.approx({step: terms[step] + penalty[step] for step in loss})
    assert scalars("run", "learning_rate")[30] == pytest.approx(0.02)
    assert scalars("run/eval_val", "auc")[30] == pytest.approx(result.metrics["auc"])


def test_bf16_learns_as_well_and_resumes_exactly(project):
    exact, rough = project.train("fp32"), project.train("bf16", precision="bf16_forced")
    assert project.differing("fp32", "bf16")
    assert rough.metrics["auc"] == pytest.approx(exact.metrics["auc"], abs=0.03)
    project.crash(15, "broken", precision="bf16_forced")
    project.train("broken", precision="bf16_forced", continue_train=True)
    assert project.stored("broken") == project.stored("bf16")
