"""An edit's value, which is often text from a command line, as the type of its field."""

import math
import numbers
import os
import struct
from contextlib import suppress
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from shardrec.config.redaction import cut_at_secret, holds_secrets
from shardrec.config.syntax import no_such_value
from shardrec.errors import ConfigError
from shardrec.logins import HIDDEN

_TRUTH = {"true": True, "True": True, "false": False, "False": False}
_INTEGER_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_UINT64: range(2**64),
}


def scalar_for(field: Any, value: Any) -> Any:
    """The value as the field would store it, so that it also compares equal to a stored one."""
    if field.cpp_type == FieldDescriptor.CPPTYPE_STRING:
        return _string(field, value)
    text = str(value).strip()
    if field.cpp_type == FieldDescriptor.CPPTYPE_BOOL:
        if text not in _TRUTH:
            raise wrong_value(field, "true or false", value)
        return _TRUTH[text]
    if field.enum_type:
        for member in field.enum_type.values:
            if text in (member.name, str(member.number)):
                return member.number
        raise ConfigError(no_such_value(field.enum_type, text))
    if field.cpp_type in _INTEGER_RANGES:
        return _integer(field, text)
    return _real(field, text)


def wrong_value(field: Any, expected: str, value: Any) -> ConfigError:
    shown = HIDDEN if holds_secrets(field.name) else cut_at_secret(repr(value))
    return ConfigError(f"{field.name} takes {expected}, not {shown:.80}.")


def _string(field: Any, value: Any) -> str:
    if isinstance(value, str | numbers.Real | os.PathLike):
        with suppress(UnicodeEncodeError):
            return str(value).encode().decode()
    raise wrong_value(field, "text", value)


def _integer(field: Any, text: str) -> int:
    allowed = _INTEGER_RANGES[field.cpp_type]
    with suppress(ValueError):
        # int() keeps every digit of a 64-bit value; float() reads 1e6 and 100.0.
        number = int(text) if text.lstrip("+-").isdigit() else float(text)
        if number % 1 == 0 and int(number) in allowed:
            return int(number)
    raise wrong_value(field, f"a whole number from {allowed[0]} to {allowed[-1]}", text)


def _real(field: Any, text: str) -> float:
    with suppress(ValueError, OverflowError):
        number = float(text)
        if field.cpp_type == FieldDescriptor.CPPTYPE_FLOAT:
            (number,) = struct.unpack("<f", struct.pack("<f", number))
        if not math.isnan(number):
            return number
    raise wrong_value(field, "a number", text)
