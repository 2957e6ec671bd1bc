"""Write the coupon data as train.csv and test.csv into a folder, holding out every fifth row."""

import sys
from pathlib import Path

data = Path(__file__).with_name("in-vehicle-coupon-recommendation.csv")
header, *rows = data.read_bytes().splitlines(keepends=True)
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
(folder / "test.csv").write_bytes(b"".join([header, *rows[4::5]]))
del rows[4::5]
(folder / "train.csv").write_bytes(b"".join([header, *rows]))
