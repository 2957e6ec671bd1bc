"""EasyRec's ways of writing flags, turned into the ones that typer parses."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from shardrec.errors import InputError

_SEVERAL_PATHS = ("--train_input_path", "--eval_input_path")
_SWITCHES = (
    "--continue_train",
    "--with_header",
    "--fit_on_eval",
    "--ignore_finetune_ckpt_error",
    "--check_mode",
    "--dry_run",
    "--distribute_eval",
    "--is_on_ds",
    "--clear_export",
    "--verbose",
)
_TAKE_A_CONFIG = (
    "train",
    "tune",
    "eval",
    "predict",
    "export",
    "config",
    "check",
    "compare",
    "importance",
    "explain",
    "health",
    "report",
    "import-checkpoint",
)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Threads = Annotated[int | None, typer.Option(help="Threads to use. By default, one per core.")]
Device = Annotated[
    str | None, typer.Option(help="cpu, cuda or cuda:N. By default, the GPU if there is one.")
]


def option(name: str, help: str = "") -> Any:
    """A flag in EasyRec's spelling. One with no help is accepted, but not listed."""
    return typer.Option(f"--{name}", help=help, hidden=not help, show_default=False)


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The command's own flags, and the overrides of config fields such as `--a.b=1`."""
    if not arguments or arguments[0] not in _TAKE_A_CONFIG:
        return list(arguments), []
    flags, overrides, waiting = list[str](), list[str](), list(reversed(arguments))
    # Bare words after a path are more paths, unless one of them may be the CONFIG or MODEL.
    has_subject = len(arguments) > 1 and not arguments[1].startswith("-")
    has_subject |= any(a.replace("-", "_").startswith("__pipeline_config_path") for a in arguments)
    while waiting:
        argument = waiting.pop()
        name, equals, value = argument.partition("=")
        if not name.startswith("--"):
            flags.append(argument)
            continue
        if "." in name:
            overrides += (
                [argument, waiting.pop()] if _takes_next(argument) and waiting else [argument]
            )
            continue
        name = "--" + name[2:].replace("-", "_")
        if name.startswith(("--redis_", "--oss_")):
            raise InputError(f"{name} is not supported. {_TABLE_SERVICE}")
        if name in _SWITCHES and equals:
            flags += [name] * _is_true(name, value)
        elif name in _SEVERAL_PATHS and has_subject:
            paths = [value] * bool(equals)
            while waiting and not waiting[-1].startswith("--"):
                paths.append(waiting.pop())
            flags += [name, ",".join(paths)]
        else:
            flags.append(name + equals + value)
    return flags, overrides


def _takes_next(override: str) -> bool:
    """Whether the value is the next argument. An `=` inside brackets belongs to the path."""
    from shardrec.config.selection import outside_brackets

    return not any(outside_brackets(override, "="))


def _is_true(name: str, value: str) -> bool:
    if value.lower() not in ("true", "false", "1", "0"):
        raise InputError(f"{name} is a switch. Write it alone, or with =true or =false.")
    return value.lower() in ("true", "1")


_VENDOR = "It is for Alibaba's cloud. Remove it, and give the data as files."
_TABLE_SERVICE = "An export holds its tables, and servers map them from the file. Remove it."
_REFUSALS = {
    "odps_config": _VENDOR,
    "is_on_ds": _VENDOR,
    "ds_vector_recall": _VENDOR,
}


def refuse(**flags: object) -> None:
    """Refuse those of EasyRec's flags that were given and that we have no use for."""
    for name, value in flags.items():
        if value:
            raise InputError(f"--{name} is not supported. {_REFUSALS[name]}")
