"""Real `shardrec serve` processes on loopback, and a small click model for them to serve."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest

import shardrec

CONFIG = """
train_config {
  save_checkpoints_steps: 5
  keep_checkpoint_max: 0
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.02 } } }
  }
}
data_config {
  input_type: CSVInput
  label_fields: "click"
  batch_size: 32
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "item" input_type: INT32 }
  input_fields { input_name: "price" input_type: FLOAT default_val: "0.5" }
  input_fields { input_name: "seen" input_type: STRING }
}
feature_config {
  features { input_names: "user" feature_type: IdFeature hash_bucket_size: 5000 embedding_dim: 4 }
  features { input_names: "item" feature_type: IdFeature num_buckets: 40 embedding_dim: 4 }
  features { input_names: "price" feature_type: RawFeature normalizer_fn: "tf.math.log1p" }
  features { input_names: "seen" feature_type: TagFeature num_buckets: 40 embedding_dim: 4 }
}
model_config {
  model_class: "MultiTower"
  feature_groups { group_name: "all" feature_names: ["user", "item", "price", "seen"] }
  multi_tower { towers { input: "all" dnn { hidden_units: 16 } } final_dnn { hidden_units: 8 } }
}
"""


class Server:
    def __init__(self, process, log):
        self.process, self._log = process, log
        self.url = self.until(lambda: re.search(r"at (http://\S+),", self.log))[1]
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.get, self.post = self.client.get, self.client.post
        self.until(self.is_up)

    @property
    def log(self):
        return self._log.read_text()

    def is_up(self):
        try:
            return self.get("/health").is_success
        except httpx.TransportError:
            return False

    def until(self, condition):
        deadline = time.monotonic() + 180
        while not (result := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.02)
        return result

    def until_health(self, **expected):
        self.until(lambda: expected.items() <= self.get("/health").json().items())

    def outputs(self, rows, **body):
        reply = self.post("/predict", json={"rows": rows, **body})
        assert reply.status_code == 200, reply.text
        return reply.json()["outputs"]

    def at_once(self, bodies):
        """The replies to requests that all arrive while the server is paused."""
        address, links = urlsplit(self.url), []
        for _ in bodies:
            links.append(link := HTTPConnection(address.hostname, address.port))
            link.request("GET", "/health")
            link.getresponse().read()
        self.process.send_signal(signal.SIGSTOP)
        try:
            for link, body in zip(links, bodies, strict=True):
                link.request("POST", "/predict", json.dumps(body), dict(self.client.headers))
        finally:
            self.process.send_signal(signal.SIGCONT)
        replies = [(it.status, json.load(it)) for it in map(HTTPConnection.getresponse, links)]
        for link in links:
            link.close()
        return replies

    def metric(self, sample):
        found = re.search(rf"^{re.escape(sample)} (\S+)$", self.get("/metrics").text, re.MULTILINE)
        return float(found[1]) if found else 0


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    @contextmanager
    def serving(*arguments, **variables):
        log = tmp_path_factory.mktemp("server") / "log"
        command = [sys.executable, "-m", "shardrec", "serve", "--port=0", "--poll-seconds=0.02"]
        with log.open("w") as file:
            process = subprocess.Popen(
                [*command, *map(str, arguments)], stderr=file, env=os.environ | variables
            )
        try:
            server = Server(process, log)
            yield server
            server.client.close()
            assert "Traceback" not in server.log, server.log
        finally:
            process.terminate()
            process.wait()

    return serving


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("clicks"), np.random.default_rng(0)
    (folder / "model.config").write_text(CONFIG)
    lines = [
        f"{item % 2},u{user},{item},{user / 40},{item}|{user}\n"
        for user, item in random.integers(40, size=(500, 2))
    ]
    (folder / "train.csv").write_text("".join(lines))

    def train(model_dir, steps, edits=None):
        paths = {"model_dir": str(model_dir), "train_input_path": str(folder / "train.csv")}
        edits = paths | {"train_config.num_steps": steps} | (edits or {})
        config = shardrec.load_config(folder / "model.config", edits)
        shardrec.train(config, threads=1, continue_train=True)
        return model_dir

    return train


@pytest.fixture(scope="session")
def clicks(train, tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), 10)


@pytest.fixture
def rows():
    return [
        {"user": f"u{n * 7}", "item": n * 5, "price": n / 4, "seen": f"{n}|3"} for n in range(12)
    ]
