"""Finding columns by their names as people write them."""

from collections.abc import Sequence


def fold(name: str) -> str:
    return name.strip().casefold()


def match_names(wanted: Sequence[str], found: Sequence[str]) -> dict[str, int]:
    """The place of each wanted name that is there, exactly or else but for case and spaces."""
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    claimed = set(wanted)
    for place, name in enumerate(found):
        exact.setdefault(name, []).append(place)
        if name not in claimed:
            folded.setdefault(fold(name), []).append(place)
    places = {}
    for name in wanted:
        candidates = exact.get(name) or folded.get(fold(name), [])
        if len(candidates) > 1:
            numbers = " and ".join(str(place + 1) for place in candidates[:5])
            raise ValueError(f"columns {numbers} are all named {name}. Rename all but one.")
        if candidates:
            places[name] = candidates[0]
    return places
