"""Make up a week of clicks in the current folder. Tastes drift, and two of the days are bad."""

import argparse
from datetime import date, timedelta
from pathlib import Path

import numpy as np

FIRST = date(2026, 1, 28)  # The day that EasyRec's checkpoint was trained on.
ALL_ZEROS, SHUFFLED = "20260131", "20260202"
COUNTRIES = ["de", "fr", "it"]

argparse.ArgumentParser(description=__doc__).parse_args()
random = np.random.default_rng(0)
appeal = random.normal(size=40)
for offset in range(8):
    day = f"{FIRST + timedelta(offset):%Y%m%d}"
    appeal = 0.8 * appeal + 0.6 * random.normal(size=len(appeal))
    for table, rows in ("clicks", 8000), ("holdout", 3000):
        items, countries = random.integers(len(appeal), size=rows), random.integers(3, size=rows)
        clicks = random.logistic(size=rows) < appeal[items] - appeal.mean() + 0.3 * countries - 1
        if table == "clicks" and day == ALL_ZEROS:
            clicks[:] = False
        if table == "clicks" and day == SHUFFLED:  # A wrong join: each column still looks fine.
            random.shuffle(clicks)
        (folder := Path(table, f"dt={day}")).mkdir(parents=True, exist_ok=True)
        lines = zip(clicks, items, countries, strict=True)
        text = "".join(f"{click:d},i{item},{COUNTRIES[at]}\n" for click, item, at in lines)
        (folder / "part-0.csv").write_text(text)
        (folder / "_SUCCESS").touch()
