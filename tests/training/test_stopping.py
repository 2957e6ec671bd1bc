"""Early stopping, the best model, the deadline, the stop file, and what follows a run's end."""

import json
import shutil
from pathlib import Path

import pytest
from support import status_of

import shardrec
from shardrec.errors import ConfigError, DataError, InputError
from shardrec.training.early_stopping import THRESHOLD_FUNCTION
from shardrec.training.learner import Learner

# Users are noise that the model learns by heart, so evaluation soon gets worse.
EARLY = {
    "num_steps": 400,
    "export_config.enable_early_stop": True,
    "export_config.max_check_steps": 30,
}
BEST = {"num_steps": 100, "keep_checkpoint_max": 1, "export_config.exporter_type": "best"}
BY_LOSS = {"export_config.best_exporter_metric": "loss", "export_config.metric_bigger": False}
THRESHOLD = EARLY | {"export_config.early_stop_func": THRESHOLD_FUNCTION}


def history(model_dir, metric):
    stored = json.loads(Path(model_dir, "evaluations.json").read_text())["steps"]
    return {int(step): metrics[metric] for step, metrics in stored.items()}


@pytest.mark.parametrize(("edits", "metric", "best"), [({}, "auc", max), (BY_LOSS, "loss", min)])
def test_a_run_stops_max_check_steps_after_its_best(project, edits, metric, best):
    result = project.train("run", EARLY | edits)
    values = history("run", metric)
    assert list(values) == list(range(10, result.steps + 1, 10))
    assert result.steps == best(values, key=values.get) + 30 < 400
    again = project.train("run", EARLY | edits, continue_train=True)
    assert (again.steps, again.samples, again.metrics) == (result.steps, 0, result.metrics)


def test_early_stopping_and_the_best_model_survive_breaks(project):
    edits = BEST | EARLY
    whole = project.train("whole", edits)
    project.train("broken", edits | {"num_steps": 3})
    project.crash(whole.steps - 15, "broken", edits, continue_train=True)
    assert project.train("broken", edits, continue_train=True).steps == whole.steps
    assert project.stored("broken") == project.stored("whole")
    assert project.stored("broken/best") == project.stored("whole/best")


def test_a_best_model_that_was_saved_and_not_exported_is_exported_on_resuming(project):
    project.train("run", BEST | {"num_steps": 10})
    shutil.rmtree("run/export")
    project.train("run", BEST | {"num_steps": 10}, continue_train=True)
    assert shardrec.load("run/export/best").step == 10


def test_all_options_together_resume_exactly(project):
    project.train("source", {"num_steps": 5})
    edits = BEST | EARLY | {"fine_tune_checkpoint": "source", "eval_config.eval_online": True}
    edits["optimizer_config[0].use_moving_average"] = True
    whole = project.train("whole", edits, fit_on_eval=True)
    for step in (17, whole.steps - 10, whole.steps - 2):
        project.crash(step, "broken", edits, fit_on_eval=True, continue_train=True)
    project.train("broken", edits, fit_on_eval=True, continue_train=True)
    assert project.stored("broken") == project.stored("whole")
    assert project.stored("broken/best") == project.stored("whole/best")


def test_the_threshold_function_stops_at_the_first_value_above(project):
    params = {"export_config.early_stop_params": '{"metric_name": "auc", "thre": 0.75}'}
    project.train("run", THRESHOLD | params | {"save_checkpoints_steps": 2})
    *earlier, last = history("run", "auc").values()
    assert max(earlier) <= 0.75 < last


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (EARLY | {"export_config.early_stop_func": "mine.stop"}, "may not run Python code"),
        (THRESHOLD | {"export_config.early_stop_params": "0.8"}, "Give JSON such as"),
        (EARLY | {"export_config.max_check_steps": 0}, "max_check_steps\n.*1 or more"),
        (EARLY | {"eval_input_path": ""}, "needs an evaluation at each checkpoint"),
        (EARLY | {"save_checkpoints_steps": 0}, "needs an evaluation at each checkpoint"),
        ({"export_config.exporter_type": "Best"}, "Did you mean best"),
        (BEST | {"export_config.exports_to_keep": 0}, "exports_to_keep\n.*1 or more"),
        ({"dead_line": "tomorrow"}, "dead_line\n.*is not a time"),
    ],
)
def test_impossible_settings_are_refused_before_the_run(project, edits, message):
    with pytest.raises(ConfigError, match=message):
        project.train("run", edits)
    assert not Path("run").exists()


def test_a_misspelt_metric_stops_early_stopping_and_loses_nothing(project):
    with pytest.raises(ConfigError, match=r'no "AUC"\. Did you mean auc'):
        project.train("run", EARLY | {"export_config.best_exporter_metric": "AUC"})
    project.train("run", EARLY, continue_train=True)
    project.train("whole", EARLY)
    assert project.stored("run") == project.stored("whole")


def test_a_misspelt_metric_keeps_no_best_model_and_says_so(project, caplog):
    project.train("run", BEST | {"num_steps": 10, "export_config.best_exporter_metric": "gauc"})
    assert "No best model is kept" in caplog.text
    assert not Path("run/best").exists()


def test_the_best_checkpoints_outlive_pruning_and_load_by_their_folder(project):
    edits = BEST | BY_LOSS | {"export_config.exports_to_keep": 2, "save_checkpoints_steps": 5}
    project.train("run", edits)
    losses = history("run", "loss")
    records = [s for s in losses if all(losses[s] < losses[t] for t in losses if t < s)]
    assert len(records) > 2
    assert (project.steps("run"), project.steps("run/best")) == ([100], records[-2:])
    assert shardrec.evaluate("run/best", threads=1)["loss"] == min(losses.values()) < losses[100]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is damaged"),
        ("[]", "is damaged"),
        pytest.param("[" * 100_000, "is damaged", id="deep"),
        ('{"format_version": 2}', "Upgrade shardrec"),
    ],
)
def test_evaluations_that_cannot_be_read_stop_a_resume(project, text, message):
    project.train("run", {"num_steps": 5})
    Path("run/evaluations.json").write_text(text)
    with pytest.raises(DataError, match=message):
        project.train("run", continue_train=True)


def test_a_dead_line_that_has_passed_allows_one_step_in_all(project):
    past = {"dead_line": "20220516 23:59:59"}
    assert project.train("run", past).steps == 1
    assert project.train("run", past, continue_train=True).samples == 0
    project.train("run", {"dead_line": "29990101 00:00:00"}, continue_train=True)
    project.train("whole")
    assert project.stored("run") == project.stored("whole")


def test_the_stop_file_ends_a_run_that_watches_for_it(project, monkeypatch):
    real = Learner.step

    def step(learner, *arguments, **keywords):
        if learner.steps == 12:
            Path(learner.model.root.model_dir, "OSS_STOP_SIGNAL").touch()
        return real(learner, *arguments, **keywords)

    monkeypatch.setattr(Learner, "step", step)
    monkeypatch.setattr("shardrec.training.limits._SECONDS_BETWEEN_LOOKS", 0)
    stopped = project.train("run", {"enable_oss_stop_signal": True}, fit_on_eval=True)
    assert (stopped.steps, project.steps("run")) == (13, [10, 13])
    assert "auc" in stopped.metrics
    assert project.train("unwatched").steps == 30


@pytest.mark.parametrize(("steps", "more"), [(None, 7), (25, 25)])
def test_fit_on_eval_learns_those_rows_and_reports_the_metrics_from_before(project, steps, more):
    options = {"fit_on_eval": True, "fit_on_eval_steps": steps}
    plain, fitted = project.train("plain"), project.train("fitted", **options)
    assert (fitted.steps, fitted.metrics) == (30 + more, plain.metrics)
    assert shardrec.evaluate("fitted", threads=1)["loss"] < plain.metrics["loss"]
    again = project.train("fitted", continue_train=True, **options)
    assert (again.steps, again.samples, again.metrics) == (fitted.steps, 0, plain.metrics)


@pytest.mark.parametrize("step", [25, 30, 44])
def test_fit_on_eval_resumes_exactly(project, step):
    options = {"fit_on_eval": True, "fit_on_eval_steps": 25}
    whole = project.train("whole", **options)
    project.crash(step, "broken", **options)
    assert project.train("broken", continue_train=True, **options).metrics == whole.metrics
    assert project.stored("broken") == project.stored("whole")


def test_fit_on_eval_steps_needs_fit_on_eval(project):
    with pytest.raises(InputError, match="needs --fit_on_eval"):
        project.train("run", fit_on_eval_steps=5)


def test_online_metrics_cover_the_training_batches_and_change_nothing(project):
    # At a rate of 0, with no dropout or batch norm, training scores each row as evaluation does.
    still = {
        "optimizer_config[0].adam_optimizer.learning_rate.constant_learning_rate.learning_rate": 0,
        "model_config": """
            model_class: "DCN"
            feature_groups { group_name: "all" feature_names: ["item", "price"] wide_deep: DEEP }
            dcn { deep_tower { dnn { hidden_units: 4 use_bn: false } } }""",
        "data_config.num_epochs": 1,
        "eval_input_path": "train.csv",
    }
    online = {"eval_config.eval_online": True, "save_summary_steps": 7}
    metrics = project.train("still", still | online).metrics
    found = json.loads(Path("still/online_eval_result.txt-16").read_text())
    assert found == pytest.approx({name: metrics[name] for name in ("auc", "auc_exact")}, abs=1e-4)
    project.train("online", online)
    project.train("plain")
    assert project.stored("online") == project.stored("plain")


def command(*flags):
    return status_of(["train", "model.config", "--threads=1", "--json", *flags])


def test_tuning_parameters_come_last_and_each_evaluation_gets_a_line(project, capsys):
    parameters = {"train_config.num_steps": 20, "export_config.exporter_type": "best"}
    Path("trial.json").write_text(json.dumps({"param": parameters}))
    flags = "--hpo_param_path=trial.json", "--hpo_metric_save_path=out/metrics.json"
    assert command("--model_dir=run", "--train_config.num_steps=5", *flags) == 0
    lines = list(map(json.loads, Path("out/metrics.json").read_text().splitlines()))
    assert [line.pop("global_step") for line in lines] == [10, 20]
    assert lines[-1] == json.loads(capsys.readouterr().out)["metrics"]


def test_the_flags_for_fine_tuning_and_fit_on_eval(project):
    project.train("source")
    flags = "--fine_tune_checkpoint=source", "--fit_on_eval", "--fit_on_eval_steps=4"
    assert command("--model_dir=typed", *flags) == 0
    options = {"fit_on_eval": True, "fit_on_eval_steps": 4}
    project.train("called", {"fine_tune_checkpoint": "source"}, **options)
    assert project.stored("typed") == project.stored("called")
    absent = "--model_dir=new", "--fine_tune_checkpoint=absent"
    assert (command(*absent), command(*absent, "--ignore_finetune_ckpt_error")) == (2, 0)


@pytest.mark.parametrize(("expected", "steps"), [(20, [*range(2, 21, 2)]), (None, [10, 20])])
def test_a_watched_run_saves_at_each_tenth_or_if_its_length_is_unknown_as_configured(
    project, monkeypatch, expected, steps
):
    monkeypatch.setattr("shardrec.training.run_data.RunData.expected_steps", lambda _: expected)
    seen = []
    project.train("run", {"num_steps": 20}, on_evaluation=lambda step, *_: seen.append(step))
    assert seen == project.steps("run") == steps


def test_a_metric_file_that_cannot_be_made_is_refused_before_the_run(project):
    with pytest.raises(InputError, match=r"train\.csv/metrics: cannot be written"):
        project.train("run", hpo_metric_save_path="train.csv/metrics")
    assert not Path("run").exists()
