"""`shardrec check`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from shardrec.cli import config_flags as flags
from shardrec.cli.arguments import Json, Threads, option


def check(
    context: typer.Context,
    config: flags.Config = None,
    dry_run: Annotated[
        bool, option("dry_run", "Leave the data alone: train and predict on made-up rows.")
    ] = False,
    against: Annotated[
        str | None, option("against", "A MODEL, with whose data to compare the training data.")
    ] = None,
    max_row_factor: Annotated[
        float | None,
        option("max_row_factor", "--against: times more or fewer rows. By default, 2."),
    ] = None,
    max_label_change: Annotated[
        float | None,
        option("max_label_change", "--against: as a share of a label's rate. By default, 0.3."),
    ] = None,
    max_empty_change: Annotated[
        float | None,
        option("max_empty_change", "--against: in a column's empty share. By default, 0.2."),
    ] = None,
    max_unseen_rise: Annotated[
        float | None,
        option("max_unseen_rise", "--against: in the share of unseen ids. By default, 0.3."),
    ] = None,
    pipeline_config_path: flags.ConfigPath = None,
    train_input_path: flags.TrainPaths = None,
    eval_input_path: flags.EvalPaths = None,
    edit_config_json: flags.Edits = None,
    selected_cols: flags.SelectedCols = None,
    fg_json_path: flags.FgJsonPath = None,
    nproc: Annotated[int, option("nproc", "Plan memory for this many ranks a machine.")] = 1,
    nnodes: Annotated[int, option("nnodes", "Plan memory for this many machines.")] = 1,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Find faults in a config and its data.

    Each field that is set and not honoured is reported. Exit 1 if anything must be fixed.
    """
    path = flags.config_path(config, pipeline_config_path)
    edits = flags.in_order(
        flags.rtp_edits(selected_cols, fg_json_path), flags.edits_of(context, edit_config_json)
    )
    loaded = flags.read_config(path, edits, None, train_input_path, eval_input_path)

    from shardrec import DataLimits, check

    named = {
        "max_row_factor": max_row_factor,
        "max_label_change": max_label_change,
        "max_empty_change": max_empty_change,
        "max_unseen_rise": max_unseen_rise,
    }
    given = {name: value for name, value in named.items() if value is not None}
    limits = DataLimits(**given) if given else None
    report = check(
        loaded,
        dry_run=dry_run,
        against=against,
        limits=limits,
        threads=threads,
        nproc=nproc,
        nnodes=nnodes,
    )
    print(json.dumps({"ok": report.ok, **asdict(report)}) if as_json else f"{report}")
    if not report.ok:
        raise typer.Exit(1)
