"""Train the Criteo-shaped DeepFM from its TSV file, beside plain PyTorch from ids in memory.

Each round runs both for one epoch, one after the other, in processes of their own and with the
same threads. The table gives medians over the rounds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
CONFIG = HERE / "workloads" / "deepfm_criteo.config"


def measure(*arguments: object) -> dict[str, float]:
    """Run a trainer that prints JSON, and that may log its first step."""
    command, began = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout and run.stderr
        log = [(time.perf_counter() - began, line) for line in run.stderr]
        output = run.stdout.read()
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit("".join(line for _, line in log))
    result = json.loads(output)
    return {
        "samples/s": result["samples_per_second"],
        "AUC": result["metrics"]["auc_exact"],
        "first step (s)": next((at for at, line in log if "samples/s" in line), float("nan")),
        "peak memory (GB)": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("criteo_like"), help="made if absent")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    data, threads = arguments.data, f"--threads={arguments.threads}"
    if not (data / "meta.json").exists():
        maker = [sys.executable, HERE / "workloads" / "make_criteo_like.py", data]
        subprocess.run(maker, check=True, stdout=subprocess.DEVNULL)

    runs: dict[str, list[dict[str, float]]] = {"shardrec": [], "plain PyTorch": []}
    with tempfile.TemporaryDirectory() as model_dir:
        ours = ["-m", "shardrec", "train", CONFIG, threads, "--json", "--overwrite"]
        ours += [f"--model_dir={model_dir}", f"--train_input_path={data / 'train.tsv'}"]
        ours += [f"--eval_input_path={data / 'test.tsv'}"]
        measure(*ours, "--train_config.num_steps=2", "--eval_config.num_examples=1")  # Compiles.
        for _ in range(arguments.rounds):
            runs["shardrec"].append(measure(*ours))
            runs["plain PyTorch"].append(measure(HERE / "plain_deepfm.py", data, threads))

    formats = {
        "samples/s": ",.0f",
        "AUC": ".3f",
        "first step (s)": ".1f",
        "peak memory (GB)": ".2f",
    }
    print("| trainer |", " | ".join(formats), "|\n" + "|---" * (len(formats) + 1) + "|")
    for name, results in runs.items():
        cells = [format(median(r[key] for r in results), how) for key, how in formats.items()]
        print("|", name, "|", " | ".join(cells).replace("nan", "-"), "|")
    ratios = [a["samples/s"] / b["samples/s"] for a, b in zip(*runs.values(), strict=True)]
    rounds = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    print(f"\nshardrec / plain PyTorch: {median(ratios):.2f} (by round: {rounds})")


if __name__ == "__main__":
    main()
