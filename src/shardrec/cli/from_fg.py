"""`shardrec config from-fg`."""

from typing import Annotated

import typer

from shardrec.cli import config_flags as flags
from shardrec.cli.arguments import Json, option, unescaped
from shardrec.cli.config import print_config
from shardrec.errors import InputError


def from_fg(
    context: typer.Context,
    fg_json: Annotated[
        str | None, typer.Argument(metavar="FG_JSON", help="RTP's list of features.")
    ] = None,
    label: Annotated[list[str] | None, option("label", 'The labels, as in "click,buy".')] = None,
    model_type: Annotated[
        str, option("model_type", "deepfm, wide_and_deep, multi_tower, esmm or dbmtl.")
    ] = "",
    output_path: Annotated[str | None, option("output_path", "Save it, and print nothing.")] = None,
    train_input_path: Annotated[
        str | None, option("train_input_path", "Files to train on.")
    ] = None,
    eval_input_path: Annotated[str | None, option("eval_input_path", "And to evaluate on.")] = None,
    selected_cols: Annotated[
        str | None, option("selected_cols", 'The columns of the labels and features: "0,3".')
    ] = None,
    input_type: Annotated[str, option("input_type", "By default, RTPInput.")] = "RTPInput",
    rtp_separator: Annotated[str, option("rtp_separator", "Between columns: a semicolon.")] = ";",
    separator: Annotated[str, option("separator", r"Between features: \002.")] = "\x02",
    incol_separator: Annotated[str, option("incol_separator", r"Within a feature: \003.")] = "\x03",
    embedding_dim: Annotated[int, option("embedding_dim", "Unless the file says: 16.")] = 16,
    batch_size: Annotated[int, option("batch_size", "By default, 1024.")] = 1024,
    num_steps: Annotated[int, option("num_steps", "Unless the file says: 1000.")] = 1000,
    edit_config_json: flags.Edits = None,
    as_json: Json = False,
    rtp_fg: Annotated[str | None, option("rtp_fg")] = None,
    is_async: Annotated[bool, option("is_async")] = False,
) -> None:
    """Make a config from RTP's fg.json."""
    if (fg_json is None) == (rtp_fg is None):
        raise InputError("Give one file: FG_JSON or --rtp_fg.")
    from shardrec.config import edit, save
    from shardrec.config.fg_draft import config_from_fg

    data = {
        "input_type": input_type,
        "batch_size": batch_size,
        "selected_cols": selected_cols,
        "separator": unescaped(separator),
        "rtp_separator": unescaped(rtp_separator),
    }
    paths = {"train_input_path": train_input_path, "eval_input_path": eval_input_path}
    config = config_from_fg(
        fg_json or rtp_fg or "",
        {"data_config": data, **paths},
        labels=[name for names in label or () for name in names.replace(",", " ").split()],
        model_type=model_type,
        embedding_dim=embedding_dim,
        incol_separator=unescaped(incol_separator),
        num_steps=num_steps,
        is_async=is_async,
    )
    edit(config, flags.edits_of(context, edit_config_json))
    if output_path:
        save(config, output_path)
    if as_json or not output_path:
        print_config(config, as_json)
