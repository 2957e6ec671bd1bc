"""What `shardrec check` does for WALS, which has no features to transform."""

import copy
import logging
from pathlib import Path

import numpy as np

from shardrec.config.schema import EasyRecConfig
from shardrec.retrieval.ids import UNKNOWN
from shardrec.serving.predictor import load
from shardrec.training.retrieval.wals_run import WalsSettings
from shardrec.workbench.checking.dry_run import STEPS, DryRun, run_on
from shardrec.workbench.checking.made_up_rows import made_up_dates

logger = logging.getLogger("shardrec")

_ROWS, _USERS, _ITEMS = 64, 8, 24


def check_interactions(settings: WalsSettings, threads: int) -> dict[str, int]:
    """Read and split the data as a run would, and count the rows to train on and to find."""
    seen = settings.read(threads)
    if not (held_out := seen.held_out):
        return {"train": len(seen.rows)}
    for name, numbers in (("users", held_out.users), ("items", held_out.items.values)):
        if (share := np.mean(numbers == UNKNOWN)) > 0.5:
            logger.warning("%.0f%% of the %s to evaluate are not in training.", 100 * share, name)
    return {"train": len(seen.rows), "eval": len(held_out.items.values)}


def rehearse_wals(settings: WalsSettings, scratch: Path, threads: int) -> DryRun:
    config: EasyRecConfig = copy.deepcopy(settings.model.root.raw)
    task, random = settings.task, np.random.default_rng(0)
    columns = {name: np.ones(_ROWS, int) for name in task.layout.fields}
    columns[task.user] = np.arange(_ROWS) % _USERS
    columns[task.item] = random.integers(_ITEMS, size=_ROWS)
    columns |= {task.time: np.arange(_ROWS)} if task.time else {}
    cells = {name: list(map(str, own)) for name, own in columns.items()}
    if task.time and "%" in (pattern := task.layout.fields[task.time].time_format):
        cells[task.time] = made_up_dates(columns[task.time], pattern)
    config.data_config.num_epochs = STEPS
    config.train_config.ClearField("fine_tune_checkpoint")
    result = run_on(cells, config, scratch, threads)
    load(config.model_dir, threads=threads).recommend(0, recent=[0])
    return result
