"""Train the Criteo-shaped DeepFM with one-thread ranks, beside one one-thread process.

Every process takes the config's batches of 4,096. The table gives medians over the rounds, and
the bytes that a rank sends in a step. Loopback's counter gives all that was sent.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path
from statistics import median
from unittest import mock

from criteo_workload import CONFIG, make_if_absent

PURPOSES = ("ids", "rows", "gradients", "input")
WIRE = "all, on the wire"


def loopback_bytes() -> int:
    counter = Path("/sys/class/net/lo/statistics/tx_bytes")
    return int(counter.read_text()) if counter.exists() else 0


def planned(data: Path, nproc: int, dense_weights: int) -> dict[str, float]:
    """What docs/scaling.md says that a rank sends in a step, from the file's first batch."""
    with (data / "train.tsv").open() as lines:
        rows = [line.rstrip("\n").split("\t")[14:] for line in islice(lines, 4096)]
    distinct, away = (
        sum(len(set(column) - {""}) for column in zip(*rows, strict=True)),
        1 - 1 / nproc,
    )
    parsed = sum(14 * 4 + 8 + sum(4 + len(cell) for cell in row) for row in rows)
    vectors = 4 * (16 + 1) * distinct  # A deep table and a wide one, whose ids travel once.
    parts = dict(zip(PURPOSES, (16 * distinct, vectors, vectors, parsed), strict=True))
    parts[WIRE] = sum(parts.values()) + 2 * 4 * dense_weights
    return {name: away * size / 1e6 for name, size in parts.items()}


def one_run(nproc: int, data: Path, model_dir: str, steps: int) -> None:
    """As `shardrec train --nproc`, but the leader prints what each rank held and sent."""
    import shardrec
    from shardrec.cluster.launch import joined
    from shardrec.training.run import Run

    edits = {"model_dir": model_dir, "train_input_path": str(data / "train.tsv")}
    edits |= {"eval_input_path": "", "export_config.exporter_type": "none"}
    config = shardrec.load_config(CONFIG, edits | {"train_config.num_steps": steps})
    own, loop = dict[str, float](), Run._train

    def measured(run: Run, *arguments: object) -> None:
        model, before = run._learner.model, loopback_bytes()
        loop(run, *arguments)
        count, stores = model.tables.step * 1e6, model.tables.stores
        own.update({name: model.ranks.sent[name] / count for name in PURPOSES})
        own[WIRE] = (loopback_bytes() - before) / count / nproc
        own["dense weights"] = sum(v.numel() for v in model.variables.values() if v.requires_grad)
        own["rows held"] = sum(store.size for store in stores)
        held = sum(s.size * s.records.length * 4 + s.map.cells.nbytes for s in stores)
        own["tables (MB)"] = held / 1e6

    with joined(nproc, [sys.executable, *sys.argv]) as ranks:
        with mock.patch.object(Run, "_train", measured):
            result = shardrec.train(config, threads=1, device="cpu", overwrite=True, progress=False)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        own["peak memory (MB)"] = peak * 1024 / 1e6
        each = ranks.gather(own)
        if ranks.leads:
            print(json.dumps({"rate": result.samples_per_second, "ranks": each}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("criteo_like"), help="made if absent")
    parser.add_argument("--nproc", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--compiled", action="store_true", help="skip the run that compiles")
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    data = arguments.data
    if arguments.run:
        nproc, model_dir, steps = arguments.run
        return one_run(int(nproc), data, model_dir, int(steps))
    make_if_absent(data)

    def measure(nproc: int, steps: int = 0) -> dict:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, __file__, f"--data={data}", "--run", nproc, folder, steps]
            return json.loads(subprocess.check_output(list(map(str, command))))

    if not arguments.compiled:
        measure(arguments.nproc, steps=2)
    rounds = [[measure(1), measure(arguments.nproc)] for _ in range(arguments.rounds)]
    one, many = zip(*rounds, strict=True)
    print(f"| | one process | each of {arguments.nproc} ranks | planned |\n|---|---|---|---|")
    plan = planned(data, arguments.nproc, one[0]["ranks"][0]["dense weights"])
    rates = (median(run["rate"] for run in runs) for runs in (one, many))
    print("| samples/s, of all | {:,.0f} | {:,.0f} | |".format(*rates))
    for name in one[0]["ranks"][0]:
        how = ".2f" if name in plan else ",.0f"
        cells = [
            " and ".join(
                format(median(run["ranks"][rank][name] for run in runs), how)
                for rank in range(len(runs[0]["ranks"]))
            )
            for runs in (one, many)
        ]
        if name in plan:
            print(f"| MB sent a step: {name} | | {cells[1]} | {plan[name]:.2f} |")
        else:
            print(f"| {name} | {cells[0]} | {cells[1]} | |")
    ratios = [b["rate"] / a["rate"] for a, b in rounds]
    by_round = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    print(f"\n{arguments.nproc} ranks / one process: {median(ratios):.2f} (by round: {by_round})")


if __name__ == "__main__":
    main()
