"""`shardrec init`."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from shardrec.cli.arguments import Json, option, unescaped
from shardrec.errors import InputError

_LABEL = "The column to predict: NAME, NAME=A|B or NAME>=4. Several give a multi-task model."
_OUTPUT = "The config to write: model.config. For two stages, a folder: recommender."


def init(
    data: Annotated[str, typer.Argument(metavar="DATA", help="CSV, Parquet or MindRecord.")],
    label: Annotated[list[str] | None, option("label", _LABEL)] = None,
    output: Annotated[str | None, option("output", _OUTPUT)] = None,
    eval_input_path: Annotated[
        str | None, option("eval_input_path", "Rows to evaluate on. By default, some are held out.")
    ] = None,
    model: Annotated[
        str | None, option("model", "deepfm, dcn, ...; for several labels mmoe, ple, ...")
    ] = None,
    user: Annotated[str | None, option("user", "For two stages: the column of who chose.")] = None,
    item: Annotated[str | None, option("item", "And the column of what was chosen.")] = None,
    users: Annotated[str | None, option("users", "A table with a row for each user.")] = None,
    items: Annotated[str | None, option("items", "A table with a row for each item.")] = None,
    time: Annotated[str | None, option("time", "The column of when a row happened.")] = None,
    time_format: Annotated[str | None, option("time_format", "As in %d/%m/%Y.")] = None,
    ignore: Annotated[
        list[str] | None, option("ignore", "A column not to learn from. Repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None, option("keep", "A column to keep despite a warning. Repeatable.")
    ] = None,
    columns: Annotated[str, option("columns", "The names for a file with no header: a,b,c.")] = "",
    separator: Annotated[str | None, option("separator", "By default, it is worked out.")] = None,
    encoding: Annotated[str, option("encoding", "By default, utf-8.")] = "utf-8",
    overwrite: Annotated[bool, option("overwrite", "Replace what an earlier init wrote.")] = False,
    as_json: Json = False,
) -> None:
    """Draft a config from your own data.

    With --label, from a file of rows, it predicts a column. With --user and --item, from a file
    of events, there are two: a retriever and a ranker. They train as they are.
    """
    is_two_stages = bool(user or item or users or items)
    if not (user and item if is_two_stages else label):
        raise InputError("Give --label to predict a column, or --user and --item to recommend.")
    if is_two_stages and eval_input_path:
        raise InputError("Two stages hold out the latest events. Leave --eval_input_path out.")
    from shardrec.workbench.drafting import ranking, two_stages
    from shardrec.workbench.drafting.saving import as_flags, check_free
    from shardrec.workbench.drafting.survey import Options

    names = [name.strip() for name in columns.split(",")] if columns else []
    separator = separator and unescaped(separator)
    options = Options(time, time_format, ignore or (), keep or (), names, separator, encoding)
    inputs = [data, eval_input_path, users, items]
    with as_flags():
        if user and item:
            folder = Path(output or "recommender")
            check_free([folder / name for name in two_stages.FILES], inputs, overwrite)
            sides = two_stages.Side(user, users), two_stages.Side(item, items)
            draft = two_stages.draft(data, *sides, label or (), model, folder, options)
        else:
            file = Path(output or "model.config")
            check_free([file], inputs, overwrite)
            draft = ranking.draft(data, label or (), eval_input_path, model, file, options)
    found: dict[str, Any] = {
        "configs": draft.configs,
        "labels": {one.name: one.meaning for one in draft.labels},
        "columns": {one.name: one.kind for one in draft.columns if not one.left_out},
        "left_out": {one.name: one.left_out for one in draft.columns if one.left_out},
    }
    if as_json:
        print(json.dumps(found))
        return
    print(*draft.summary(), "Next:", sep="\n")
    for config in draft.configs:
        print(f"  shardrec train {shlex.quote(config)}")
    print(f"  shardrec serve {' --ranker '.join(map(shlex.quote, draft.configs.values()))}")
