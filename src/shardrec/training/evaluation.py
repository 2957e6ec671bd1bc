"""Metrics over the evaluation data."""

import json
import logging
import math
import os
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.artifacts.mirror import publish
from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import open_together
from shardrec.cluster.ranks import RANKS, Ranks
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import DataError, InputError, ShardrecError
from shardrec.heads import Metrics
from shardrec.models.model import Model, targets_of
from shardrec.runtime import hardware_for, use_device, use_threads
from shardrec.sources import as_path, input_location
from shardrec.training.feed import Feed
from shardrec.training.retrieval.evaluation import evaluate_retrieval
from shardrec.whole_files import replacing

logger = logging.getLogger("shardrec")


def over_all(metrics: Metrics, ranks: Ranks) -> dict[str, float]:
    """The result for the rows of all the ranks."""
    metrics.gather(ranks)
    return ranks.from_leader(metrics.result)


def measure(model: Model, feed: Feed) -> dict[str, float]:
    """As in EasyRec, a loss is the plain mean of its batches' values, with no penalties."""
    limit, ranks = math.ceil(model.root.eval_config.num_examples / feed.batch_size), model.ranks
    metrics, sums, batches = model.network.eval().head.metrics(), defaultdict[str, float](float), 0
    with torch.no_grad():
        for step, batch in enumerate(islice(feed, math.ceil(limit / ranks.size) or None)):
            number = step * ranks.size + ranks.rank + 1
            if not batch.size or 0 < limit < number:
                model.tables.lookup(batch)  # The other ranks need its answers.
                continue
            result, targets = model.forward(batch), targets_of(batch, model.device)
            for name, value in model.losses(result, targets).items():
                sums[name] += value.item()
            if not math.isfinite(sum(sums.values())):
                raise DataError(
                    f"{feed.source.name}: the loss is not finite in batch {number}.\n"
                    "  Scale large numbers with min_val and max_val, or lower the learning_rate."
                )
            metrics.update(result.raw, targets)
            batches += 1
    totals, batches = ranks.sum_by_name(sums), int(ranks.sum(batches))
    loss = sum(totals.values()) / batches
    terms = {f"loss/loss/{name}": total / batches for name, total in totals.items()}
    return {**over_all(metrics, ranks), "loss": loss, **terms, "loss/loss/total_loss": loss}


def evaluate(
    model: str | os.PathLike[str],
    eval_input_path: Any = None,
    *,
    config: EasyRecConfig | None = None,
    threads: int | None = None,
    device: str | None = None,
    result_path: str | None = None,
) -> dict[str, float]:
    """The metrics of a `model_dir`, checkpoint or bundle, by EasyRec's names, with `global_step`.

    `eval_input_path` may be a table: Arrow, pandas, a list of dicts or a dict of lists.
    `config` takes the place of the config that the model was trained with. `result_path` is a file
    to save the metrics in as JSON, relative to the `model_dir`. For a bundle it must be absolute.
    """
    checkpoint, ranks = open_together(model), RANKS.get()
    hardware = hardware_for(use_device(device), rows_on_host=True)
    loaded = load_model(checkpoint, config, hardware, ranks)
    with as_path(eval_input_path, "eval_data") as path:
        location = path or input_location(loaded.root, "eval")
        if loaded.root.has("retrieval"):
            metrics = ranks.from_leader(
                partial(evaluate_retrieval, checkpoint, loaded, location, use_threads(threads))
            )
        elif location:
            metrics = measure(loaded, Feed(loaded, location, use_threads(threads)))
        else:
            lack = "its config names no evaluation files. Give --eval_input_path."
            raise InputError(f"{model}: {lack}")
    metrics["global_step"] = checkpoint.step
    has_home = isinstance(checkpoint, Checkpoint) or Path(result_path or "").is_absolute()
    if result_path and has_home and ranks.leads:
        _save_metrics(metrics, checkpoint.path, Path(result_path))
    return metrics


def _save_metrics(metrics: dict[str, float], checkpoint: Path, result_path: Path) -> None:
    folder = checkpoint.parent
    file = (folder.parent if folder.name == "checkpoints" else folder) / result_path
    try:
        # In a stranger's model_dir, the name may be a link to a file of the user's.
        with nullcontext(file) if result_path.is_absolute() else replacing(file) as target:
            target.write_text(json.dumps(metrics, indent=1) + "\n", encoding="utf-8")
        publish(file)
    except (OSError, ShardrecError) as error:  # A model may well be read-only.
        cause = error.strerror if isinstance(error, OSError) else error
        logger.warning("The metrics were not saved in %s: %s.", file, cause)
