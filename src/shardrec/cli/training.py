"""`shardrec train`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from shardrec.cli import config as flags
from shardrec.cli.arguments import Json, Threads, option, refuse
from shardrec.cli.scoring import print_metrics
from shardrec.errors import in_config_file


def train(
    context: typer.Context,
    config: flags.Config = None,
    pipeline_config_path: flags.ConfigPath = None,
    model_dir: flags.ModelDirPath = None,
    train_input_path: flags.TrainPaths = None,
    eval_input_path: flags.EvalPaths = None,
    edit_config_json: flags.Edits = None,
    continue_train: Annotated[
        bool, option("continue_train", "Resume the model_dir's run.")
    ] = False,
    overwrite: Annotated[bool, option("overwrite", "Replace the model_dir's run.")] = False,
    seed: Annotated[int | None, option("seed", "For first weights, shuffling and dropout.")] = None,
    threads: Threads = None,
    device: Annotated[str, option("device", "cpu.")] = "cpu",
    precision: Annotated[str | None, option("precision", "fp32 (the default) or bf16.")] = None,
    as_json: Json = False,
    nproc: Annotated[int, option("nproc")] = 1,
    check_mode: Annotated[bool, option("check_mode")] = False,  # Every row is always checked.
    gpu: Annotated[str | None, option("gpu")] = None,
    odps_config: Annotated[str | None, option("odps_config")] = None,
    is_on_ds: Annotated[bool, option("is_on_ds")] = False,
    selected_cols: Annotated[str | None, option("selected_cols")] = None,
) -> None:
    """Train a model and evaluate it."""
    refuse(
        gpu=gpu,
        odps_config=odps_config,
        is_on_ds=is_on_ds,
        selected_cols=selected_cols,
        nproc=nproc != 1,
    )
    path = flags.config_path(config, pipeline_config_path)
    edits = flags.edits_of(context, edit_config_json)
    loaded = flags.read_config(path, edits, model_dir, train_input_path, eval_input_path)

    from shardrec.training.train import train

    with in_config_file(path):
        result = train(
            loaded,
            seed=seed,
            threads=threads,
            device=device,
            precision=precision,
            continue_train=continue_train,
            overwrite=overwrite,
        )
    if as_json:
        print(json.dumps(asdict(result)))
        return
    rate = f", {result.samples_per_second:,.0f} samples a second" if result.samples else ""
    print(f"{loaded.model_dir}: {result.steps:,} steps{rate}")
    print_metrics(result.metrics)
