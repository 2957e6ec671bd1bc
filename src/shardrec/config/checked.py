"""Reading a config's field together with the check of its range."""

import math

from shardrec.config.ledger import View
from shardrec.errors import suggest


def number(
    owner: View,
    field: str,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    most: float = math.inf,
) -> float:
    """A finite number within these bounds."""
    value = getattr(owner, field)
    if not (math.isfinite(value) and value > above and least <= value <= most):
        bounds = {"above": above, "at least": least, "at most": most}
        rules = [f"{word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound)]
        wanted = " and ".join(rules if math.isfinite(value) else ["finite", *rules])
        raise owner.error(f"Must be {wanted}, not {value:g}.", field)
    return value


def whole_number(owner: View, field: str, *, least: int = 1, most: int | None = None) -> int:
    """A size or a count."""
    value = getattr(owner, field)
    if value < least or (most is not None and value > most):
        wanted = f"{least} or more" if most is None else f"a number from {least} to {most:,}"
        raise owner.error(f"It is {value:,}. Set it to {wanted}.", field)
    return value


def chance(owner: View, field: str) -> float:
    """A rate of dropout."""
    if not 0 <= (rate := getattr(owner, field)) < 1:
        raise owner.error(f"{rate:g} is not a chance below 1.", field)
    return rate


def choice(owner: View, field: str, *choices: str) -> str:
    """One of these words, in lower case however it was written."""
    if (value := getattr(owner, field).lower()) not in choices:
        raise owner.error(f'"{value}" is not known. {suggest(value, choices)}', field)
    return value


def dismiss(owner: View, reason: str, *fields: str) -> None:
    """Say why each of these fields has no effect."""
    for field in fields:
        owner.dismiss(reason, field)
