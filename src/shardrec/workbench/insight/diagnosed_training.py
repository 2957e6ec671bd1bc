"""`shardrec.train`: a run, and then a warning if its model learned nothing."""

from contextlib import nullcontext
from functools import wraps
from typing import Any

import torch

from shardrec.config import load_config
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import in_config_file
from shardrec.sources import as_path
from shardrec.training import train as training
from shardrec.workbench.insight.diagnosis import warn_of_no_learning


@wraps(training.train)
def train(
    config: Any, *, train_data: Any = None, eval_data: Any = None, **options: Any
) -> training.TrainResult:
    with (
        nullcontext() if isinstance(config, EasyRecConfig) else in_config_file(config),
        # Tables in memory keep their paths until the diagnosis has read them.
        as_path(train_data, "train_data") as train_path,
        as_path(eval_data, "eval_data") as eval_path,
    ):
        config = config if isinstance(config, EasyRecConfig) else load_config(config)
        result = training.train(config, train_data=train_path, eval_data=eval_path, **options)
        if options.get("progress", True):
            with torch.random.fork_rng(devices=[]):  # Building a model draws first weights.
                warn_of_no_learning(config, result.metrics, options.get("threads"))
        return result
