"""`shardrec train`."""

import json
import os
from dataclasses import asdict
from typing import Annotated

import typer

from shardrec.cli import config_flags as flags
from shardrec.cli.arguments import Device, Json, Threads, cloud_option, option
from shardrec.cli.processes import Nproc
from shardrec.cli.scoring import print_metrics
from shardrec.errors import in_config_file


def _limit_gpus(gpus: str | None) -> None:
    """This runs as the flags are parsed, since the ranks count the GPUs when they meet."""
    if gpus is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus


def train(
    context: typer.Context,
    config: flags.Config = None,
    pipeline_config_path: flags.ConfigPath = None,
    model_dir: flags.ModelDirPath = None,
    train_input_path: flags.TrainPaths = None,
    eval_input_path: flags.EvalPaths = None,
    edit_config_json: flags.Edits = None,
    selected_cols: flags.SelectedCols = None,
    fg_json_path: flags.FgJsonPath = None,
    continue_train: Annotated[
        bool, option("continue_train", "Resume the model_dir's run, or start one.")
    ] = False,
    overwrite: Annotated[bool, option("overwrite", "Replace the model_dir's run.")] = False,
    fine_tune_checkpoint: Annotated[
        str | None, option("fine_tune_checkpoint", "A model_dir or checkpoint to start from.")
    ] = None,
    ignore_finetune_ckpt_error: Annotated[
        bool, option("ignore_finetune_ckpt_error", "Start afresh if there is none at that path.")
    ] = False,
    fit_on_eval: Annotated[
        bool, option("fit_on_eval", "After the last evaluation, train on its rows too.")
    ] = False,
    fit_on_eval_steps: Annotated[
        int | None, option("fit_on_eval_steps", "The most steps to take on those rows.")
    ] = None,
    hpo_param_path: Annotated[
        str | None, option("hpo_param_path", 'Further edits: a file of {"param": {PATH: VALUE}}.')
    ] = None,
    hpo_metric_save_path: Annotated[
        str | None, option("hpo_metric_save_path", "A file to get a JSON line per evaluation.")
    ] = None,
    seed: Annotated[int | None, option("seed", "For first weights, shuffling and dropout.")] = None,
    threads: Threads = None,
    nproc: Nproc = 1,
    device: Device = None,
    precision: Annotated[
        str | None, option("precision", "fp32 (the default), bf16 if faster, or bf16_forced.")
    ] = None,
    as_json: Json = False,
    check_mode: Annotated[bool, option("check_mode")] = False,  # Every row is always checked.
    gpu: Annotated[str | None, typer.Option("--gpu", hidden=True, callback=_limit_gpus)] = None,
    odps_config: Annotated[str | None, cloud_option("odps_config")] = None,
    is_on_ds: Annotated[bool, cloud_option("is_on_ds")] = False,
) -> None:
    """Train a model and evaluate it."""
    path = flags.config_path(config, pipeline_config_path)
    of_flags = flags.rtp_edits(selected_cols, fg_json_path)
    if fine_tune_checkpoint is not None:
        of_flags["train_config.fine_tune_checkpoint"] = fine_tune_checkpoint
    edits = flags.in_order(
        of_flags, flags.edits_of(context, edit_config_json), flags.edits_in(hpo_param_path)
    )
    loaded = flags.read_config(path, edits, model_dir, train_input_path, eval_input_path)

    from shardrec import train

    with in_config_file(path):
        result = train(
            loaded,
            seed=seed,
            threads=threads,
            device=device,
            precision=precision,
            continue_train=continue_train,
            overwrite=overwrite,
            fit_on_eval=fit_on_eval,
            fit_on_eval_steps=fit_on_eval_steps,
            ignore_finetune_ckpt_error=ignore_finetune_ckpt_error,
            hpo_metric_save_path=hpo_metric_save_path,
        )
    if as_json:
        print(json.dumps(asdict(result)))
        return
    rate = f", {result.samples_per_second:,.0f} samples a second" if result.samples else ""
    print(f"{loaded.model_dir}: {result.steps:,} steps{rate}")
    print_metrics(result.metrics)
