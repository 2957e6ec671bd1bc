"""Serve the Criteo-shaped DeepFM beside FastAPI and eager PyTorch, under wrk's load on loopback.

Each server has one process and one thread, and they take turns. The table gives medians over the
rounds. With --reloads N, shardrec alone takes N new exports and N incremental updates under that
load, while schemathesis sends it requests too.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from statistics import median

import httpx
import numpy as np
from criteo_workload import CONFIG, make_if_absent

import shardrec

HERE = Path(__file__).parent
NAMES = [f"I{n}" for n in range(1, 14)] + [f"C{n}" for n in range(1, 27)]
REQUESTS, CANDIDATES, CONNECTIONS = 200, 100, 16
USER_FIELDS = NAMES[:26]


def read_rows(data: Path) -> list[dict]:
    with (data / "test.tsv").open() as file:
        lines = [line.rstrip("\n").split("\t")[1:] for line in islice(file, REQUESTS * CANDIDATES)]
    return [
        {
            name: (int(cell) if name[0] == "I" else cell) if cell else None
            for name, cell in zip(NAMES, cells, strict=True)
        }
        for cells in lines
    ]


def write_bodies(path: Path, rows: list[dict], size: int, common: list[str]) -> Path:
    with path.open("w") as file:
        for start in range(0, REQUESTS * size, size):
            some = rows[start : start + size]
            body: dict = {"rows": [{n: row[n] for n in NAMES if n not in common} for row in some]}
            body |= {"common": {name: some[0][name] for name in common}} if common else {}
            print(json.dumps(body, separators=(",", ":")), file=file)
    return path


def train(data: Path, model_dir: Path, steps: int, edits: dict) -> None:
    edits = edits | {"model_dir": str(model_dir), "train_config.num_steps": steps}
    edits |= {"train_input_path": str(data / "train.tsv"), "eval_input_path": ""}
    shardrec.train(shardrec.load_config(CONFIG, edits), continue_train=True)


@contextmanager
def running(*arguments: object) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, *map(str, arguments), f"--port={port}"]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)
    with subprocess.Popen(command) as server, client:
        try:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/health")
                    break
                time.sleep(0.1)
            yield client
        finally:
            server.terminate()


def start_load(
    client: httpx.Client, bodies: Path, connections: int, seconds: int
) -> subprocess.Popen:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s"]
    command += ["-s", HERE / "workloads" / "requests.lua", f"{client.base_url}/predict"]
    return subprocess.Popen([*command, "--", bodies], stdout=subprocess.PIPE, text=True)


def result_of(load: subprocess.Popen) -> dict[str, float]:
    return json.loads(load.communicate()[0].splitlines()[-1])


def check_scores(client: httpx.Client, model: Path, rows: list[dict]) -> None:
    served = client.post("/predict", json={"rows": rows}).json()["outputs"]["logits"]
    np.testing.assert_allclose(served, shardrec.load(model).predict(rows)["logits"], atol=1e-5)


def time_in_process(model: Path, rows: list[dict]) -> None:
    predictor = shardrec.load(model, threads=1)
    for size in 1, CANDIDATES:
        times = []
        for start in range(0, REQUESTS * size, size):
            began = time.perf_counter()
            predictor.predict(rows[start : start + size])
            times.append(time.perf_counter() - began)
        print(f"In process, `predict` on {size} row(s): median {median(times) * 1000:.2f} ms")


def compare(data: Path, folder: Path, rounds: int, seconds: int) -> None:
    rows, model = read_rows(data), folder / "bundle"
    train(data, folder / "run", 20, {})
    shardrec.export(folder / "run", model)
    full = write_bodies(folder / "full", rows, CANDIDATES, [])
    single = write_bodies(folder / "single", rows, 1, [])
    shared = write_bodies(folder / "shared", rows, CANDIDATES, USER_FIELDS)
    with (
        running("-m", "shardrec", "serve", model) as ours,
        running(HERE / "plain_server.py", model) as plain,
    ):
        servers = {"shardrec": ours, "FastAPI": plain}
        for client in servers.values():
            check_scores(client, model, rows[:1000])
            result_of(start_load(client, full, CONNECTIONS, 1))
        loads = {
            (f"{CANDIDATES} rows", CONNECTIONS): (full, servers),
            (f"{CANDIDATES} rows", 1): (full, servers),
            ("1 row", CONNECTIONS): (single, servers),
            (f"{CANDIDATES} rows, {len(USER_FIELDS)} fields in `common`", CONNECTIONS): (
                shared,
                {"shardrec": ours},
            ),
        }
        columns = "requests/s", "p50 (ms)", "p99 (ms)"
        print("| request | connections | server |", " | ".join(columns), "| failed | ratio |")
        print("|---" * 8 + "|")
        for (request, connections), (bodies, clients) in loads.items():
            runs: dict[str, list[dict[str, float]]] = {name: [] for name in clients}
            for _ in range(rounds):
                for name, client in clients.items():
                    runs[name].append(result_of(start_load(client, bodies, connections, seconds)))
            for name, results in runs.items():
                cells = [f"{median(result[key] for result in results):,.1f}" for key in columns]
                peers = runs.get("FastAPI", []) if name == "shardrec" else []
                pairs = zip(results, peers, strict=False)
                ratios = ", ".join(f"{a['requests/s'] / b['requests/s']:.2f}" for a, b in pairs)
                cells += [str(sum(result["failed"] for result in results)), ratios]
                print(f"| {request} | {connections} | {name} |", " | ".join(cells), "|", flush=True)
    time_in_process(model, rows)


def wait_for(client: httpx.Client, key: str, value: object) -> None:
    deadline = time.monotonic() + 60
    while client.get("/health").json()[key] != value:
        if time.monotonic() > deadline:
            sys.exit(f"The server's {key} did not become {value}.")
        time.sleep(0.02)


def reload_under_load(data: Path, folder: Path, count: int) -> None:
    rows, run, inbox = read_rows(data), folder / "run", folder / "inbox"
    versions = folder / "export" / "latest"  # As in a run's own, the newest is live.
    edits = {"train_config.incr_save_config.sparse_save_steps": 1, "data_config.batch_size": 64}
    for steps, name in (1, "first"), (1 + count, "last"):
        train(data, run, steps, edits)
        shardrec.export(run, folder / name)
    inbox.mkdir()

    def publish(version: int) -> None:
        """By turns the two exports, ending at the one that the updates follow."""
        source = folder / ("last" if (count - version) % 2 else "first")
        shutil.copytree(source, versions / ".new", copy_function=os.link)
        (versions / ".new").rename(versions / str(version))

    publish(0)
    flags = f"--updates={inbox}", "--poll_seconds=0.02"
    with running("-m", "shardrec", "serve", versions, *flags) as client:
        load = start_load(client, write_bodies(folder / "full", rows, CANDIDATES, []), 16, 600)
        command = [sys.executable, "-m", "schemathesis.cli", "run", "--checks=not_a_server_error"]
        command += ["--max-examples=20", "--phases=examples,fuzzing"]
        fuzzer = subprocess.Popen([*command, f"{client.base_url}/openapi.json"], cwd=folder)
        try:
            for version in range(1, count + 1):
                publish(version)
                wait_for(client, "version", str(version))
                shutil.rmtree(versions / str(version - 1))
            for step, file in enumerate(sorted((run / "incr_save").glob("*.update"))[1:], 2):
                file.rename(inbox / file.name)
                wait_for(client, "step", step)
            check_scores(client, folder / "last", rows[:1000])
            fuzzer.wait()
        finally:
            fuzzer.terminate()
            load.send_signal(signal.SIGINT)
        print(result := result_of(load))
        counts = "shardrec_reloads_total", "shardrec_updates_total", "shardrec_requests_total"
        lines = [it for it in client.get("/metrics").text.splitlines() if it.startswith(counts)]
        print(*lines, sep="\n")
    if result["failed"] or fuzzer.returncode or any('status="5' in line for line in lines):
        sys.exit("Some requests failed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("criteo_like"), help="made if absent")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of each load in a round")
    parser.add_argument("--reloads", type=int, default=0)
    arguments = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("This needs the load generator wrk: apt install wrk.")
    make_if_absent(arguments.data)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.reloads:
            reload_under_load(arguments.data, Path(folder), arguments.reloads)
        else:
            compare(arguments.data, Path(folder), arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
