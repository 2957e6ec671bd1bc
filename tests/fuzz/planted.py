"""A target with one fault of each kind, to show that a campaign finds them."""

import random

import numpy as np
from fuzz import campaign
from fuzz.fences import fenced

from shardrec.errors import DataError
from shardrec.kernels.checksum import crc32c_at
from shardrec.kernels.splitting import split_at_any

CASES = ["overrun", "overread", "hang", "fine", "refused", "overrun"]


class Target:
    def __init__(self, folder, patch):
        patch.setattr(campaign, "CASE_CPU_SECONDS", 1)
        self.by_draw = {random.Random(f"0 {n}").random(): case for n, case in enumerate(CASES)}

    def draw(self, rng):
        return self.by_draw[rng.random()]

    def check(self, case):
        if case == "overrun":  # It stays within the allocation, so only a bounds check sees it.
            text, ends, counts = np.ones(2, np.uint8), np.empty(3, np.int32), np.empty(2, np.int64)
            too_short = np.empty(2, np.uint8)[:1]
            split_at_any(text, np.array([0, 2]), np.zeros(256, bool), too_short, ends, counts)
        elif case == "overread":
            crc32c_at((data := fenced(bytes(8))).ctypes.data, len(data) + 1)
        elif case == "refused":
            raise DataError("refused")
        while case == "hang":
            pass
