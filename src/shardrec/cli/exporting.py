"""`shardrec export`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from shardrec.cli import config as flags
from shardrec.cli import scoring
from shardrec.cli.arguments import Json, Threads, option


def export(
    context: typer.Context,
    export_dir: Annotated[str, option("export_dir", "A new or empty folder, or a bundle.")],
    model: scoring.Model = None,
    versioned: Annotated[bool, option("versioned", "Add a folder EXPORT_DIR/VERSION.")] = False,
    model_dir: scoring.ModelDir = None,
    checkpoint_path: scoring.Checkpoint = None,
    pipeline_config_path: scoring.OwnConfig = None,
    edit_config_json: flags.Edits = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Write a model as a self-contained bundle, to serve or to score with."""
    edits = flags.edits_of(context, edit_config_json)
    path, config = scoring.model_and_config(
        model or model_dir, checkpoint_path, pipeline_config_path, edits
    )

    from shardrec.training.exporting import export

    result = export(path, export_dir, versioned=versioned, config=config, threads=threads)
    print(json.dumps(asdict(result)) if as_json else f"{result.path}: version {result.version}")
