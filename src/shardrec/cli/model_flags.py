"""The flags by which `eval`, `predict` and `export` take a model, in EasyRec's ways too."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from shardrec.cli import config_flags as flags
from shardrec.cli.arguments import option
from shardrec.errors import InputError

if TYPE_CHECKING:
    from shardrec.config.schema import EasyRecConfig

Model = Annotated[
    str | None,
    typer.Argument(metavar="MODEL", help="A model_dir, checkpoint or export.", show_default=False),
]
ModelDir = Annotated[str | None, option("model_dir", "The same as MODEL.")]
Checkpoint = Annotated[str | None, option("checkpoint_path", "A checkpoint other than the latest.")]
OwnConfig = Annotated[
    str | None, option("pipeline_config_path", "Without MODEL: this config, and its model_dir.")
]


def one_model(*names: str | None) -> str | None:
    """Of MODEL and the flags that stand for it."""
    given = list(dict.fromkeys(filter(None, names)))
    if len(given) > 1:
        raise InputError(f"Both {given[0]} and {given[1]} are given as the model. Give one.")
    return given[0] if given else None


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
