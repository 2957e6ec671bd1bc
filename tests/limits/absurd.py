"""Absurd values in each numeric field that the recorded models set, and in the loop's fields.

The tests try the worst values of each field. For the rest: python -m limits.absurd all
"""

import contextlib
import copy
import logging
import math
import sys
from pathlib import Path

import torch
from limits import capped
from support import DATA

import shardrec
from shardrec.config.ledger import Ledger
from shardrec.config.selection import messages_in
from shardrec.config.verdicts import VERDICTS
from shardrec.models.model import targets_of
from shardrec.sources import open_source, windows
from shardrec.training.learner import Learner

_OF_THE_LOOP = ("TrainConfig", "DatasetConfig", "EvalConfig", "ExportConfig")
_IDLE = VERDICTS.keys() - {"DatasetConfig.cache_megabytes"}


def values_for(field):
    worst, others = {
        field.CPPTYPE_FLOAT: ([math.nan, -1], [3e38, 0]),
        field.CPPTYPE_DOUBLE: ([math.nan, -1], [1e308, 0]),
        field.CPPTYPE_INT32: ([2**31 - 1], [-2, 0]),
        field.CPPTYPE_UINT32: ([2**32 - 1], [0]),
        field.CPPTYPE_INT64: ([2**63 - 1], [-2, 0]),
        field.CPPTYPE_UINT64: ([2**64 - 1], [0]),
    }.get(field.cpp_type, ([], []))
    return worst + others if "all" in sys.argv else worst


def changed(config, path, field, value):
    message = dict(messages_in(config := copy.deepcopy(config), ""))[path]
    if field.is_repeated:
        getattr(message, field.name)[0] = value
    else:
        setattr(message, field.name, value)
    return config


def step(config):
    """One step of training, and one of evaluation."""
    model = (learner := Learner(Ledger(config).root)).model
    source = open_source(model.layout, "rows.csv", model.plan.columns(labelled=True))
    batch = model.plan.transform(next(windows(source, batch_size=16)).table[:16], labelled=True)
    learner.step(batch)
    with torch.no_grad():
        metrics = model.network.eval().head.metrics()
        metrics.update(model.forward(batch).raw, targets_of(batch))
        metrics.result()


def train(config):
    shardrec.train(config, threads=1, progress=False, overwrite=True)


def _is_honoured(field):
    return not field.is_repeated and field.full_name.removeprefix("shardrec.") not in _IDLE


def of_the_loop():
    folder = DATA / "models" / "dcn"
    edits = {f"{role}_input_path": folder / "rows.csv" for role in ("train", "eval")}
    edits |= {"model_dir": Path("run").absolute(), "export_config.exporter_type": "none"}
    edits |= {"train_config.num_steps": 2, "data_config.num_epochs": 1}
    train(config := shardrec.load_config(folder / "pipeline.config", edits))
    for path, message in messages_in(config, ""):
        if message.DESCRIPTOR.name in _OF_THE_LOOP:
            for field in (it for it in message.DESCRIPTOR.fields if _is_honoured(it)):
                for value in values_for(field):
                    outcome = capped.outcome(train, changed(config, path, field, value))
                    yield f"{field.full_name} = {value}", outcome


def of_the_models():
    tried = set()
    for folder in sorted((DATA / "models").iterdir()):
        config, new = shardrec.load_config(folder / "pipeline.config"), []
        for path, message in messages_in(config, ""):
            for field, _ in message.ListFields() * (message.DESCRIPTOR.name not in _OF_THE_LOOP):
                if field not in tried and values_for(field):
                    tried.add(field)
                    new += [(path, field, value) for value in values_for(field)]
        with contextlib.chdir(folder):
            if new:
                step(config)  # Kernels compile outside the cap on time.
            for path, field, value in new:
                outcome = capped.outcome(step, changed(config, path, field, value))
                yield f"{field.full_name} = {value}", outcome


if __name__ == "__main__":
    logging.disable()
    capped.report(pair for part in (of_the_loop, of_the_models) for pair in part())
