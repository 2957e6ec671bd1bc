"""Whether what is stored has the form that its reader relies on. A checksum does not tell."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from safetensors import SafetensorError

from shardrec.errors import DataError, InputError

COUNT, STEP, INT64 = range(2**63), range(2**32), range(-(2**63), 2**63)
LINEAGE = {"attempt": str, "address": str, "position": INT64}
WORDS = {str: [str]}
MALFORMED = SafetensorError, ValueError, LookupError, TypeError, AttributeError, RecursionError
"""What parsers raise at a file that is not what we write."""


@contextmanager
def malformed_as(damage: DataError, *also: type[Exception]) -> Iterator[None]:
    """Raise `damage` in place of a parser's error. Our own errors say more, and so pass."""
    try:
        yield
    except InputError:
        raise
    except MALFORMED + also:
        raise damage from None


def has_form(value: Any, form: Any) -> bool:
    """A form is a type, a range of integers, or is built from other forms.

    `[form]` is a list of any length, `(form, form)` one of just those entries, and `{str: form}`
    an object with any keys. In `{"key": form}`, a key that ends in "?" may be absent or null.
    """
    if form is str:
        return isinstance(value, str) and _is_text(value)
    if isinstance(form, type):
        return type(value) is form
    if isinstance(form, range):
        return type(value) is int and value in form
    if form == [str]:  # A vocabulary may have millions of words.
        return type(value) is list and set(map(type, value)) <= {str} and _is_text("".join(value))
    if isinstance(form, list):
        return type(value) is list and all(has_form(item, form[0]) for item in value)
    if isinstance(form, tuple):
        return type(value) is list and len(value) == len(form) and all(map(has_form, value, form))
    if type(value) is not dict:
        return False
    if str in form:
        return all(_is_text(key) and has_form(item, form[str]) for key, item in value.items())
    held = ((key, value.get(key.removesuffix("?"))) for key in form)
    return all((item is None and key[-1] == "?") or has_form(item, form[key]) for key, item in held)


def _is_text(text: str) -> bool:
    """JSON can spell half a character, which Arrow and the file system refuse."""
    return text.isascii() or text.encode(errors="replace").decode() == text
