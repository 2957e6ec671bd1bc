"""The flags that many commands share, and how any flag is declared."""

from typing import Annotated, Any

import typer

from shardrec.errors import InputError


def option(name: str, help: str = "") -> Any:
    """A flag in EasyRec's spelling. One with no help is accepted, but not listed."""
    return typer.Option(f"--{name}", help=help, hidden=not help, show_default=False)


Json = Annotated[bool, option("json", "Print one JSON object.")]
Threads = Annotated[int | None, option("threads", "Threads to use. By default, one per core.")]
Device = Annotated[
    str | None, option("device", "cpu, cuda or cuda:N. By default, the GPU if there is one.")
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model_dir, checkpoint or export.")]


def listed(*texts: str) -> list[str]:
    """The names in flags such as "a, b"."""
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def refuse_cloud_flags(**flags: object) -> None:
    for name, value in flags.items():
        if value:
            raise InputError(
                f"--{name} is not supported. It is for Alibaba's cloud. Remove it, and give the"
                " data as files."
            )
