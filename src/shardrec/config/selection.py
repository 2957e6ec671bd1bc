"""Edit paths, such as `features[input_names[0]=city].embedding_dim`, and what they select."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf.message import Message

from shardrec.config.syntax import no_such_field
from shardrec.config.values import scalar_for
from shardrec.errors import ConfigError

_STEP = re.compile(r"(\w+)\s*(?:\[(.*)\])?", re.DOTALL)
_INDEX = re.compile(r"-?[0-9]{1,18}")
_SLICE = re.compile(r"(-?[0-9]{1,18})?\s*:\s*(-?[0-9]{1,18})?")
_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}


class Place(NamedTuple):
    """A field of a message, or one element of it."""

    owner: Message
    field: Any
    element: int | None = None

    @property
    def is_list(self) -> bool:
        return self.field.is_repeated and self.element is None

    @property
    def value(self) -> Any:
        value = getattr(self.owner, self.field.name)
        return value if self.element is None else value[self.element]


class Finder:
    """Remembers which elements have which value, so that an edit for each takes linear time."""

    def __init__(self) -> None:
        # The owner is held, so that its id stays its own.
        self._known: dict[tuple[int, Any, str], tuple[Message, Any, dict[Any, list[int]]]] = {}

    def equal(self, place: Place, path: str, operand: str) -> list[int] | None:
        """The elements of a list for which `path=operand` holds. None if each must be tried."""
        step = _STEP.fullmatch(path.strip())
        field = step and "." not in path and place.field.message_type.fields_by_name.get(step[1])
        if not field or field.message_type or field.containing_oneof or not place.value:
            return None
        if (key := (id(place.owner), place.field, path)) not in self._known:
            by_value = defaultdict(list)
            for index, element in enumerate(place.value):
                for value in {value for _, value in _scalars(element, path)}:
                    by_value[value].append(index)
            self._known[key] = place.owner, field, by_value
        *_, found = self._known[key]
        return found.get(scalar_for(field, operand), []) if found else []

    def forget(self, changed: Place) -> None:
        """Drop what an assignment to this place may have outdated."""
        if changed.field.message_type or any(changed.field is it[1] for it in self._known.values()):
            self._known.clear()


def outside_brackets(text: str, marks: str) -> Iterator[int]:
    """The positions at which one of the characters in `marks` stands outside all brackets."""
    depth = 0
    for position, char in enumerate(text):
        depth += (char == "[") - (char == "]")
        if depth == 0 and char in marks:
            yield position


def split_outside_brackets(text: str, mark: str) -> list[str]:
    cuts = list(outside_brackets(text, mark))
    bounds = zip([-1, *cuts], [*cuts, len(text)], strict=True)
    return [text[start + 1 : stop].strip() for start, stop in bounds]


def select(
    root: Message, path: str, *, strict: bool = True, finder: Finder | None = None
) -> list[Place]:
    """The places that a path names. If `strict`, a step that selects nothing is an error."""
    places: list[Place] = []
    owners = [root]
    for step in split_outside_brackets(path, "."):
        if places:
            owners = [_message_at(place) for place in places]
        if not (match := _STEP.fullmatch(step)):
            raise ConfigError(f'"{step}" is not a step of a path. Write name or name[selector].')
        name, selector = match.groups()
        message_type = owners[0].DESCRIPTOR
        if name not in message_type.fields_by_name:
            raise ConfigError(no_such_field(message_type, name))
        places = [Place(owner, message_type.fields_by_name[name]) for owner in owners]
        if message_type.full_name == "google.protobuf.Struct":
            raise ConfigError("st_params can only be replaced as a whole.")
        if selector is not None:
            places = _elements(places, selector.strip(), strict, finder or Finder())
        if not places:
            break
    return places


def messages_in(message: Message, path: str) -> Iterator[tuple[str, Any]]:
    """The message at `path` and each that is set within it, with their paths."""
    yield path, message
    for field, value in message.ListFields():
        if field.message_type and field.message_type.full_name != "google.protobuf.Struct":
            for index, inner in enumerate(value if field.is_repeated else [value]):
                step = f"{field.name}[{index}]" if field.is_repeated else field.name
                yield from messages_in(inner, f"{path}.{step}")


def _message_at(place: Place) -> Message:
    name = place.field.name
    if not place.field.message_type:
        raise ConfigError(f"{name} is a value, with no fields of its own. End the path there.")
    if place.is_list:
        raise ConfigError(f"{name} is a list. Say which elements: {name}[0], or {name}[:] for all.")
    return place.value


def _elements(lists: list[Place], selector: str, strict: bool, finder: Finder) -> list[Place]:
    name = lists[0].field.name
    if not lists[0].is_list:
        raise ConfigError(f"{name} is not a list. Remove [{selector}].")
    bounds = _SLICE.fullmatch(selector)
    if not bounds and not _INDEX.fullmatch(selector):
        return _matching(lists, selector, strict, finder)

    chosen: list[Place] = []
    for place in lists:
        indices = range(len(place.value))
        if bounds:
            start, stop = (int(bound) if bound else None for bound in bounds.groups())
            chosen += [place._replace(element=index) for index in indices[start:stop]]
        elif -len(indices) <= int(selector) < len(indices):
            chosen.append(place._replace(element=indices[int(selector)]))
        elif strict:
            raise _out_of_range(place, selector)
    if strict and not chosen:
        raise _out_of_range(lists[0], selector)
    return chosen


def _out_of_range(place: Place, selector: str) -> ConfigError:
    name, size = place.field.name, len(place.value)
    held = f"its elements are numbered 0 to {size - 1}" if size else "it is empty"
    return ConfigError(f"{name}[{selector}] selects nothing: {held}.")


def _matching(lists: list[Place], condition: str, strict: bool, finder: Finder) -> list[Place]:
    """The elements for which `PATH OP value` holds, for any of the values at PATH."""
    field = lists[0].field
    position = next(outside_brackets(condition, "<>="), None)
    if position is None or not field.message_type:
        example = ", a slice such as [1:3], or a condition such as [field=value]"
        raise ConfigError(
            f"[{condition}] is not a selector. Write an index such as [0]"
            f"{example if field.message_type else ' or a slice such as [1:3]'}."
        )
    sign = next(sign for sign in _COMPARISONS if condition.startswith(sign, position))
    path, operand = condition[:position], condition[position + len(sign) :].strip().strip("\"'")

    def holds(element: Message) -> bool:
        found = _scalars(element, path)
        return any(_COMPARISONS[sign](value, scalar_for(kind, operand)) for kind, value in found)

    chosen = []
    for place in lists:
        if sign[0] != "=" or (indices := finder.equal(place, path, operand)) is None:
            indices = [index for index, element in enumerate(place.value) if holds(element)]
        chosen += [place._replace(element=index) for index in indices]
    if strict and not chosen:
        elements = (element for place in lists for element in place.value)
        seen = list(dict.fromkeys(_spell(*it) for one in elements for it in _scalars(one, path)))
        values = ", ".join(seen[:20]) + (", ..." if len(seen) > 20 else "")
        held = f"The values of {path.strip()} are: {values}." if seen else "There is none to match."
        raise ConfigError(f"{field.name}[{condition}] selects nothing. {held}")
    return chosen


def _scalars(message: Message, path: str) -> Iterator[tuple[Any, Any]]:
    for place in select(message, path, strict=False):
        if place.field.message_type:
            raise ConfigError(f"{place.field.name} is a message. Compare one of its fields.")
        for value in place.value if place.is_list else [place.value]:
            yield place.field, value


def _spell(field: Any, value: Any) -> str:
    if field.enum_type:
        return field.enum_type.values_by_number[value].name
    return f"{value:g}" if isinstance(value, float) else str(value)
