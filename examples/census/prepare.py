"""Split UCI's Census-Income (KDD) file into the train.csv and test.csv that mmoe.config reads.

    python examples/census/prepare.py census-income.test.gz data/census
    shardrec train examples/census/mmoe.config

Every fifth row is a test row. Education, marital status, the survey weight and income are not
among the features.
"""

import argparse
import csv
import gzip
from pathlib import Path

EDUCATION, MARITAL_STATUS, SURVEY_WEIGHT, INCOME = 4, 7, 24, 41
NUMBERS = (0, 5, 16, 17, 18, 30, 39)
LEFT_OUT = (EDUCATION, MARITAL_STATUS, SURVEY_WEIGHT, INCOME)
CATEGORIES = [column for column in range(42) if column not in (*NUMBERS, *LEFT_OUT)]
HEADER = [
    *("income", "never_married"),
    *("age", "wage", "gains", "losses", "dividends", "employer_size", "weeks_worked"),
    *(f"c{number}" for number in range(1, len(CATEGORIES) + 1)),
]


def prepare(source: Path, folder: Path) -> None:
    train, test = [HEADER], [HEADER]
    with gzip.open(source, "rt", encoding="utf-8") as file:
        for index, cells in enumerate(csv.reader(file, skipinitialspace=True)):
            labels = cells[INCOME] == "50000+.", cells[MARITAL_STATUS] == "Never married"
            features = [cells[column] for column in (*NUMBERS, *CATEGORIES)]
            (test if index % 5 == 4 else train).append([f"{x:d}" for x in labels] + features)
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in ("train.csv", train), ("test.csv", test):
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="census-income.test.gz")
    parser.add_argument("folder", type=Path)
    prepare(**vars(parser.parse_args()))
