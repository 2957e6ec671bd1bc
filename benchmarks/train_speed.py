"""Train five workloads in shardrec and in its peers, in turns and with the same threads.

Each run is a process of its own. The results go to a JSON file, from which `train_report.py` draws
the table and the chart. docs/benchmarks.md has the method, and how to install the peers.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from train_report import PEERS, report

HERE = Path(__file__).resolve().parent
# Each workload's config, and the folder that its `make_<folder>.py` fills.
WORKLOADS = {
    "deepfm": ("deepfm_criteo.config", "criteo_like"),
    "dlrm": ("dlrm_criteo.config", "criteo_like"),
    "din": ("din_shop.config", "shop_like"),
    "mmoe": ("mmoe_wide.config", "wide_like"),
    "two_tower": ("two_tower_shop.config", "shop_like"),
}
LIMITS = ("first_step", "buckets", "busy")
LAZY = {r"\badam_optimizer": "lazy_adam_optimizer"}
# EasyRec's Parquet readers want DeepRec, or one table for all the features.
AS_TEXT = {"ParquetInput": "CSVInput", r'(train|test)/\*\.parquet"': r'\1.csv"'}
EASYREC_ENVIRONMENT = {
    # With glibc's own settings, it spends most of each step faulting pages in.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 36),
    # TensorFlow would look for a cloud's metadata server.
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CUDA_VISIBLE_DEVICES": "",
}


class RunError(Exception):
    pass


class Bench:
    """Runs one workload. Configs name their files relative to the data folder."""

    def __init__(self, options: argparse.Namespace, workload: str, scratch: Path) -> None:
        self.options, self.workload, self.scratch = options, workload, scratch
        self.flags = [f"--threads={options.threads}", f"--device={options.device}"]
        config, folder = WORKLOADS[workload]
        self.text = (HERE / "workloads" / config).read_text(encoding="utf-8")
        if not (options.data / folder / "meta.json").exists():
            maker = [
                sys.executable,
                HERE / "workloads" / f"make_{folder}.py",
                options.data / folder,
            ]
            subprocess.run(maker, check=True, stdout=subprocess.DEVNULL)

    def config(self, edits: dict[str, str] | None = None, steps: int = 0) -> Path:
        """A copy of the config with those patterns replaced, and a new model_dir beside it."""
        folder, text = Path(tempfile.mkdtemp(dir=self.scratch)), self.text
        edits = {"model_dir: .*": f'model_dir: "{(folder / "model").as_posix()}"', **(edits or {})}
        if steps := steps or self.options.steps:
            edits[r"train_config \{(\s*num_steps: \d+)?"] = f"train_config {{ num_steps: {steps}"
        for pattern, replacement in edits.items():
            text = re.sub(pattern, replacement, text)
        (path := folder / "pipeline.config").write_text(text, encoding="utf-8")
        return path

    def measure(self, *command: object, **environment: str) -> dict:
        """Run a command whose last line is JSON, and which logs its first step."""
        environment = {**os.environ, "OMP_NUM_THREADS": str(self.options.threads), **environment}
        began = time.perf_counter()
        with (
            tempfile.TemporaryFile("w+") as output,
            subprocess.Popen(
                list(map(str, command)),
                cwd=self.options.data,
                env=environment,
                stdout=output,
                stderr=subprocess.PIPE,
                text=True,
            ) as run,
        ):
            log = [(time.perf_counter() - began, line) for line in run.stderr]
            _, status, usage = os.wait4(run.pid, 0)
            if status:
                print(*(line for _, line in log[-30:]), sep="", file=sys.stderr)
                code = os.waitstatus_to_exitcode(status)
                raise RunError(log[-1][1].strip() if log and code > 0 else f"exit status {code}")
            output.seek(0)
            printed = output.read()
        result = json.loads(printed[printed.rfind("\n{") + 1 :])
        if firsts := [at for at, line in log if re.search("^first step|samples/s", line)]:
            result["first_step_seconds"] = firsts[0]
            result["peak_bytes"] = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return result

    def script(self, name: str, *arguments: object, python: object = sys.executable, **more: str):
        return self.measure(python, HERE / "peers" / f"{name}.py", *arguments, **more)

    def shardrec(self, config: Path, **environment: str) -> dict:
        command = sys.executable, "-m", "shardrec", "train", config, "--json", *self.flags
        result = self.measure(*command, **environment)
        return {
            key: result[key] for key in ("samples_per_second", "first_step_seconds", "peak_bytes")
        }

    def twin(self, script: str, python: object = sys.executable) -> dict:
        if not (prepared := self.scratch / f"{self.workload}.pt").exists():
            self.script("prepare", "batches", self.config(), prepared)
        return self.script(script, self.workload, prepared, *self.flags, python=python)

    def run(self, peer: str) -> dict:
        options, edits = self.options, LAZY if peer.endswith("_lazy") else {}
        if peer.startswith("shardrec"):
            result = self.shardrec(config := self.config(edits))
            return result | self.script("prepare", "quality", config.with_name("model"))
        if peer == "plain":
            return self.twin("plain")
        if options.device != "cpu":
            raise RunError("it is measured on the CPU only")
        if peer == "products":
            return self.twin("products")
        name = peer.removesuffix("_lazy")
        if not (python := getattr(options, f"{name}_python")):
            raise RunError(f"no --{name}_python was given")
        if peer == "torchrec":
            return self.twin("fused_tables", python)
        arguments = self.config(edits | AS_TEXT), options.threads, options.easyrec_seconds
        return self.script("real_easyrec", *arguments, python=python, **EASYREC_ENVIRONMENT)

    def limits(self, name: str) -> Iterator[tuple[str, dict]]:
        """shardrec at ease, and then under one strain."""
        if name == "first_step":
            yield "cached kernels", self.shardrec(self.config(steps=1))
            empty = tempfile.mkdtemp(dir=self.scratch)
            yield "no cached kernels", self.shardrec(self.config(steps=1), NUMBA_CACHE_DIR=empty)
        elif name == "buckets":
            for millions in (1, 100):
                edits = {r"hash_bucket_size: \d+": f"hash_bucket_size: {millions}000000"}
                yield f"{millions} million buckets", self.shardrec(self.config(edits))
        else:
            yield "alone", self.shardrec(self.config())
            with busy_process(), busy_process():
                yield "beside two busy processes", self.shardrec(self.config())


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument

    def absolute(path: str) -> Path:
        return Path(path).absolute()  # Not resolved: an environment's python is a link.

    add("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    add("--limits", nargs="*", choices=LIMITS, default=[], help="also run shardrec under these")
    add("--rounds", type=int, default=1, help="EasyRec runs in the first only")
    add("--steps", type=int, default=0, help="stop early, to try the command out")
    add("--threads", type=int, default=os.cpu_count())
    add("--device", default="cpu", help="cuda is for shardrec and plain PyTorch")
    add("--easyrec_python", type=absolute, help="an interpreter that has EasyRec")
    add("--easyrec_seconds", type=float, default=15, help="0 trains to the end, and gives an AUC")
    add("--torchrec_python", type=absolute, help="an interpreter that has TorchRec")
    add("--data", type=absolute, default="runs/benchmark_data", help="what it lacks is made")
    add("--results", type=Path, default="runs/train_speed.json")
    return parser.parse_args()


def main() -> None:
    options = read_options()
    results = {"machine": platform.platform(), "runs": [], "limits": []}
    results |= {key: getattr(options, key) for key in ("threads", "device", "steps")}
    options.results.parent.mkdir(parents=True, exist_ok=True)

    def keep(kind: str, result: dict) -> None:
        print(result, file=sys.stderr)
        results[kind].append(result)
        options.results.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")

    for workload in options.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(options, workload, Path(scratch))
            bench.shardrec(bench.config(steps=2))  # This compiles the kernels.
            for turn in range(options.rounds):
                cell = {"workload": workload, "round": turn}
                for peer in (p for p in options.peers if not (turn and p.startswith("easyrec"))):
                    try:
                        keep("runs", cell | {"peer": peer} | bench.run(peer))
                    except RunError as error:
                        keep("runs", cell | {"peer": peer, "not_run": str(error)})
                for name in options.limits:
                    for case, result in bench.limits(name):
                        keep("limits", cell | {"case": case} | result)
    print(report(results))


if __name__ == "__main__":
    main()
