"""The flags that many commands share, and how any flag is declared."""

from typing import Annotated, Any

import typer

from shardrec.errors import InputError


def option(name: str, help: str = "") -> Any:
    """A flag in EasyRec's spelling. One with no help is accepted, but not listed."""
    return typer.Option(f"--{name}", help=help, hidden=not help, show_default=False)


def cloud_option(name: str) -> Any:
    """One of EasyRec's flags that is known only so as to be refused with the reason."""

    def refuse(value: object) -> None:
        if value:
            raise InputError(
                f"--{name} is not supported. It is for Alibaba's cloud. Remove it, and give the"
                " data as files."
            )

    return typer.Option(f"--{name}", hidden=True, callback=refuse)


Json = Annotated[bool, option("json", "Print one JSON object.")]
Threads = Annotated[int | None, option("threads", "Threads to use. By default, one per core.")]
Device = Annotated[
    str | None, option("device", "cpu, cuda or cuda:N. By default, the GPU if there is one.")
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model_dir, checkpoint or export.")]


def listed(*texts: str) -> list[str]:
    """The names in flags such as "a, b"."""
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def unescaped(separator: str) -> str:
    r"""A shell makes control characters hard to type, so \t and \002 stand for them."""
    try:
        return separator.encode("latin-1", "backslashreplace").decode("unicode_escape")
    except UnicodeError:
        return separator
