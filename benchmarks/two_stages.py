"""The CPU time of one two-stage request, in process and in a real server. It needs Linux.

The peer is the glue that a user would write: `recommend`, then `predict` on a row for each
candidate, then a sort. The ranker must have a history, and need no feature from the request.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np

import shardrec

ROUNDS, RECENT = 3, 5
Request = dict[str, Any]


def milliseconds(
    answer: Callable[[Request], Any], requests: list[Request], clock: Callable[[], float]
) -> float:
    began = clock()
    for request in requests:
        answer(request)
    return 1000 * (clock() - began) / len(requests)


def glued(stages: shardrec.TwoStages, request: Request) -> list[Any]:
    first, history = stages.retriever._recommender, stages.ranker.config.data_config.history
    items = stages.retriever.recommend(k=stages.candidates, **request).items
    stored = first.catalogue.history.take(first.catalogue.users.find([request["user"]])).values
    recent = first.catalogue.items.ids.take(stored).to_pylist() + request["recent"]
    common = {first.task.user: request["user"], history.input_name: recent[-history.max_len :]}
    rows = [common | {first.task.item: item} for item in items]
    scores = stages.ranker.predict(rows, output_cols=["probs"])["probs"].to_numpy()
    return [items[at] for at in np.argsort(-scores, kind="stable")[:10]]


def served(arguments: list[str], requests: list[Request]) -> float:
    command = [sys.executable, "-m", "shardrec", "serve", "--port=0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            ports = (re.search(r"http://\S+:(\d+),", line) for line in server.stderr or ())
            link = HTTPConnection("127.0.0.1", int(next(filter(None, ports))[1]))
            time.sleep(2)  # It listens just after it says so.

            def ask(request: Request) -> None:
                link.request("POST", "/recommend", json.dumps(request))
                assert len(json.load(link.getresponse())["items"]) == 10

            def clock() -> float:
                fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
                return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

            return float(np.median([milliseconds(ask, requests, clock) for _ in range(ROUNDS)]))
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retriever")
    parser.add_argument("ranker")
    parser.add_argument("--requests", type=int, default=200)
    given = parser.parse_args()
    retriever, ranker = (shardrec.load(path, threads=1) for path in (given.retriever, given.ranker))
    catalogue, random = retriever._recommender.catalogue, np.random.default_rng(0)
    users, items = catalogue.users.ids.to_pylist(), catalogue.items.ids.to_pylist()
    requests = [
        {"user": random.choice(users).item(), "recent": random.choice(items, RECENT).tolist()}
        for _ in range(given.requests)
    ]
    for candidates in (100, 500):
        stages = shardrec.TwoStages(retriever, ranker, candidates=candidates, score="probs")
        assert stages.recommend(**requests[0]).items == glued(stages, requests[0])
        ways: dict[str, Callable[..., Any]] = {
            "retriever alone": lambda it, k=candidates: retriever.recommend(k=k, **it),
            "two stages": lambda it, both=stages: both.recommend(**it),
            "glue": lambda it, both=stages: glued(both, it),
        }
        rounds = [
            [milliseconds(way, requests, time.process_time) for way in ways.values()]
            for _ in range(ROUNDS)
        ]
        times = dict(zip(ways, np.median(rounds, 0), strict=True))
        flags = [f"--ranker={given.ranker}", f"--candidates={candidates}", "--score=probs"]
        times["server"] = served([given.retriever, *flags], requests)
        shown = ", ".join(f"{name} {value:.2f} ms" for name, value in times.items())
        ratio = times["glue"] / times["two stages"]
        print(f"{candidates} candidates: {shown}; glue / two stages = {ratio:.2f}")


if __name__ == "__main__":
    main()
