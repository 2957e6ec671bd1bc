"""Whatever has been public stays so: Python names, flags, routes and config fields."""

import warnings

import pytest
from promises import interface


@pytest.mark.parametrize("part", interface.PARTS)
def test_nothing_that_was_promised_is_gone(part):
    promised, present = interface.recorded(part), set(interface.PARTS[part]())
    assert promised
    if broken := "\n".join(sorted(promised - present)):
        pytest.fail(f"Users rely on these, so keep them working (docs/stability.md):\n{broken}")
    if added := "\n".join(sorted(present - promised)):
        how = "Hide them, or promise them for good with `python tests/promises/interface.py`"
        warnings.warn(f"These are public and not recorded. {how}:\n{added}", stacklevel=1)


@pytest.mark.parametrize(
    ("later", "is_compatible"),
    [
        (lambda a, b=1, d=3, *, c=2, e=4: None, True),
        (lambda a, b=1, c=2: None, True),
        (lambda a, b=1: None, False),
        (lambda a, b=5, *, c=2: None, False),
        (lambda a, d=3, b=1, *, c=2: None, False),
        (lambda a, b=1, *, c=2, d: None, False),
        (lambda renamed, b=1, *, c=2: None, False),
        (lambda *, a, b=1, c=2: None, False),
    ],
)
def test_just_the_changes_that_break_a_caller_lose_a_line(later, is_compatible):
    before = set(interface._function("f", lambda a, b=1, *, c=2: None))
    assert (before <= set(interface._function("f", later))) == is_compatible
