"""EasyRec's ways of writing flags, turned into the ones that typer parses."""

from collections.abc import Sequence
from typing import Any

from shardrec.errors import InputError

_SEVERAL_PATHS = ("--train_input_path", "--eval_input_path")
_TABLE_SERVICE = "An export holds its tables, and servers map them from the file. Remove it."


def split_arguments(root: Any, arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The command's own flags, and the overrides of config fields such as `--a.b=1`.

    `root` is typer's tree of commands.
    """
    command, flags, waiting = root, list[str](), list(reversed(arguments))
    while waiting and waiting[-1] in getattr(command, "commands", ()):
        flags.append(waiting.pop())
        command = command.commands[flags[-1]]
    options = [it for it in command.params if it.param_type_name == "option"]
    is_switch = {name: option.is_flag for option in options for name in option.opts}
    # Bare words after a path are more paths, unless one of them may be the CONFIG or MODEL.
    has_subject = bool(waiting) and not waiting[-1].startswith("-")
    has_subject |= any(_spelled(word).startswith("--pipeline_config_path") for word in waiting)
    overrides: list[str] = []
    while waiting:
        argument = waiting.pop()
        name, equals, value = argument.partition("=")
        if argument == "--":
            return [*flags, argument, *reversed(waiting)], overrides
        if not name.startswith("--"):
            flags.append(argument)
        elif "." in name or "[" in name:
            if "--edit_config_json" not in is_switch and command.name != "from-fg":
                raise InputError(f"{name}: {command.name} takes no edits of a config. Remove it.")
            overrides.append(argument)
            if waiting and _takes_next(argument):
                overrides.append(waiting.pop())
        elif (name := _spelled(name)).startswith(("--redis_", "--oss_")):
            raise InputError(f"{name} is not supported. {_TABLE_SERVICE}")
        elif name not in is_switch and "--edit_config_json" in is_switch and (path := _field(name)):
            raise InputError(
                f"{name} is not a flag. To set the config's field, write --{path}=VALUE."
            )
        elif is_switch.get(name, True):  # Typer answers a flag that it does not know.
            if not (equals and name in is_switch) or _is_true(name, value):
                flags.append(name)
        elif name in _SEVERAL_PATHS:
            paths = [value] * bool(equals)
            while waiting and not waiting[-1].startswith("--") and (has_subject or not paths):
                paths.append(waiting.pop())
            if not paths:
                raise InputError(f"{name} needs a path after it.")
            flags += [name, ",".join(paths)]
        elif equals or not waiting:
            flags.append(name + equals + value)
        else:
            flags += [name, waiting.pop()]
    return flags, overrides


def _spelled(flag: str) -> str:
    return flag[:2] + flag[2:].replace("-", "_")


def _field(flag: str) -> str | None:
    """The edit path of a field that users may take for a flag, as they do `num_steps`."""
    if flag == "--help":
        return None
    from shardrec.config.schema import DatasetConfig, TrainConfig

    parts = {"train_config": TrainConfig.DESCRIPTOR, "data_config": DatasetConfig.DESCRIPTOR}
    name = flag.removeprefix("--")
    return next((f"{part}.{name}" for part in parts if name in parts[part].fields_by_name), None)


def _takes_next(override: str) -> bool:
    """Whether the value is the next argument. An `=` inside brackets belongs to the path."""
    from shardrec.config.selection import outside_brackets

    return not any(outside_brackets(override, "="))


def _is_true(name: str, value: str) -> bool:
    if value.lower() not in ("true", "false", "1", "0"):
        raise InputError(f"{name} is a switch. Write it alone, or with =true or =false.")
    return value.lower() in ("true", "1")
