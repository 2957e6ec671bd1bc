"""What each precision of an export costs and saves."""

import argparse
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import shardrec


def seconds(function: Callable[[], object], calls: int = 1) -> float:
    return min(timeit.repeat(function, number=calls, repeat=3)) / calls


def main(model_dir: str) -> None:
    trained = shardrec.load(model_dir)
    rows = trained.example_rows * 8
    loading = seconds(partial(shardrec.load, model_dir))
    scoring = seconds(partial(trained.predict, rows), 50)
    print("precision  MB  change in auc_exact  load time / model_dir's  predict time / model_dir's")
    for precision in ("fp32", "fp16", "int8"):
        with tempfile.TemporaryDirectory() as folder:
            changes = shardrec.export(model_dir, folder, precision=precision).metric_changes
            size = sum(file.stat().st_size for file in Path(folder).rglob("*.*"))
            load = seconds(partial(shardrec.load, folder)) / loading
            predict = seconds(partial(shardrec.load(folder).predict, rows), 50) / scoring
        change = changes.get("auc_exact", 0)
        print(f"{precision}  {size / 1e6:.0f}  {change:+.1e}  {load:.2f}  {predict:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir")
    main(parser.parse_args().model_dir)
