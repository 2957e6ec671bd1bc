"""`shardrec eval` and `shardrec predict`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shardrec.cli import config as flags
from shardrec.cli.arguments import Device, Json, Threads, option, refuse
from shardrec.cli.processes import Nproc
from shardrec.errors import InputError

if TYPE_CHECKING:
    from shardrec.config.schema import EasyRecConfig

ALL_COLUMNS = "ALL_COLUMNS"

Model = Annotated[
    str | None,
    typer.Argument(metavar="MODEL", help="A model_dir, checkpoint or export.", show_default=False),
]
ModelDir = Annotated[str | None, option("model_dir", "The same as MODEL.")]
Checkpoint = Annotated[str | None, option("checkpoint_path", "A checkpoint other than the latest.")]
OwnConfig = Annotated[
    str | None, option("pipeline_config_path", "Without MODEL: this config, and its model_dir.")
]


def print_metrics(metrics: Mapping[str, float]) -> None:
    shown = {name: value for name, value in metrics.items() if not name.startswith("loss/")}
    for name, value in shown.items():
        print(f"{name:<{max(map(len, shown))}}  {value:.6g}")


def model_and_config(
    model: str | None, checkpoint: str | None, config: str | None, edits: Mapping[str, object]
) -> tuple[str, "EasyRecConfig | None"]:
    """Where the weights are, and the config if it is not theirs. As in EasyRec, MODEL's wins."""
    if config and not model:
        loaded = flags.read_config(config, edits)
        return checkpoint or loaded.model_dir, loaded
    if not (path := checkpoint or model):
        raise InputError("Give MODEL, --model_dir or --pipeline_config_path.")
    if not edits:
        return path, None
    from shardrec.artifacts.stored import open_stored
    from shardrec.config import edit

    return path, edit(open_stored(path).config(), edits)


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
    odps_config: Annotated[str | None, option("odps_config")] = None,
    is_on_ds: Annotated[bool, option("is_on_ds")] = False,
) -> None:
    """Evaluate a trained model."""
    refuse(odps_config=odps_config, is_on_ds=is_on_ds)
    edits = flags.edits_of(context, edit_config_json)
    path, config = model_and_config(
        model or model_dir, checkpoint_path, pipeline_config_path, edits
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
    names = [part.split()[0] for part in text.split(",") if part.strip()]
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
        float, option("tolerance", "With --expect: the difference allowed, times 1 + |value|.")
    ] = 1e-4,
    reserved_cols: Annotated[
        str, option("reserved_cols", 'Input columns to copy to the output: all, or "a,b", or "".')
    ] = ALL_COLUMNS,
    output_cols: Annotated[
        str, option("output_cols", "Outputs to write. By default, all.")
    ] = ALL_COLUMNS,
    with_header: Annotated[bool, option("with_header", "The input has a header line.")] = False,
    output_sep: Annotated[str, option("output_sep", "The separator of a .csv output.")] = ",",
    batch_size: Annotated[int, option("batch_size", "Rows to score at a time.")] = 1024,
    model_dir: ModelDir = None,
    checkpoint_path: Checkpoint = None,
    pipeline_config_path: OwnConfig = None,
    edit_config_json: flags.Edits = None,
    threads: Threads = None,
    nproc: Nproc = 1,
    device: Device = None,
    as_json: Json = False,
    saved_model_dir: Annotated[str | None, option("saved_model_dir")] = None,
    input_type: Annotated[str | None, option("input_type")] = None,
    selected_cols: flags.SelectedCols = None,
    fg_json_path: flags.FgJsonPath = None,
    ds_vector_recall: Annotated[bool, option("ds_vector_recall")] = False,
) -> None:
    """Score files with a trained model: one row out per row in, in order."""
    refuse(ds_vector_recall=ds_vector_recall)
    if not (output_path or expect):
        raise InputError("Give --output_path, or --expect to compare with EasyRec's output.")
    edits = flags.edits_of(context, edit_config_json)
    edits |= flags.rtp_edits(selected_cols)
    edits |= {"data_config.input_type": input_type} if input_type else {}
    edits |= {"data_config.with_header": True} if with_header else {}
    model = model or model_dir or saved_model_dir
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
            output_sep=output_sep,
            batch_size=batch_size,
        )
        summary |= {"rows": rows, "output_path": str(output_path)}
        lines.insert(0, f"{output_path}: {rows:,} rows")
    print(json.dumps(summary) if as_json else "\n".join(lines))
    if differs:
        raise typer.Exit(1)
