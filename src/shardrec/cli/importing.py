"""`shardrec import-checkpoint`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from shardrec.cli import config_flags as flags
from shardrec.cli.arguments import Json, option
from shardrec.errors import InputError, in_config_file


def import_checkpoint(
    context: typer.Context,
    model_dir: Annotated[str, option("model_dir", "The new folder for the model.")],
    config: flags.Config = None,
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="SOURCE",
            help="EasyRec's model_dir, a checkpoint's prefix, a SavedModel's folder or an .npz.",
            show_default=False,
        ),
    ] = None,
    pipeline_config_path: flags.ConfigPath = None,
    edit_config_json: flags.Edits = None,
    overwrite: Annotated[bool, option("overwrite", "Replace the model_dir's run.")] = False,
    as_json: Json = False,
) -> None:
    """Turn a model that EasyRec trained into a model_dir."""
    if pipeline_config_path and source is None:
        config, source = None, config
    path = flags.config_path(config, pipeline_config_path)
    if source is None:
        raise InputError("Give SOURCE, the trained model, after CONFIG.")
    loaded = flags.read_config(path, flags.edits_of(context, edit_config_json))

    from shardrec.workbench.importing.checkpoint import import_checkpoint

    with in_config_file(path):
        result = import_checkpoint(loaded, source, model_dir, overwrite=overwrite)
    if as_json:
        print(json.dumps({"model_dir": model_dir, **asdict(result)}))
    else:
        print(
            f"{model_dir}: {result.variables:,} variables at step {result.steps:,}, "
            f"{result.with_optimizer_state:,} of them with the optimizer's state"
        )
