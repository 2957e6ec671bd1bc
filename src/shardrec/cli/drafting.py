"""`shardrec init`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from shardrec.cli.arguments import Json, option
from shardrec.errors import InputError

_LABEL = "The column to predict: NAME, NAME=A|B or NAME>=4. Several give a multi-task model."


def init(
    data: Annotated[str, typer.Argument(metavar="DATA", help="CSV, Parquet or MindRecord.")],
    label: Annotated[list[str] | None, option("label", _LABEL)] = None,
    output: Annotated[str, option("output", "The config to write: model.config.")] = "model.config",
    eval_input_path: Annotated[
        str | None, option("eval_input_path", "Rows to evaluate on. By default, some are held out.")
    ] = None,
    model: Annotated[
        str | None, option("model", "deepfm, dcn, ...; for several labels mmoe, ple, ...")
    ] = None,
    model_dir: Annotated[
        str | None, option("model_dir", "By default runs/NAME, beside NAME.config.")
    ] = None,
    time: Annotated[str | None, option("time", "The column of when a row happened.")] = None,
    time_format: Annotated[str | None, option("time_format", "As in %d/%m/%Y.")] = None,
    ignore: Annotated[list[str] | None, option("ignore", "A column not to learn from.")] = None,
    keep: Annotated[list[str] | None, option("keep", "A column to keep despite a warning.")] = None,
    columns: Annotated[str, option("columns", "The names for a file with no header: a,b,c.")] = "",
    separator: Annotated[str | None, option("separator", "If it is not found rightly.")] = None,
    encoding: Annotated[str, option("encoding", "By default, utf-8.")] = "utf-8",
    overwrite: Annotated[bool, option("overwrite", "Replace the config.")] = False,
    as_json: Json = False,
) -> None:
    """Draft a config from a file of rows. It trains as it is."""
    if not label:
        raise InputError("Name the column to predict with --label.")
    from shardrec.workbench.drafting.ranking import Options, draft_ranking
    from shardrec.workbench.drafting.saving import as_flags, check_free, write_config

    file = Path(output)
    check_free([file], [data, eval_input_path], overwrite)
    names = [name.strip() for name in columns.split(",")] if columns else []
    separator = separator and separator.replace(r"\t", "\t")
    options = Options(time, time_format, ignore or (), keep or (), names, separator, encoding)
    folder = model_dir or str(file.parent / "runs" / file.stem)
    with as_flags():
        config, found = draft_ranking(data, label, eval_input_path, model, folder, options)
    write_config(config, file)
    kinds = {column.name: column.kind for column in found if not column.left_out}
    left_out = {column.name: column.left_out for column in found if column.left_out}
    if as_json:
        print(
            json.dumps(
                {"config": output, "model_dir": folder, "columns": kinds, "left_out": left_out}
            )
        )
        return
    print(config["#"].splitlines()[1])
    print(f"Wrote {output}. Next: shardrec train {shlex.quote(output)}")
