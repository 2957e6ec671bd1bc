"""`shardrec check`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from shardrec.cli import config as flags
from shardrec.cli.arguments import Json, Threads, option


def check(
    context: typer.Context,
    config: flags.Config = None,
    dry_run: Annotated[
        bool, option("dry_run", "Leave the data alone: train and predict on made-up rows.")
    ] = False,
    pipeline_config_path: flags.ConfigPath = None,
    train_input_path: flags.TrainPaths = None,
    eval_input_path: flags.EvalPaths = None,
    edit_config_json: flags.Edits = None,
    selected_cols: flags.SelectedCols = None,
    fg_json_path: flags.FgJsonPath = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Report the fields that are not honoured, and faults in the data."""
    path = flags.config_path(config, pipeline_config_path)
    edits = flags.rtp_edits(selected_cols, fg_json_path) | flags.edits_of(context, edit_config_json)
    loaded = flags.read_config(path, edits, None, train_input_path, eval_input_path)

    from shardrec.workbench.check import check

    report = check(loaded, dry_run=dry_run, threads=threads)
    print(json.dumps({"ok": report.ok, **asdict(report)}) if as_json else f"{report}")
    if not report.ok:
        raise typer.Exit(1)
