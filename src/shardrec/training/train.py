"""`shardrec.train`: from a config to a `model_dir`."""

import copy
import logging
import os
from dataclasses import dataclass

import torch

from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.artifacts.model_dir import ModelDir
from shardrec.config import expand, load_config
from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import ConfigError, InputError, in_config_file
from shardrec.runtime import keep_freed_memory, use_threads
from shardrec.training.learner import Learner
from shardrec.training.run import Run, Settings

logger = logging.getLogger("shardrec")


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
    seed: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    precision: str | None = None,
    continue_train: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> TrainResult:
    """Train and evaluate. `seed` and `precision` take the place of those in `train_config`.

    A `model_dir` that holds a run is refused, unless `continue_train` resumes it or `overwrite`
    deletes it.
    """
    if not isinstance(config, EasyRecConfig):
        with in_config_file(config):
            return train(
                load_config(config),
                seed=seed,
                threads=threads,
                device=device,
                precision=precision,
                continue_train=continue_train,
                overwrite=overwrite,
                progress=progress,
            )
    if device != "cpu":
        raise InputError(f'The device "{device}" is not supported. Use "cpu".')
    if continue_train and overwrite:
        raise InputError("Give either --continue_train or --overwrite.")
    config = _with_overrides(config, seed, precision)
    threads = use_threads(threads)
    keep_freed_memory()

    folder = ModelDir(config.model_dir)
    had_run = bool(folder.checkpoints())
    if had_run and not (continue_train or overwrite):
        raise InputError(
            f"{folder.path}: this model_dir holds a run already.\n"
            "  Add --continue_train to resume it or --overwrite to replace it, or set --model_dir."
        )
    checkpoint = folder.latest() if continue_train else None
    if checkpoint:
        _keep_seed(config, checkpoint)
    ledger = Ledger(config)
    learner = Learner(ledger.root, checkpoint.origin() if checkpoint else None)
    settings = Settings(ledger.root)
    ledger.enforce()
    if not settings.train_path:
        raise ConfigError("train_input_path\n  Set it to the files to train on.")
    run = Run(learner, settings, folder, threads)
    with folder.locked(), torch.random.fork_rng(devices=[]), torch.enable_grad():
        if folder.checkpoints() and not had_run:
            raise InputError(f"{folder.path}: another run has just used it. Set --model_dir.")
        if overwrite:
            folder.clear()
        if checkpoint:
            run.resume(checkpoint)
        run.to_end(progress)
    return TrainResult(learner.steps, run.clock.samples, run.clock.rate, run.metrics)


def _with_overrides(
    config: EasyRecConfig, seed: int | None, precision: str | None
) -> EasyRecConfig:
    config = expand(copy.deepcopy(config))
    if not config.model_dir:
        raise ConfigError("model_dir\n  Set it to the folder to save the model in.")
    if seed is not None:
        if not 0 <= seed < 2**63:
            raise InputError(f"The seed is {seed}. Give a number from 0 to 2**63 - 1.")
        config.train_config.seed = seed
    if precision is not None:
        config.train_config.precision = precision
    if config.train_config.precision == "bf16" and not torch.cpu._is_avx512_bf16_supported():
        logger.warning(
            "This processor may have no bf16 instructions, which makes bf16 much slower."
        )
    return config


def _keep_seed(config: EasyRecConfig, checkpoint: Checkpoint) -> None:
    """Rows that were never used get their values from the seed, so a run has only one."""
    seed, train_config = checkpoint.origin().seed, config.train_config
    if train_config.HasField("seed") and train_config.seed != seed:
        raise ConfigError(f"train_config.seed\n  The run began with the seed {seed}. Keep it.")
    if seed:
        train_config.seed = seed
