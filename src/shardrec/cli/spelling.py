"""EasyRec's ways of writing flags, turned into the ones that typer parses."""

from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from shardrec.errors import InputError

_CONFIG_FLAG = "--pipeline_config_path"
_SEVERAL_PATHS = ("--train_input_path", "--eval_input_path")
_STANDS_FOR = {
    "CONFIG": {_CONFIG_FLAG},
    "MODEL": {_CONFIG_FLAG, "--model_dir", "--checkpoint_path"},
}
_TABLE_SERVICE = "An export holds its tables, and servers map them from the file. Remove it."


def split_arguments(root: Any, arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The command's own flags, and the overrides of config fields such as `--a.b=1`.

    `root` is typer's tree of commands.
    """
    command, names = root, list[str]()
    for word in arguments:
        if word not in getattr(command, "commands", ()):
            break
        names.append(word)
        command = command.commands[word]
    if hasattr(command, "commands"):  # The command is missing or misspelt, and typer says so.
        return list(arguments), []
    line = _Line(command, arguments[len(names) :])
    while line.waiting:
        line.take_next()
    return names + line.flags, line.overrides


class _Line:
    """The words after a command's name, which move from `waiting` to `flags` or `overrides`."""

    def __init__(self, command: Any, words: Sequence[str]) -> None:
        self.waiting, self.flags, self.overrides = deque(words), list[str](), list[str]()
        options = [it for it in command.params if it.param_type_name == "option"]
        positionals = [it for it in command.params if it.param_type_name == "argument"]
        self._name = command.name
        self._is_switch = {name: option.is_flag for option in options for name in option.opts}
        self._takes_edits = "--edit_config_json" in self._is_switch
        self._subject = positionals[0].metavar if positionals else ""
        # Bare words after a path are more paths, unless one of them may be the CONFIG or MODEL.
        leading = list(takewhile(lambda word: not word.startswith("-"), words))
        needed = max(1, sum(it.required for it in positionals))
        given = {_spelled(word.partition("=")[0]) for word in words}
        self._has_subject = len(leading) >= needed or bool(
            given & _STANDS_FOR.get(self._subject, set())
        )

    def take_next(self) -> None:
        word = self.waiting.popleft()
        name, equals, value = word.partition("=")
        if word == "--":
            self.flags += [word, *self.waiting]
            self.waiting.clear()
        elif not name.startswith("--"):
            self.flags.append(word)
        elif "." in name or "[" in name:
            self._take_override(name, word)
        else:
            self._take_flag(_spelled(name), [value] if equals else [])

    def _take_override(self, name: str, word: str) -> None:
        if not self._takes_edits:
            raise InputError(f"{name}: {self._name} takes no edits of a config. Remove it.")
        from shardrec.config.selection import outside_brackets

        self.overrides.append(word)
        # An `=` inside brackets belongs to the path.
        if self.waiting and not any(outside_brackets(word, "=")):
            self.overrides.append(self.waiting.popleft())

    def _take_flag(self, name: str, values: list[str]) -> None:
        """`values` has what followed an `=`, if there was one."""
        if name not in self._is_switch:
            self._take_undeclared(name, values)
        elif self._is_switch[name]:
            if not values or _is_true(name, values[0]):
                self.flags.append(name)
        elif name in _SEVERAL_PATHS:
            self._take_paths(name, values)
        elif values or not self.waiting:
            self.flags.append("=".join([name, *values]))
        else:
            self.flags += [name, self.waiting.popleft()]

    def _take_paths(self, name: str, paths: list[str]) -> None:
        while self._is_at_bare_word() and (self._has_subject or not paths):
            paths.append(self.waiting.popleft())
        if not paths:
            raise InputError(f"{name} needs a path after it.")
        if self._name == "eval" and name in self.flags:  # EasyRec's eval takes one for each path.
            self.flags[self.flags.index(name) + 1] += f",{','.join(paths)}"
        else:
            self.flags += [name, ",".join(paths)]

    def _take_undeclared(self, name: str, values: list[str]) -> None:
        if name.startswith(("--redis_", "--oss_")):
            raise InputError(f"{name} is not supported. {_TABLE_SERVICE}")
        if self._takes_edits and (path := _field(name)):
            raise InputError(
                f"{name} is not a flag. To set the config's field, write --{path}=VALUE."
            )
        if name == _CONFIG_FLAG and self._subject == "CONFIG":  # Here CONFIG is required.
            if not (values or self._is_at_bare_word()):
                raise InputError(f"{name} needs a path after it.")
            self.flags[:0] = values or [self.waiting.popleft()]
        else:
            self.flags.append(name)  # Typer answers it.

    def _is_at_bare_word(self) -> bool:
        return bool(self.waiting) and not self.waiting[0].startswith("--")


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


def _is_true(name: str, value: str) -> bool:
    if value.lower() not in ("true", "false", "1", "0"):
        raise InputError(f"{name} is a switch. Write it alone, or with =true or =false.")
    return value.lower() in ("true", "1")
