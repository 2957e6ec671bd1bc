"""`shardrec.train`: from a config to a `model_dir`."""

import copy
import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.artifacts.model_dir import ModelDir
from shardrec.cluster.ranks import RANKS
from shardrec.config import expand, load_config
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import ConfigError, InputError, in_config_file
from shardrec.retrieval.wals import is_wals
from shardrec.runtime import keep_freed_memory, use_device, use_threads
from shardrec.sources import as_path
from shardrec.training.memory_plan import explaining_full_device
from shardrec.training.retrieval.wals_run import WalsRun, start_wals
from shardrec.training.run import Run, Watcher
from shardrec.training.starting import start_network
from shardrec.training.tenancy import Tenancy, require_one_run
from shardrec.whole_files import writing


@dataclass(frozen=True)
class TrainResult:
    steps: int
    """Counted from the run's very start."""
    samples: int
    """Trained on in this call."""
    samples_per_second: float
    """With reading and parsing; without start-up, evaluation and checkpoints."""
    metrics: dict[str, float]
    """From the last evaluation. Empty if the config names no evaluation data."""


def train(
    config: EasyRecConfig | str | os.PathLike[str],
    *,
    train_data: Any = None,
    eval_data: Any = None,
    seed: int | None = None,
    threads: int | None = None,
    device: str | None = None,
    precision: str | None = None,
    continue_train: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    fit_on_eval: bool = False,
    fit_on_eval_steps: int | None = None,
    ignore_finetune_ckpt_error: bool = False,
    hpo_metric_save_path: str | os.PathLike[str] | None = None,
    on_evaluation: Watcher | None = None,
) -> TrainResult:
    """Train and evaluate. `seed` and `precision` take the place of those in `train_config`.

    `device` is "cpu", "cuda" or "cuda:N"; by default, the GPU if there is one.

    `train_data` and `eval_data` take the place of the config's inputs. Each is a path, an Arrow
    table, a pandas frame, a list of dicts or a dict of lists.

    A `model_dir` that holds a run is refused, unless `continue_train` resumes it or `overwrite`
    deletes it. The four arguments from `fit_on_eval` on are EasyRec's flags of those names.

    `on_evaluation(step, share of the planned steps, metrics)` has a network evaluated at each tenth
    of its steps, unless early stopping or a best model sets the pace, or the steps have no known
    end. It may raise to end the run.
    """
    if continue_train and overwrite:
        raise InputError("Give either --continue_train or --overwrite.")
    fit_steps = _fit_steps(fit_on_eval, fit_on_eval_steps)
    with (
        nullcontext() if isinstance(config, EasyRecConfig) else in_config_file(config),
        as_path(train_data, "train_data") as train_path,
        as_path(eval_data, "eval_data") as eval_path,
        explaining_full_device(),
    ):
        config = config if isinstance(config, EasyRecConfig) else load_config(config)
        config = _with_overrides(config, train_path, eval_path, seed, precision)
        if fit_on_eval and config.HasField("retrieval"):
            raise InputError("With a retrieval block, --fit_on_eval is replaced by holdout: NONE.")
        chosen, threads = use_device(device), use_threads(threads)
        keep_freed_memory()
        require_one_run(config, ranks := RANKS.get())
        folder = ModelDir(config.model_dir)

        with Tenancy(folder, ranks, continue_train, overwrite) as tenancy:
            if checkpoint := tenancy.checkpoint_to_resume():
                _keep_seed(config, checkpoint)
            run: Run | WalsRun
            if is_wals(config):
                run = start_wals(config, folder, threads, checkpoint, ignore_finetune_ckpt_error)
            else:
                run = start_network(
                    config,
                    folder,
                    threads,
                    checkpoint,
                    ignore_finetune_ckpt_error,
                    chosen,
                    fit_steps,
                )
                if on_evaluation:
                    run.report_to(on_evaluation)
            metric_file = _metric_file(hpo_metric_save_path, run.evaluates)
            with tenancy.running():
                run.to_end(progress)

    if metric_file and ranks.leads:
        with writing(metric_file, "add --continue_train"):
            metric_file.write_text(run.evaluations.json_lines(), encoding="utf-8")
    return TrainResult(run.steps, run.clock.samples, run.clock.rate, run.metrics)


def _fit_steps(fit_on_eval: bool, steps: int | None) -> int | None:
    """None without --fit_on_eval, and 0 for no limit."""
    if steps is not None and not (fit_on_eval and steps > 0):
        raise InputError("--fit_on_eval_steps takes a number above 0, and needs --fit_on_eval.")
    return (steps or 0) if fit_on_eval else None


def _metric_file(path: str | os.PathLike[str] | None, evaluates: bool) -> Path | None:
    """Checked before the run, which may be long."""
    if path is None:
        return None
    if not evaluates:
        raise InputError("--hpo_metric_save_path needs evaluation data. Give --eval_input_path.")
    if (file := Path(path)).is_dir() or "://" in str(path):
        raise InputError(f"{path}: --hpo_metric_save_path takes the name of a local file.")
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
    return file


def _with_overrides(
    config: EasyRecConfig,
    train_path: str | None,
    eval_path: str | None,
    seed: int | None,
    precision: str | None,
) -> EasyRecConfig:
    config = expand(copy.deepcopy(config))
    if not config.model_dir:
        raise ConfigError("model_dir\n  Set it to the folder to save the model in.")
    if train_path:
        config.train_input_path = train_path
    if eval_path:
        config.eval_input_path = eval_path
    if seed is not None:
        if not 0 <= seed < 2**63:
            raise InputError(f"The seed is {seed}. Give a number from 0 to 2**63 - 1.")
        config.train_config.seed = seed
    if precision is not None:
        config.train_config.precision = precision
    return config


def _keep_seed(config: EasyRecConfig, checkpoint: Checkpoint) -> None:
    """The order of rows follows from the seed, so a run has only one."""
    seed, train_config = checkpoint.config().train_config.seed, config.train_config
    if train_config.HasField("seed") and train_config.seed != seed:
        raise ConfigError(f"train_config.seed\n  The run began with the seed {seed}. Keep it.")
    if seed:
        train_config.seed = seed
