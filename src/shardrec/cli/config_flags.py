"""The flags by which any command takes a config."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from shardrec.cli.arguments import option
from shardrec.errors import InputError, in_config_file

if TYPE_CHECKING:
    from shardrec.config.schema import EasyRecConfig

Config = Annotated[
    str | None,
    typer.Argument(
        metavar="CONFIG",
        help="A pipeline config. Flags such as --train_config.num_steps=100 override its fields.",
        show_default=False,
    ),
]
ConfigPath = Annotated[str | None, option("pipeline_config_path", "The same as CONFIG.")]
Edits = Annotated[str | None, option("edit_config_json", "Edits: a JSON file, or inline JSON.")]
ModelDirPath = Annotated[str | None, option("model_dir", "In place of the config's model_dir.")]
TrainPaths = Annotated[str | None, option("train_input_path", "Files or globs to train on.")]
EvalPaths = Annotated[str | None, option("eval_input_path", "Files or globs to evaluate on.")]
SelectedCols = Annotated[
    str | None,
    option("selected_cols", "For RTP input, the labels' and features' columns: \"0,3\"."),
]
FgJsonPath = Annotated[str | None, option("fg_json_path", "The fg.json that describes RTP input.")]


def rtp_edits(selected_cols: str | None, fg_json_path: str | None) -> dict[str, object]:
    edits = {"data_config.selected_cols": selected_cols, "fg_json_path": fg_json_path}
    return {path: value for path, value in edits.items() if value}


def config_path(positional: str | None, flag: str | None) -> str:
    if (positional is None) == (flag is None):
        raise InputError("Give one config: CONFIG or --pipeline_config_path.")
    return positional or flag or ""


def in_order(*parts: Mapping[str, object]) -> dict[str, object]:
    """One after another. `|` would leave a repeated path at its first place, to be overwritten."""
    edits: dict[str, object] = {}
    for part in parts:
        edits = {path: value for path, value in edits.items() if path not in part} | dict(part)
    return edits


def edits_in(source: str | None) -> dict[str, object]:
    """Those of a file or of inline JSON."""
    from shardrec.config import read_edits

    return read_edits(source) if source else {}


def edits_of(context: typer.Context, edit_config_json: str | None) -> dict[str, object]:
    """Those of `--edit_config_json`, and then the overrides among the flags."""
    from shardrec.config.edits import edits_from_flags

    return in_order(edits_in(edit_config_json), edits_from_flags(context.obj))


def read_config(
    path: str,
    edits: Mapping[str, object],
    model_dir: str | None = None,
    train_paths: str | None = None,
    eval_paths: str | None = None,
    expanded: bool = True,
) -> "EasyRecConfig":
    """In EasyRec's order: path flags, then fg.json, edits and expansion."""
    from shardrec.config import load_config, set_input_path
    from shardrec.config.files import settle

    config = load_config(path, expand=False)
    with in_config_file(path):
        if model_dir is not None:
            config.model_dir = model_dir
        if train_paths is not None:
            set_input_path(config, "train", train_paths)
        if eval_paths is not None:
            set_input_path(config, "eval", eval_paths)
        return settle(config, edits, expanded)
