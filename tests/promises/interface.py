"""The public interface as lines of text, such that a compatible change only adds lines.

python tests/promises/interface.py    # records additions; it never drops a line
"""

import ast
import dataclasses
import inspect
import sys
import textwrap
import typing
from importlib import import_module
from pathlib import Path

import typer
from google.protobuf.descriptor_pb2 import FieldDescriptorProto

sys.path.insert(0, str(Path(__file__).parent.parent))

from promises.examples import EXAMPLES

from shardrec.cli.app import app
from shardrec.config.schema import EasyRecConfig
from shardrec.serving.http import metrics, openapi
from shardrec.serving.http.app import App
from shardrec.serving.http.settings import Settings

FOLDER = Path(__file__).with_name("recorded")
MODULES = ["", ".config", ".errors", ".records", ".sharding", ".spark"]
MADE_BY_FUNCTIONS = {"Predictor", "Records"}
"""Their constructors are private: `load` and `records.open` make them."""
PROTOCOLS = {"__enter__", "__exit__", "__getitem__", "__iter__", "__len__"}


def python():
    for module in (import_module(f"shardrec{name}") for name in MODULES):
        for name in module.__all__:
            path, thing = f"{module.__name__}.{name}", getattr(module, name)
            yield from _class(path, thing) if inspect.isclass(thing) else _function(path, thing)


def _class(path, kind):
    if issubclass(kind, Exception):
        yield from (f"{path} is a {base.__name__}" for base in kind.__mro__[1:-2])
        yield f"{path}.exit_status = {kind.exit_status}"
        return
    yield from [path] if kind.__name__ in MADE_BY_FUNCTIONS else _function(path, kind)
    for name, member in inspect.getmembers(kind):
        if name in PROTOCOLS:
            yield f"{path}.{name}"
        elif inspect.isroutine(member) and not name.startswith("_"):
            yield from _function(f"{path}.{name}", member)
    yield from (f"{path}.{name}" for name in _attributes(kind))


def _attributes(kind):
    """Public properties and fields, and what methods set on `self`."""
    names = {name for name, member in inspect.getmembers(kind) if isinstance(member, property)}
    for own in (it for it in kind.__mro__ if it.__module__.startswith("shardrec")):
        names |= set(inspect.get_annotations(own))
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(own)))):
            match node:
                case ast.Attribute(ast.Name("self"), name, ast.Store()):
                    names.add(name)
    return sorted(name for name in names if not name.startswith("_"))


def _function(path, function):
    signature = inspect.signature(function)
    parameters = [it for it in signature.parameters.values() if it.name != "self"]
    required = [it for it in parameters if it.default is it.empty and str(it)[0] != "*"]
    yield f"{path}({', '.join(it.name for it in required)})"
    for number, it in enumerate(parameters):
        place = f" at {number}" * (it.kind == it.POSITIONAL_OR_KEYWORD)
        if it.default is not it.empty:
            yield f"{path} takes {it.name}={it.default!r}"
            yield from [f"{path} takes {it.name}{place}"] * bool(place)
        elif not place:
            yield f"{path} takes {it.replace(annotation=it.empty)}"
    yield from _fields(f"{path}()", signature.return_annotation)


def _fields(path, kind):
    """A result is promised by its fields, and not by its class."""
    for inner in typing.get_args(kind):
        yield from _fields(path, inner)
    if inspect.isclass(kind) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")):
        hints = typing.get_type_hints(kind)
        for name in _attributes(kind):
            yield f"{path}.{name}"
            yield from _fields(f"{path}.{name}", hints.get(name))


def commands(path="shardrec", command=None):
    command = command or typer.main.get_command(app)
    required = [it.opts[0] for it in command.params if it.required and it.opts[0][0] == "-"]
    arguments = [it for it in command.params if it.param_type_name == "argument"]
    required += [it.metavar for it in arguments if it.required]
    yield " ".join([path, *required])
    for number, it in enumerate(arguments):
        yield f"{path} takes {it.metavar} at {number}"
    for it in (it for it in command.params if it not in arguments):
        kind = "a switch" if it.is_flag else f"by default {it.default!r}"
        kind += ", repeatable" * it.multiple
        yield from (f"{path} takes {name}, {kind}" for name in it.opts)
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(f"{path} {name}", below)


def http():
    """The server's tests hold its answers to the OpenAPI document."""
    settings = Settings(model=str(max(EXAMPLES.iterdir()) / "bundle"))
    server = App(settings)
    for path, route in server._routes.items():
        if not path.startswith("/docs/"):
            yield f"{route.method} {path}"
    for path, operations in openapi.document(server._watcher.scorer, settings)["paths"].items():
        for method, operation in operations.items():
            name, body = f"{method.upper()} {path}", _shape(operation.get("requestBody", {}))
            yield f"{name} requires {body.get('required', [])}"
            yield from (f"{name} takes {key}" for key in body.get("properties", ()))
            yield from (f"{name} may answer {status}" for status in operation["responses"])
            reply = _shape(operation["responses"]["200"])
            yield from (f"{name} gives {key}" for key in reply.get("properties", ()))
    for metric in metrics._OWN.collect():
        yield f"GET /metrics gives the {metric.type} {metric.name}"


def _shape(message):
    return message.get("content", {}).get("application/json", {}).get("schema", {})


def config():
    """EasyRec's fields too. Defaults count, since a stored config leaves them out."""
    messages = [EasyRecConfig.DESCRIPTOR]
    for message in messages:
        for field in message.fields:
            named = field.message_type or field.enum_type
            kind = named.name if named else FieldDescriptorProto.Type.Name(field.type)[5:].lower()
            line = f"{_short(field)} = {field.number}: {'repeated ' * field.is_repeated}{kind}"
            has_default = not (field.is_repeated or field.message_type)
            yield line + f", by default {field.default_value!r}" * has_default
            if field.enum_type:
                yield from (f"{_short(named)}.{it.name} = {it.number}" for it in named.values)
            elif named and named.file.package == "shardrec" and named not in messages:
                messages.append(named)


def _short(descriptor):
    return descriptor.full_name.removeprefix("shardrec.")


PARTS = {part.__name__: part for part in (python, commands, http, config)}


def recorded(part):
    return set((FOLDER / f"{part}.txt").read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    for name, part in PARTS.items():
        (file := FOLDER / f"{name}.txt").touch()
        lines = sorted(recorded(name) | set(part()))
        file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
