"""`shardrec config show`, `edit`, `diff`, `convert` and `boundaries`."""

import json
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shardrec.cli import config_flags as flags
from shardrec.cli.arguments import Json, listed, option
from shardrec.errors import InputError, in_config_file

if TYPE_CHECKING:
    from shardrec.config.schema import EasyRecConfig

Output = Annotated[str | None, option("output", "The file to write. By default, CONFIG itself.")]


def show(
    context: typer.Context,
    config: flags.Config = None,
    pipeline_config_path: flags.ConfigPath = None,
    edit_config_json: flags.Edits = None,
    model_dir: flags.ModelDirPath = None,
    train_input_path: flags.TrainPaths = None,
    eval_input_path: flags.EvalPaths = None,
    no_expand: Annotated[bool, option("no_expand", "Keep name ranges and shared_names.")] = False,
    as_json: Json = False,
) -> None:
    """Print a config after edits and expansion.

    Its secrets are shown as ***.
    """
    from shardrec.config.redaction import without_secrets

    path = flags.config_path(config, pipeline_config_path)
    edits = flags.edits_of(context, edit_config_json)
    loaded = flags.read_config(
        path, edits, model_dir, train_input_path, eval_input_path, not no_expand
    )
    print_config(without_secrets(loaded), as_json)


def edit(
    context: typer.Context,
    config: flags.Config = None,
    pipeline_config_path: flags.ConfigPath = None,
    edit_config_json: flags.Edits = None,
    model_dir: flags.ModelDirPath = None,
    train_input_path: flags.TrainPaths = None,
    eval_input_path: flags.EvalPaths = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Change fields of a config file, and keep its comments."""
    path = flags.config_path(config, pipeline_config_path)
    edits = flags.edits_of(context, edit_config_json)
    if not (edits or model_dir or train_input_path or eval_input_path):
        raise InputError("Give an edit, such as --train_config.num_steps=100.")
    edited = flags.read_config(path, edits, model_dir, train_input_path, eval_input_path, False)
    _write(path, edited, output, as_json)


def convert(
    context: typer.Context,
    config: Annotated[str, typer.Argument(metavar="CONFIG", help="Text or JSON.")],
    output: Annotated[str, typer.Argument(metavar="OUTPUT", help="JSON if it ends in .json.")],
    edit_config_json: flags.Edits = None,
    as_json: Json = False,
) -> None:
    """Write a text config as JSON, or a JSON config as text."""
    edits = flags.edits_of(context, edit_config_json)
    _write(config, flags.read_config(config, edits, expanded=False), output, as_json)


def boundaries(
    context: typer.Context,
    config: flags.Config = None,
    pipeline_config_path: flags.ConfigPath = None,
    edit_config_json: flags.Edits = None,
    train_input_path: flags.TrainPaths = None,
    features: Annotated[
        str, option("features", 'As in "age,price". By default, each embedded RawFeature.')
    ] = "",
    bins: Annotated[
        int | None, option("bins", "The most buckets for each. By default, 16.")
    ] = None,
    table: Annotated[str | None, option("table", "A binning table, in place of the data.")] = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Set the boundaries of features' buckets.

    They come from the training data's quantiles, or from a binning table.
    """
    if table and (features or bins is not None):
        raise InputError("A --table names its features and bins. Remove --features and --bins.")
    if bins is not None and not 2 <= bins <= 10_000:
        raise InputError(f"--bins is {bins}. Give a number from 2 to 10,000.")
    from shardrec.workbench.boundaries import from_quantiles, from_table

    path = flags.config_path(config, pipeline_config_path)
    edits = flags.edits_of(context, edit_config_json)
    loaded = flags.read_config(path, edits, train_paths=train_input_path, expanded=False)
    names = listed(features)
    with in_config_file(path):
        loaded = from_table(loaded, table) if table else from_quantiles(loaded, names, bins or 16)
    _write(path, loaded, output, as_json)


def diff(
    context: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD", help="A config, or a model_dir.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Edits apply to this one.")],
    edit_config_json: flags.Edits = None,
    as_json: Json = False,
) -> None:
    """List the fields in which two configs differ, after expansion."""
    edits = flags.edits_of(context, edit_config_json)
    _print_differences(flags.read_config(old, {}), flags.read_config(new, edits), as_json)


def print_config(config: "EasyRecConfig", as_json: bool) -> None:
    from shardrec.config import to_json, to_text

    # A config is UTF-8, whatever the terminal's locale.
    sys.stdout.buffer.write((to_json(config) + "\n" if as_json else to_text(config)).encode())


def _write(path: str, config: "EasyRecConfig", output: str | None, as_json: bool) -> None:
    from shardrec import stores
    from shardrec.config import find_config, load_config
    from shardrec.config.files import source_text
    from shardrec.config.rewriting import save_like

    if stores.is_remote(output or path):
        raise InputError(f"{output or path}: a config is saved to a local file. Set --output.")
    before, file = load_config(path, expand=False), Path(output or find_config(path))
    save_like(source_text(path), config, file)
    _print_differences(before, config, as_json)
    logging.getLogger("shardrec").info("Wrote %s", file)


def _print_differences(old: "EasyRecConfig", new: "EasyRecConfig", as_json: bool) -> None:
    from shardrec.config.differences import differences

    found = list(differences(old, new))
    if as_json:
        print(json.dumps({"differences": [difference._asdict() for difference in found]}))
        return
    for path, *values in found:
        print(f"{path}: " + " -> ".join("(not set)" if v is None else str(v) for v in values))
