"""`shardrec export`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from shardrec.cli import config_flags as flags
from shardrec.cli.arguments import Json, Threads, listed, option
from shardrec.cli.model_flags import (
    Checkpoint,
    Model,
    ModelDir,
    OwnConfig,
    model_and_config,
    one_model,
)
from shardrec.errors import InputError


def export(
    context: typer.Context,
    export_dir: Annotated[str, option("export_dir", "A new or empty folder, or a bundle.")],
    model: Model = None,
    format: Annotated[str, option("format", "bundle, or onnx to add model.onnx.")] = "bundle",
    versioned: Annotated[bool, option("versioned", "Add a folder EXPORT_DIR/VERSION.")] = False,
    keep: Annotated[int | None, option("keep", "With --versioned: how many to keep.")] = None,
    precision: Annotated[str, option("precision", "Of the tables: fp32, fp16 or int8.")] = "fp32",
    eval_input_path: Annotated[
        str | None, option("eval_input_path", "Rows to measure the cost of --precision on.")
    ] = None,
    tower: Annotated[str | None, option("tower", "Only the user or the item tower.")] = None,
    asset_files: Annotated[str, option("asset_files", 'More files to carry: "a,b".')] = "",
    export_done_file: Annotated[
        str, option("export_done_file", "A file to write in the export when it is whole.")
    ] = "",
    model_dir: ModelDir = None,
    checkpoint_path: Checkpoint = None,
    pipeline_config_path: OwnConfig = None,
    edit_config_json: flags.Edits = None,
    threads: Threads = None,
    as_json: Json = False,
    clear_export: Annotated[bool, option("clear_export")] = False,
    verbose: Annotated[bool, option("verbose")] = False,  # There is no more to say.
) -> None:
    """Write a model as a self-contained bundle.

    It holds all that serving and scoring need.
    """
    if export_done_file.removeprefix("./") in ("bundle.json", "model.onnx"):
        raise InputError(f"{export_done_file} is a file of the export. Give another name.")
    edits = flags.edits_of(context, edit_config_json)
    path, config = model_and_config(
        one_model(model, model_dir), checkpoint_path, pipeline_config_path, edits
    )

    from shardrec import export, stores

    result = export(
        path,
        export_dir,
        format=format,
        versioned=versioned,
        keep=1 if clear_export and versioned else keep,
        precision=precision,
        tower=tower,
        asset_files=listed(asset_files),
        eval_input_path=eval_input_path,
        config=config,
        threads=threads,
    )
    if export_done_file:
        with stores.written(f"{result.path}/{export_done_file}") as file:
            file.write_text("ExportDone", encoding="utf-8")
    if as_json:
        print(json.dumps(asdict(result)))
        return
    print(f"{result.path}: version {result.version}, from step {result.step:,}")
    for name, value in result.metrics.items():
        width = max(map(len, result.metrics))
        print(f"{name:<{width}}  {value:.6g} ({result.metric_changes[name]:+.2g} by {precision})")
