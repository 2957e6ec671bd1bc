"""A range of days in a path, such as `clicks/dt={20260130..20260202}`."""

import re
from datetime import date, timedelta

from shardrec.errors import DataError

MAX_DAYS = 10_000
DAY = r"\d{4}[-/]?\d\d[-/]?\d\d"
_RANGE = re.compile(rf"(\{{)?(?<!\d)(?P<first>{DAY})\.\.(?P<last>{DAY})(?!\d)(?(1)\}})")


def paths_by_day(path: str) -> dict[str, str]:
    """Each day of the path's range, spelled as its first is, with that day's path. Or none."""
    if not (found := _RANGE.search(path)):
        return {}
    if any(other[0] != found[0] for other in _RANGE.finditer(path)):
        raise DataError(f"{path}: has two ranges of days. Write two paths, with a comma between.")
    first, last = _day(found["first"], path), _day(found["last"], path)
    if not 0 <= (span := (last - first).days) < MAX_DAYS:
        raise DataError(f"{path}: a range runs forwards, over at most {MAX_DAYS:,} days.")
    spelling = re.sub(r"\d{4}(\D?)\d\d(\D?)\d\d", r"%Y\1%m\2%d", found["first"])
    days = (format(first + timedelta(offset), spelling) for offset in range(span + 1))
    return {day: path.replace(found[0], day) for day in days}


def _day(text: str, path: str) -> date:
    try:
        return date.fromisoformat(re.sub("[-/]", "", text))
    except ValueError:
        raise DataError(f"{path}: {text} is not a day. Write year, month and day.") from None
