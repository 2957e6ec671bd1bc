"""`shardrec eval` and `shardrec predict`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from shardrec.cli import config_flags as flags
from shardrec.cli.arguments import Device, Json, Threads, cloud_option, listed, option, unescaped
from shardrec.cli.model_flags import (
    Checkpoint,
    Model,
    ModelDir,
    OwnConfig,
    model_and_config,
    one_model,
)
from shardrec.cli.processes import Nproc
from shardrec.errors import InputError

ALL_COLUMNS = "ALL_COLUMNS"


def print_metrics(metrics: Mapping[str, float]) -> None:
    shown = {name: value for name, value in metrics.items() if not name.startswith("loss/")}
    for name, value in shown.items():
        print(f"{name:<{max(map(len, shown))}}  {value:.6g}")


def evaluate(
    context: typer.Context,
    model: Model = None,
    eval_input_path: flags.EvalPaths = None,
    model_dir: ModelDir = None,
    checkpoint_path: Checkpoint = None,
    pipeline_config_path: OwnConfig = None,
    edit_config_json: flags.Edits = None,
    eval_result_path: Annotated[
        str, option("eval_result_path", "Where under the model_dir to save the metrics as JSON.")
    ] = "eval_result.txt",
    threads: Threads = None,
    nproc: Nproc = 1,
    device: Device = None,
    as_json: Json = False,
    distribute_eval: Annotated[bool, option("distribute_eval")] = False,  # Any ranks take part.
    odps_config: Annotated[str | None, cloud_option("odps_config")] = None,
    is_on_ds: Annotated[bool, cloud_option("is_on_ds")] = False,
) -> None:
    """Evaluate a trained model."""
    edits = flags.edits_of(context, edit_config_json)
    path, config = model_and_config(
        one_model(model, model_dir), checkpoint_path, pipeline_config_path, edits
    )

    from shardrec.training.evaluation import evaluate

    metrics = evaluate(
        path,
        eval_input_path,
        config=config,
        threads=threads,
        device=device,
        result_path=eval_result_path,
    )
    if as_json:
        print(json.dumps({"metrics": metrics}))
    else:
        print_metrics(metrics)


def _names(text: str) -> list[str] | None:
    """EasyRec lets a type follow each name, as in "probs float"."""
    names = [part.split()[0] for part in listed(text)]
    return None if names == [ALL_COLUMNS] else names


def predict(
    context: typer.Context,
    input_path: Annotated[str, option("input_path", "Files or globs in the training layout.")],
    model: Model = None,
    output_path: Annotated[
        Path | None, option("output_path", "A .csv, .tsv, .parquet or .jsonl file.")
    ] = None,
    expect: Annotated[
        Path | None, option("expect", "EasyRec's output for these rows. Exit 1 if ours differs.")
    ] = None,
    tolerance: Annotated[
        float, option("tolerance", "For --expect, times 1 + |value|. By default, 0.0001.")
    ] = 1e-4,
    reserved_cols: Annotated[
        str,
        option("reserved_cols", 'Input columns to copy: "a,b", or "" for none. By default, all.'),
    ] = ALL_COLUMNS,
    output_cols: Annotated[
        str, option("output_cols", "Outputs to write. By default, all.")
    ] = ALL_COLUMNS,
    with_header: Annotated[bool, option("with_header", "The input has a header line.")] = False,
    output_sep: Annotated[str, option("output_sep", "The separator of a .csv output.")] = ",",
    batch_size: Annotated[int, option("batch_size", "Rows at a time. By default, 1024.")] = 1024,
    model_dir: ModelDir = None,
    checkpoint_path: Checkpoint = None,
    pipeline_config_path: OwnConfig = None,
    edit_config_json: flags.Edits = None,
    threads: Threads = None,
    nproc: Nproc = 1,
    device: Device = None,
    saved_model_dir: Annotated[str | None, option("saved_model_dir")] = None,
    input_type: Annotated[str | None, option("input_type")] = None,
    selected_cols: flags.SelectedCols = None,
    fg_json_path: flags.FgJsonPath = None,
    as_json: Json = False,
    ds_vector_recall: Annotated[bool, cloud_option("ds_vector_recall")] = False,
) -> None:
    """Score files with a trained model.

    There is one row out for each row in, in order.
    """
    if not (output_path or expect):
        raise InputError("Give --output_path, or --expect to compare with EasyRec's output.")
    layout = {"selected_cols": selected_cols, "input_type": input_type, "with_header": with_header}
    edits = flags.in_order(
        flags.edits_of(context, edit_config_json),
        {f"data_config.{name}": value for name, value in layout.items() if value},
    )
    model = one_model(model, model_dir, saved_model_dir)
    path, config = model_and_config(model, checkpoint_path, pipeline_config_path, edits)
    if fg_json_path:
        from shardrec.artifacts.stored import open_stored
        from shardrec.config import expand
        from shardrec.config.fg_json import order_inputs_by

        config = expand(config or open_stored(path).config())
        order_inputs_by(config, fg_json_path)

    from shardrec.serving.predictor import load

    predictor = load(path, config=config, threads=threads, device=device)
    summary, lines, differs = dict[str, object](), [], False
    if expect:  # First, since the output may be about to replace that very file.
        from shardrec.workbench.importing.expectation import compare_outputs

        outputs = _names(output_cols)
        comparison = compare_outputs(predictor, input_path, expect, outputs, tolerance, batch_size)
        summary |= {"rows": comparison.rows, "expect": {"ok": comparison.ok, **asdict(comparison)}}
        lines, differs = [str(comparison)], not comparison.ok
    if output_path:
        rows = predictor.predict_files(
            input_path,
            output_path,
            reserved_cols=_names(reserved_cols),
            output_cols=_names(output_cols),
            output_sep=unescaped(output_sep),
            batch_size=batch_size,
        )
        summary |= {"rows": rows, "output_path": str(output_path)}
        lines.insert(0, f"{output_path}: {rows:,} rows")
    print(json.dumps(summary) if as_json else "\n".join(lines))
    if differs:
        raise typer.Exit(1)
