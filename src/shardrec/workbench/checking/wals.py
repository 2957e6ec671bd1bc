"""What `shardrec check` does for WALS, which has no features to transform."""

import copy
import logging
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from shardrec.config.schema import EasyRecConfig
from shardrec.retrieval.ids import UNKNOWN
from shardrec.serving.predictor import load
from shardrec.training.retrieval.wals_run import WalsSettings
from shardrec.training.train import train
from shardrec.workbench.checking.dry_run import DryRun
from shardrec.workbench.checking.made_up_rows import make_up_side_tables, write_csv

logger = logging.getLogger("shardrec")

_STEPS, _ROWS, _USERS, _ITEMS = 3, 64, 8, 24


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
    task, path, scores = settings.task, scratch / "rows.csv", scratch / "scores.parquet"
    random = np.random.default_rng(0)
    columns = {name: np.ones(_ROWS, int) for name in task.layout.fields}
    columns[task.user] = np.arange(_ROWS) % _USERS
    columns[task.item] = random.integers(_ITEMS, size=_ROWS)
    columns |= {task.time: np.arange(_ROWS)} if task.time else {}
    cells = {name: list(map(str, own)) for name, own in columns.items()}
    write_csv(cells, task.layout, path)
    make_up_side_tables(config, cells, scratch)
    config.data_config.input_type = config.data_config.CSVInput
    config.data_config.num_epochs = config.train_config.num_steps = _STEPS
    for field in ("fine_tune_checkpoint", "dead_line"):
        config.train_config.ClearField(field)
    config.retrieval.ClearField("holdout_from")
    config.model_dir, config.train_input_path = str(scratch / "model"), str(path)
    config.eval_input_path = str(path) if task.holdout == "NONE" else ""
    result = train(config, threads=threads, progress=False)
    model = load(config.model_dir, threads=threads)
    model.recommend(0, recent=[0])
    count = model.predict_files(path, scores)
    return DryRun(result.steps, count, result.metrics, pq.read_schema(scores).names)
