"""The example's script lives through a week, beside a real server and its client."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import httpx
import numpy as np
from support import ROOT, status_of

import shardrec
from shardrec.artifacts.stored import resolve

EXAMPLE = ROOT / "examples" / "daily"
ROWS = [{"item": f"i{item}", "country": "fr"} for item in range(5)]
# Stands for the command: it hands its arguments to the test, and exits with the status it is told.
RELAY = """#!/bin/sh
printf '%s\\t' "$@"; echo
read -r status; exit "$status"
"""


def script(argument):
    """Its commands run in this process, since thirty imports of torch would take two minutes."""
    Path("shardrec").write_text(RELAY)
    Path("shardrec").chmod(0o755)
    variables = os.environ | {"PATH": f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}"}
    command, pipe = [EXAMPLE / "daily.sh", argument], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=variables) as shell:
        for line in shell.stdout:
            print(status_of(line.split("\t")[:-1]), file=shell.stdin, flush=True)
    return shell.returncode


def keep_asking(url, replies, stopping):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        while not stopping.wait(0.05):
            replies.append(client.post("/predict", json={"rows": ROWS}))


def test_seven_days_with_a_bad_day_a_worse_model_and_a_rollback(
    serving, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, EXAMPLE / "make_days.py"], check=True)
    live, scores, replies, stopping = {}, {}, [], threading.Event()

    def run(argument, status=0, saying=""):
        found, output = script(argument), "".join(capsys.readouterr())
        assert found == status and saying in output, output
        live[argument] = resolve("models").path.name
        scores[live[argument]] = shardrec.load("models").predict(ROWS)["probs"].to_pylist()

    def client_is_on_the_live_version():
        version = [*live.values()][-1]
        return client.done() or (replies and replies[-1].headers["shardrec-version"] == version)

    run("start")
    with serving("models", "--poll-seconds=0.2") as server, ThreadPoolExecutor() as pool:
        client = pool.submit(keep_asking, server.url, replies, stopping)
        try:
            server.until(client_is_on_the_live_version)
            for argument, *outcome in [
                ("20260129", 0, "runs/start/"),
                ("20260130", 0, "runs/20260129/"),
                ("20260131", 1, '"click" is 0 in every row'),
                ("20260201", 0, "runs/20260130/"),
                ("20260202", 1, "FAILED  auc>=-0.002"),
                ("20260203", 0, "runs/20260201/"),
                ("rollback",),
                ("20260204", 0, "runs/20260201/"),
            ]:
                run(argument, *outcome)
                server.until(client_is_on_the_live_version)
            refusal = server.post("/predict", json={})
            assert (refusal.status_code, refusal.headers["shardrec-version"]) == (
                400,
                live[argument],
            )
        finally:
            stopping.set()
        client.result()

    assert live["20260131"] == live["20260130"] and not Path("runs/20260131").exists()
    assert live["20260202"] == live["rollback"] == live["20260201"]
    assert len(scores) == 6
    assert {path.name for path in Path("models").glob("[0-9]*")} >= {
        live["rollback"],
        live[argument],
    }
    assert {reply.status_code for reply in replies} == {200}
    seen = [version for version, _ in groupby(reply.json()["version"] for reply in replies)]
    assert seen == [version for version, _ in groupby(live.values())]
    for reply in replies:
        expected = scores[reply.headers["shardrec-version"]]
        np.testing.assert_allclose(reply.json()["outputs"]["probs"], expected, atol=1e-5)
