"""Reloads, updates, workers and shutdown."""

import json
import logging
import shutil
import signal
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
from services.servers import mock_kafka
from support import ROOT

import shardrec
from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.errors import DataError, RetryableError, ShardrecError
from shardrec.serving.http import launch
from shardrec.serving.http.settings import Settings
from shardrec.serving.http.watcher import Watcher


def at(run, step):
    return run / "checkpoints" / f"step-{step:09}"


def probs(model, rows):
    found = shardrec.load(model, threads=1).predict(rows)["probs"].to_pylist()
    return pytest.approx(found, abs=1e-6)


@contextmanager
def asking(server, rows):
    """The replies to a client that keeps asking meanwhile."""
    replies, is_done = [], threading.Event()

    def ask():
        while not is_done.wait(0.002):
            try:
                replies.append(server.post("/predict", json={"rows": rows}).json())
            except httpx.HTTPError as error:
                replies.append({"error": repr(error)})

    (thread := threading.Thread(target=ask)).start()
    try:
        yield replies
    finally:
        is_done.set()
        thread.join()
    assert not [reply for reply in replies if "error" in reply]


def damage(file):
    data = bytearray(file.read_bytes())
    data[-1] ^= 1
    file.write_bytes(data)


def test_new_exports_are_served_and_a_damaged_one_is_refused(serving, clicks, rows, tmp_path):
    folder, expected = tmp_path / "export" / "latest", {}

    def export(step, version, is_damaged=False):
        path = Path(shardrec.export(at(clicks, step), tmp_path / "new", threads=1).path)
        if is_damaged:
            damage(next(path.glob("*/dense.safetensors")))
        folder.mkdir(parents=True, exist_ok=True)
        path.rename(folder / version)
        expected[version] = probs(at(clicks, step), rows)

    export(5, "1")
    export(10, "2", is_damaged=True)
    with serving(folder) as server, asking(server, rows) as replies:
        server.until_health(version="1", fresh=False)
        export(10, "3")
        server.until_health(version="3", fresh=True)
        export(5, "4", is_damaged=True)
        server.until(lambda: "Still serving 3" in server.log)
        server.until_health(version="3", fresh=False)
        export(5, "5")
        server.until_health(version="5", fresh=True)
        shutil.rmtree(folder)
        server.until(lambda: "Still serving 5" in server.log)
        assert server.outputs(rows)["probs"] == expected["5"]
    assert {"1", "3"} <= {reply["version"] for reply in replies} <= {"1", "3", "5"}
    assert all(reply["outputs"]["probs"] == expected[reply["version"]] for reply in replies)


def test_updates_are_applied_whole_and_in_order_and_a_gap_is_noticed(
    serving, train, rows, tmp_path
):
    run, inbox = tmp_path / "run", tmp_path / "inbox"
    train(run, 25, {"train_config.incr_save_config.sparse_save_steps": 5})
    version = shardrec.export(at(run, 5), tmp_path / "base", threads=1).version
    files = {int(path.stem[-9:]): path for path in (run / "incr_save").glob("*.update")}
    inbox.mkdir()

    def deliver(step):
        shutil.copy(files[step], tmp_path / "copy").rename(inbox / files[step].name)

    deliver(10)
    with serving(tmp_path / "base", "--updates", inbox) as server, asking(server, rows) as replies:
        assert server.get("/health").json()["version"] == f"{version}+10"
        deliver(15)
        server.until_health(step=15, fresh=True)
        deliver(25)
        server.until_health(step=15, fresh=False)
        deliver(20)
        server.until_health(step=25, fresh=True)
        replies_so_far = len(replies)
        server.until(lambda: len(replies) > replies_so_far + 1)
        assert server.post(
            f"/v1/models/m/versions/{version}:predict", json={"instances": rows}
        ).is_success
    steps = [reply["step"] for reply in replies]
    expected = {step: probs(at(run, step), rows) for step in set(steps)}
    assert steps == sorted(steps) and steps[-1] == 25 and "gap" in server.log
    assert all(reply["outputs"]["probs"] == expected[reply["step"]] for reply in replies)


@pytest.mark.parametrize("follows", [False, True])
def test_a_model_is_loaded_once(clicks, tmp_path, monkeypatch, follows):
    loads, restore = [], Checkpoint.restore
    monkeypatch.setattr(Checkpoint, "restore", lambda *given: loads.append(restore(*given)))
    watcher = Watcher(Settings(str(clicks), updates=str(tmp_path) if follows else None))
    assert watcher.scorer.step == 10 and len(loads) == 1


def test_updates_come_through_kafka_and_a_broker_that_is_lost_costs_no_request(
    serving, train, rows, tmp_path
):
    run = tmp_path / "run"
    with mock_kafka() as (address, broker):
        kafka = f'server: "{address}" topic: "weights"'
        edits = {"train_config.incr_save_config": f"sparse_save_steps: 5 kafka {{ {kafka} }}"}
        version = shardrec.export(train(run, 5, edits), tmp_path / "base", threads=1).version
        with serving(tmp_path / "base") as server:
            train(run, 15, edits)
            server.until_health(version=f"{version}+15", fresh=True)
            assert server.metric('shardrec_updates_total{result="applied"}') >= 1
            broker.kill()
            assert server.outputs(rows)["probs"] == probs(at(run, 15), rows)
            server.process.kill()  # It would wait for the broker's answer before it stopped.


def test_workers_sum_their_metrics_and_finish_requests_before_they_stop(
    serving, clicks, rows, tmp_path
):
    shardrec.export(clicks, tmp_path / "bundle", threads=1)
    (tmp_path / "token").write_text("\ufeffsecret\r\n")
    with serving(tmp_path / "bundle", "--workers=2", "--token_file", tmp_path / "token") as server:
        server.until(lambda: server.log.count("Serving") == 2)
        server.client.headers.update({"Authorization": "Bearer secret", "Connection": "close"})
        for _ in range(40):
            server.outputs(rows)
        sample = 'shardrec_requests_total{route="/predict",status="200"}'
        assert {server.metric(sample) for _ in range(10)} == {40}

        address, body = urlsplit(server.url), json.dumps({"rows": rows}).encode()
        link = HTTPConnection(address.hostname, address.port)
        headers = {"Authorization": "Bearer secret", "Content-Length": str(len(body))}
        link.request("POST", "/predict", headers=headers | {"Expect": "100-continue"})
        assert link.sock.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        server.until(lambda: not server.is_up())
        link.send(body)
        assert json.load(link.getresponse())["outputs"]["probs"] == probs(clicks, rows)
        assert server.process.wait() == 128 + signal.SIGTERM


@pytest.mark.parametrize(("fault", "status"), [(DataError, 2), (RetryableError, 3)])
def test_a_worker_that_cannot_load_gives_the_server_its_status(monkeypatch, fault, status):
    def load(*_):
        raise fault("The model cannot be had.")

    def supervisor(config, _):
        with pytest.raises(SystemExit):
            config.app()
        return SimpleNamespace(run=lambda: None, ending=None)

    monkeypatch.setattr(launch, "_app", load)
    monkeypatch.setattr(launch, "_Supervisor", supervisor)
    monkeypatch.setattr(launch, "_end_with_parent", lambda: None)
    monkeypatch.setattr(launch, "logger", logging.Logger("worker"))
    monkeypatch.setattr(launch.os, "environ", {})
    with pytest.raises(ShardrecError) as caught:
        launch.serve(Settings("model", port=0, workers=2))
    assert caught.value.exit_status == status


def test_retrieval_models_recommend_and_score(serving, tmp_path):
    pairs = np.random.default_rng(0).integers(1, 30, size=(400, 2))
    lines = [f"{user},{item},1,{time}" for time, (user, item) in enumerate(pairs)]
    (tmp_path / "rows.csv").write_text("\n".join(["userId,movieId,rating,timestamp", *lines]))

    def export(name):
        edits = {"train_input_path": str(tmp_path / "rows.csv"), "model_dir": str(tmp_path / name)}
        file = ROOT / "examples" / "retrieval" / f"{name}.config"
        shardrec.train(shardrec.load_config(file, edits | {"data_config.num_epochs": 1}), threads=1)
        shardrec.export(tmp_path / name, tmp_path / "versions", versioned=True)
        return shardrec.promote(tmp_path / "versions").version

    version = export("wals")
    with serving(tmp_path / "versions") as server:
        for name in ("wals", "two_tower", "sasrec"):
            version = version if name == "wals" else export(name)
            server.until_health(version=version)
            model = shardrec.load(tmp_path / name, threads=1)
            paths = server.get("/openapi.json").json()["paths"]
            example = paths["/recommend"]["post"]["requestBody"]["content"]["application/json"]
            for body in example["example"], {"recent": [3, 4], "k": 3}, {"user": "nobody"}:
                reply, expected = (
                    server.post("/recommend", json=body).json(),
                    model.recommend(**body),
                )
                assert (reply["items"], reply["version"]) == (expected.items, version)
                assert reply["scores"] == pytest.approx(expected.scores, abs=1e-5)
            for body in {"k": 0}, {"user": {}}, {"recent": 3}, {"features": 1}, {"recent": [[1]]}:
                assert server.post("/recommend", json=body).status_code == 400
            rows = model.example_rows
            found, expected = server.outputs(rows), model.predict(rows).to_pydict()
            output = "score" if name == "wals" else "item_tower_emb"
            np.testing.assert_allclose(found[output], expected[output], atol=1e-5)
