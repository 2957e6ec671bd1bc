"""Regular expressions from a config, matched without exponential backtracking."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

MAX_BRANCHES = 4
_BRANCH = re.compile(r"[*+{|]|(?<!\()\?|\\\(\?")
# With the flag x, or a comment, a repeat may stand apart from its group.
_REPEATED_GROUP = re.compile(r"\)[*+{]|\(\?[a-z]*x")


def searcher(pattern: str) -> Callable[[str], bool]:
    """Whether a text holds the pattern. A fault in the pattern is a ValueError.

    Arrow's RE2 takes linear time, but has no lookarounds or backreferences. So Python's `re` takes
    the patterns that leave it few ways to try.
    """
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{pattern!r:.80} is not a regular expression: {error}.") from None
    if len(_BRANCH.findall(pattern)) <= MAX_BRANCHES and not _REPEATED_GROUP.search(pattern):
        return lambda text: bool(compiled.search(text))

    def search(text: str) -> bool:
        return pc.match_substring_regex(text, pattern).as_py()

    try:
        search("")
    except pa.ArrowInvalid:
        raise ValueError(
            f"{pattern!r:.80} could take too long to match. One with a lookaround or a "
            f"backreference may repeat no group, and have {MAX_BRANCHES} repeats and alternatives."
        ) from None
    return search
