"""`init`, then `tune`, on the coupon data; AUC on rows that neither saw, beside gradient boosting.

Each seed makes one search of 30 trials.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import shardrec

SPLIT = Path(__file__).parent.parent / "examples" / "coupon" / "split.py"


def command(*arguments: object) -> dict:
    line = [sys.executable, "-m", "shardrec", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)


def boosting_auc(train: Path, test: Path) -> float:
    both = pd.concat([pd.read_csv(file, dtype=str, na_filter=False) for file in (train, test)])
    labels, rows, count = both.pop("Y") == "1", both.astype("category"), len(pd.read_csv(train))
    model = HistGradientBoostingClassifier(random_state=0).fit(rows[:count], labels[:count])
    return roc_auc_score(labels[count:], model.predict_proba(rows[count:])[:, 1])


def auc_on(test: Path, file: Path, seed: int) -> float:
    config = shardrec.load_config(file)
    shardrec.train(config, seed=seed, threads=1, overwrite=True, progress=False)
    return shardrec.evaluate(config.model_dir, test, threads=1)["auc_exact"]


def main(folder: Path, seeds: list[int]) -> None:
    subprocess.run([sys.executable, SPLIT, folder], check=True)
    train, test, draft = folder / "train.csv", folder / "test.csv", folder / "draft.config"
    print(f"gradient boosting: {boosting_auc(train, test):.4f}", flush=True)
    draft.unlink(missing_ok=True)
    command("init", train, "--label", "Y", "--output", draft)
    for seed in seeds:
        run = folder / f"seed{seed}"
        flags = ["--trials", 30, "--refit", "--seed", seed, "--threads", 1, "--model_dir", run]
        found = command("tune", draft, *flags)
        pruned = sum(trial["state"] == "pruned" for trial in found["trials"])
        print(
            f"seed {seed}: {pruned} pruned; held-out rows {found['best']['value']:.4f}; test rows:"
        )
        for file in (draft, run / "best.config", run / "refit.config"):
            print(f"  {file.name}: {auc_on(test, file, seed):.4f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the rows and the runs")
    parser.add_argument("seeds", type=int, nargs="*", default=[0])
    main(**vars(parser.parse_args()))
