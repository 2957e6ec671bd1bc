"""Train EasyRec's MovieLens examples, with only their paths overridden, and then our own config.

Prints each one's AUC and the time of the whole command, beside the AUC that EasyRec 0.8.7 reached
on the same rows in one run. The exit status is 1 if any falls more than 0.004 short of that.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EASYREC_AUC = {
    "mlp": 0.8614,
    "wide_and_deep": 0.8594,
    "dcn": 0.8590,
    "autoint": 0.8509,
    "deepfm": 0.8658,
    "deepfm_backbone": 0.8682,
    "wide_and_deep_backbone": 0.8654,
    "multi_tower": 0.8629,
    "dcn_backbone": 0.8589,
    "masknet": 0.8647,
    "fibinet": 0.8665,
}
OURS = Path(__file__).parent.parent / "examples" / "movielens" / "fm.config"


def train(config: Path, data: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as model_dir:
        command = [sys.executable, "-m", "shardrec", "train", config, "--json"]
        command += [f"--model_dir={model_dir}", f"--train_input_path={data / 'movies_train_data'}"]
        command += [f"--eval_input_path={data / 'movies_test_data'}"]
        began = time.perf_counter()
        run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    return json.loads(run.stdout)["metrics"]["auc"], time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", type=Path, help="EasyRec's folder examples/configs")
    parser.add_argument("data", type=Path, help="holds movies_train_data and movies_test_data")
    parser.add_argument("--only", nargs="+", choices=[*EASYREC_AUC, "ours"])
    arguments = parser.parse_args()
    print("| config | AUC | EasyRec's | seconds |\n|---|---|---|---|")
    shortfalls = []
    for name in arguments.only or [*EASYREC_AUC, "ours"]:
        config = OURS if name == "ours" else arguments.configs / f"{name}_on_movielens.config"
        auc, seconds = train(config, arguments.data)
        theirs = EASYREC_AUC.get(name)
        shown = f"{theirs:.4f}" if theirs else ""
        print(f"| `{config.name}` | {auc:.4f} | {shown} | {seconds:.0f} |", flush=True)
        shortfalls.append((theirs or 0) - auc)
    sys.exit(max(shortfalls) > 0.004)


if __name__ == "__main__":
    main()
