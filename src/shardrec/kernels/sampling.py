"""Alias tables, searches, masks of a user's own items, and packing of sequences."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def fill_alias_table(chances: np.ndarray, aliases: np.ndarray) -> None:
    """Vose's method, in place, for float64 `chances` whose mean is 1.

    Afterwards a draw picks slot i evenly, and gives i with chances[i], or else aliases[i].
    """
    size, heaviest = len(chances), np.argmax(chances)
    work = np.empty(size, np.int64)  # Two stacks: light slots from the left, heavy from the right.
    light, heavy = 0, size
    for slot in range(size):
        aliases[slot] = heaviest  # Rounding may leave a slot over; it must not give a weight of 0.
        if chances[slot] < 1:
            work[light] = slot
            light += 1
        else:
            heavy -= 1
            work[heavy] = slot
    while light and heavy < size:
        short, donor = work[light - 1], work[heavy]
        aliases[short] = donor
        chances[donor] -= 1 - chances[short]
        if chances[donor] < 1:
            work[light - 1] = donor
            heavy += 1
        else:
            light -= 1


@numba.njit(cache=True, nogil=True)
def mark_listed(
    owners: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    candidates: np.ndarray,
    first: np.ndarray,
    marks: np.ndarray,
) -> None:
    """Set marks[row, c] where candidates[c] is in values[offsets[o]:offsets[o + 1]], o the owner.

    An owner or a candidate of -1 matches nothing. `first` has an entry for each possible value,
    and is all -1 before and after, so that a call costs nothing per item of the catalogue.
    """
    following = np.empty(len(candidates), np.int32)  # Chains the columns of one value.
    for column, value in enumerate(candidates):
        if value >= 0:
            following[column] = first[value]
            first[value] = column
    for row, owner in enumerate(owners):
        if row and owner == owners[row - 1]:
            for column in range(len(candidates)):
                marks[row, column] = marks[row - 1, column]
        elif owner >= 0:
            for at in range(offsets[owner], offsets[owner + 1]):
                column = first[values[at]]
                while column >= 0:
                    marks[row, column] = True
                    column = following[column]
    for value in candidates:
        if value >= 0:
            first[value] = -1


@numba.njit(cache=True, nogil=True)
def pack_runs(lengths: np.ndarray, order: np.ndarray, width: int, starts: np.ndarray) -> int:
    """Lay runs end to end in `order`, so that none crosses a multiple of `width`; give the rows."""
    end = 0
    for run in order:
        if end % width + lengths[run] > width:
            end += width - end % width
        starts[run] = end
        end += lengths[run]
    return -(-end // width)


@numba.njit(cache=True, nogil=True, _nrt=False)
def find_among(known: np.ndarray, keys: np.ndarray, places: np.ndarray) -> None:
    """Each key's place among the ascending `known` ones, or -1. `places` start as zeros.

    All the searches advance together, so that they wait for memory at the same time.
    """
    size = len(known)
    while size > 1:
        half = size // 2
        for at in range(len(keys)):
            places[at] += half * (known[places[at] + half] <= keys[at])
        size -= half
    for at in range(len(keys)):
        if not size or known[places[at]] != keys[at]:
            places[at] = -1
