"""Edit paths and their values, flags, name ranges, and a config's text and JSON forms."""

import json
from pathlib import Path

from fuzz.mutations import ODD_NUMBERS, ODD_VALUES, few, mutated_json, mutated_text
from google.protobuf import json_format, text_format

from shardrec.config.edits import edit, edits_from_flags
from shardrec.config.expansion import expand_names, expand_ranges
from shardrec.config.schema import EasyRecConfig
from shardrec.config.syntax import parse_config, to_json, to_text
from shardrec.errors import ConfigError

WORDS = ["[:]", "[0]", "[-1]", "{", "}", "st_params", "[a.b]", "[1-3]", "true", "\\x", "\\ud800"]
WORDS += ["\\U99999999", "\\777", "\\N{x}", "null", "[a/b]{", "\udcff", 'shared_names: "f[1-4]"']


class Target:
    def __init__(self, folder, patch):
        files = sorted((Path(__file__).parents[2] / "data/models").glob("*/pipeline.config"))
        self.texts = [file.read_text() for file in files]
        self.configs = [parse_config(text) for text in self.texts]
        self.objects = [json.loads(to_json(config)) for config in self.configs]

    def draw(self, rng):
        which = rng.randrange(len(self.configs))
        roll = rng.random()
        if roll < 0.04:
            return "text", which, mutated_text(rng, self.texts[which], WORDS)
        if roll < 0.08:
            text = json.dumps(mutated_json(rng, self.objects[which]), indent=rng.choice([None, 1]))
            return "text", which, mutated_text(rng, text, WORDS) if roll < 0.05 else text
        if roll < 0.12:
            name = f"f[{rng.randint(0, 12)}-{rng.randint(0, 30)}]_x"
            return "names", which, mutated_text(rng, name) if roll < 0.11 else name
        path, value, steps = _path(rng, self.configs[which])
        if roll < 0.3 and steps:
            return "plain", which, (path, value, steps)
        if rng.random() < 0.15:
            more = _path(rng, self.configs[which])
            path, value = f"{path};{more[0]}", f"{value};{more[1]}"
        match rng.randrange(6):
            case 0 | 1:
                path = mutated_text(rng, path, WORDS)
            case 2:
                value = mutated_text(rng, str(value), WORDS)
            case 3:
                value = rng.choice([*ODD_NUMBERS, *ODD_VALUES])
        if roll < 0.45:
            forms = [f"--{path}={value}"], [f"--{path}", str(value)], [f"--{path}='{value}'"]
            return "flags", which, rng.choice(forms)
        return "edit", which, {path: value}

    def check(self, case):
        kind, which, given = case
        config = EasyRecConfig()
        config.CopyFrom(self.configs[which])
        if kind == "text":
            return _check_text(given)
        if kind == "names":
            config.data_config.auto_expand_input_fields = True
            config.data_config.input_fields[-1].input_name = given
            names = [field.input_name for field in config.data_config.input_fields]
            expanded = expand_ranges(config).data_config.input_fields
            assert [field.input_name for field in expanded] == expand_names(names)
        elif kind == "plain":
            _check_plain(config, *given)
        else:
            try:
                edit(config, edits_from_flags(given) if kind == "flags" else given)
            except ConfigError:
                assert _bytes(config) == _bytes(self.configs[which]), "a failed edit left a change"
                raise
            expand_ranges(config)


def _bytes(config):
    return config.SerializePartialToString(deterministic=True)


def _check_text(text):
    config = parse_config(text)
    if "\r" not in text and not text.startswith("\ufeff"):
        reader = json_format.Parse if text.lstrip().startswith("{") else text_format.Merge
        assert _bytes(config) == _bytes(reader(text, EasyRecConfig()))
    assert to_text(parse_config(to_text(config))) == to_text(config)


def _check_plain(config, path, value, steps):
    """A path of names and indices must do what the same assignment does in Python."""
    owner = expected = EasyRecConfig()
    expected.CopyFrom(config)
    for step in steps[:-1]:
        owner = owner[step] if isinstance(step, int) else getattr(owner, step)
    if isinstance(steps[-1], int):
        owner[steps[-1]] = value
    else:
        setattr(owner, steps[-1], value)
    try:
        edit(config, {path: str(value)})
    except ConfigError as error:
        raise AssertionError("a valid edit was refused") from error
    assert _bytes(config) == _bytes(expected)


def _path(rng, message, depth=0):
    """A path into the message, a value for it, and its steps if it names exactly one scalar."""
    held = [field for field, _ in message.ListFields()]
    field = rng.choice(
        held if held and rng.random() < 0.85 else message.DESCRIPTOR.fields or [None]
    )
    if field is None:
        return "none", 0, None
    path, inner, steps = field.name, getattr(message, field.name), [field.name]
    if message.DESCRIPTOR.full_name == "google.protobuf.Struct":
        return path, "{}", None
    if field.is_repeated:
        if not inner or rng.random() < 0.05:
            items = [] if field.message_type else [_scalar(rng, field) for _ in range(few(rng))]
            return path, rng.choice([items, json.dumps(items)]), None
        index = rng.randrange(-len(inner), len(inner))
        selector, inner, steps = str(index), inner[index], [*steps, index]
        if rng.random() < 0.2:
            selector, steps = rng.choice([":", f"{index}:", f":{index}", f"1:{index}"]), None
        elif field.message_type and depth < 8 and rng.random() < 0.4:
            key, operand, _ = _path(rng, inner, depth + 4)
            selector, steps = f"{key}{rng.choice(['=', '==', '<', '>=', '<='])}{operand}", None
        path += f"[{selector}]"
    if not field.message_type:
        return path, _scalar(rng, field), steps
    if rng.random() < 0.04 or depth > 12:
        return path, "{" + to_text(inner) + "}", None
    rest, value, more = _path(rng, inner, depth + 1)
    return f"{path}.{rest}", value, steps and more and steps + more


def _scalar(rng, field):
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    match field.cpp_type:
        case field.CPPTYPE_STRING:
            return rng.choice(["", "user", "a b", "f[1-3]", "é", "1"])
        case field.CPPTYPE_BOOL:
            return rng.random() < 0.5
        case field.CPPTYPE_FLOAT | field.CPPTYPE_DOUBLE:
            return rng.choice([0.0, -1.5, 1e-8, rng.random()])
    return rng.choice([0, 1, 16, 2**31 - 1])
