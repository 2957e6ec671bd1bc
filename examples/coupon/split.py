"""Write the coupon data as train.csv and test.csv into a folder, holding out every fifth row."""

import argparse
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder

data = Path(__file__).with_name("in-vehicle-coupon-recommendation.csv")
header, *rows = data.read_bytes().splitlines(keepends=True)
folder.mkdir(parents=True, exist_ok=True)
(folder / "test.csv").write_bytes(b"".join([header, *rows[4::5]]))
del rows[4::5]
(folder / "train.csv").write_bytes(b"".join([header, *rows]))
