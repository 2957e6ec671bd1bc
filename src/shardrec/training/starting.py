"""Where a network's run starts: at its own checkpoint, at a model to fine-tune, or afresh."""

from functools import partial

import torch

from shardrec.artifacts.checkpoint import Checkpoint, TrainingState
from shardrec.artifacts.model_dir import ModelDir
from shardrec.config.ledger import Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.embedding.hardware import HOST
from shardrec.errors import ConfigError
from shardrec.runtime import hardware_for
from shardrec.training.fit_on_eval import FitOnEval
from shardrec.training.initial_vectors import load_initial_vectors
from shardrec.training.learner import Learner
from shardrec.training.memory_plan import require_room
from shardrec.training.run import Run
from shardrec.training.settings import Settings


def start_network(
    config: EasyRecConfig,
    folder: ModelDir,
    threads: int,
    checkpoint: Checkpoint | None,
    ignore_missing_start: bool,
    device: torch.device,
    fit_steps: int | None,
) -> Run:
    """It changes nothing in the folder. `fit_steps` is None without --fit_on_eval."""
    ledger = Ledger(config)
    root, settings = ledger.root, Settings(ledger.root)
    hardware = hardware_for(device, settings.rows_on_host)
    rows_on_gpu = device.type == "cuda" and hardware.records is not HOST.records
    free = torch.cuda.mem_get_info(device)[0] if rows_on_gpu else None
    vet = partial(require_room, settings=settings, device_free=free)

    state = checkpoint.training() if checkpoint else TrainingState()
    tuning = None if checkpoint else settings.fine_tuning
    source = tuning.find(ignore_missing_start) if tuning else None
    if checkpoint:
        learner = Learner(root, checkpoint.origin(), state.notes.get("adam_age", 0), hardware)
        vet(learner.model, start=checkpoint)
    elif tuning and source:
        learner = tuning.learner(root, source, hardware, partial(vet, start=source))
    else:
        learner = Learner(root, hardware=hardware)
        vet(learner.model, start=None)
        load_initial_vectors(learner.model)
    ledger.enforce()
    if not settings.train_path:
        raise ConfigError("train_input_path\n  Set it to the files to train on.")

    fit = None if fit_steps is None else FitOnEval(learner.model, settings, threads, fit_steps)
    run = Run(learner, settings, folder, threads, fit)
    if checkpoint:
        run.resume(checkpoint, state)
    elif source and settings.order.is_endless:
        run.data.follow(source.training().notes.get("position"))
    return run
