"""Checking the numbers in a bundle's catalogue, which the search kernels take on trust."""

from pathlib import Path

import numpy as np
from safetensors import safe_open

from shardrec.retrieval.ids import UNKNOWN


def _are_offsets(offsets: np.ndarray, lists: int, values: np.ndarray) -> bool:
    if offsets.dtype != np.int64 or offsets.shape != (lists + 1,) or values.ndim != 1:
        return False
    return _are_below(offsets, len(values) + 1) and bool((np.diff(offsets) >= 0).all())


def _are_below(numbers: np.ndarray, limit: int, least: int = 0) -> bool:
    return numbers.dtype.kind == "i" and bool(((least <= numbers) & (numbers < limit)).all())


def is_in_bounds(path: Path) -> bool:
    """The vectors are not read. A missing array raises `KeyError`."""
    with safe_open(path, "numpy") as file:
        shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
        read = file.get_tensor
        (users, *_, width), (items, item_width) = shapes["users/vectors"], shapes["items/vectors"]
        checks = [
            width == item_width,
            shapes["items/popularity"] == shapes["items/available"] == (items,),
            shapes.get("users/interests", (users,)) == (users,),
            shapes["history/weights"] == shapes["history/items"],
            _are_offsets(read("history/offsets"), users, read("history/items")),
            _are_below(read("history/items"), items),
        ]
        for side, count in (("users", users), ("items", items)):
            if f"{side}/ids" in shapes:
                checks.append(shapes[f"{side}/ids"] == (count,))
            else:
                checks.append(_are_offsets(read(f"{side}/offsets"), count, read(f"{side}/text")))
        if "held_out/users" in shapes:
            asked, wanted = read("held_out/users"), read("held_out/items")
            checks.append(_are_offsets(read("held_out/offsets"), len(asked), wanted))
            checks += [_are_below(asked, users, UNKNOWN), _are_below(wanted, items, UNKNOWN)]
    return all(checks)
