"""What `.ci/installs` runs inside an installed environment: `python installed.py JOB`.

An extra's job runs in the folder of the main job. It reaches the extra's libraries through shardrec
first, so that without them it fails as a user would see it.
"""

import csv
import json
import logging
import os
import pkgutil
import re
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from importlib import import_module, metadata
from pathlib import Path

import shardrec
from shardrec.errors import RetryableError

HOST = "127.0.0.1"
CONFIG = Path(__file__).parent.parent / "examples" / "coupon" / "deepfm.config"
TEST = "runs/coupon/test.csv"
# The modules that may fail to import without their extra. No other module imports them unasked.
NEED_AN_EXTRA = {
    "gpu": ("shardrec.embedding.gpu.",),
    "serve": ("shardrec.serving.http.",),
    "tune": ("shardrec.workbench.tuning.",),
}


def extras():
    print(*set(metadata.metadata("shardrec").get_all("Provides-Extra")) - {"dev", "test"})


def imports(extra=None):
    assert Path(shardrec.__file__).is_relative_to(sys.prefix)
    for _, name, _ in pkgutil.walk_packages(shardrec.__path__, "shardrec."):
        optional = [key for key, modules in NEED_AN_EXTRA.items() if name.startswith(modules)]
        if name != "shardrec.__main__" and optional in ([], [extra]):
            import_module(name)


def main_job():
    auc = json.loads(Path("trained.json").read_text())["metrics"]["auc"]
    assert auc >= 0.8, auc
    rows = _rows("scores.csv", None)
    right = sum((float(row["probs"]) > 0.5) == (row["Y"] == "1") for row in rows)
    assert len(rows) == len(_rows(TEST, None)) and right > 0.7 * len(rows), right


def _rows(path, count=20):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))[:count]


def _assert_main_jobs_scores(found):
    for row, score in zip(_rows("scores.csv"), found, strict=True):
        assert abs(float(row["probs"]) - score) < 1e-4, (row["probs"], score)


def _config(name, edits):
    return shardrec.load_config(CONFIG, {"model_dir": name, "train_config.num_steps": 2} | edits)


@contextmanager
def _refusing_port():
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield held.getsockname()[1]


def onnx():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    shardrec.export("bundle", "graph", format="onnx")
    session = import_module("onnxruntime").InferenceSession("graph/model.onnx")
    [probs] = session.run(["probs"], shardrec.load("graph").onnx_inputs(_rows(TEST)))
    _assert_main_jobs_scores(probs)


def serve():
    command = [sys.executable, "-m", "shardrec", "serve", "bundle", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr:
                print(line, end="", file=sys.stderr)
                if address := re.search(r"at (http://\S+),", line):
                    break
            body = json.dumps({"rows": _rows(TEST)}).encode()
            with urllib.request.urlopen(f"{address[1]}/predict", body) as reply:
                _assert_main_jobs_scores(json.load(reply)["outputs"]["probs"])
            with urllib.request.urlopen(f"{address[1]}/docs") as reply:
                assert b"swagger" in reply.read()
        finally:
            server.terminate()


def gpu():
    """Through Triton's interpreter, which needs no GPU."""
    os.environ["TRITON_INTERPRET"] = "1"
    from shardrec.artifacts.model_dir import load_model
    from shardrec.artifacts.stored import open_stored
    from shardrec.embedding.hardware import HOST as CPU
    from shardrec.embedding.hardware import with_triton

    model = load_model(open_stored("runs/coupon/model"), None, with_triton(CPU.device))
    _assert_main_jobs_scores(shardrec.Predictor(model, 1).predict(_rows(TEST))["probs"].to_pylist())


def kafka():
    """On librdkafka's mock cluster."""
    from shardrec.extras import require_extra

    producer = require_extra("confluent_kafka", "kafka").Producer({"test.mock.num.brokers": 1})
    [broker] = producer.list_topics(timeout=30).brokers.values()
    config = _config("from_kafka", {"data_config.with_header": False, "eval_input_path": ""})
    for row in _rows(TEST, 600):
        producer.produce(
            "rows", "\t".join(row[it.input_name] for it in config.data_config.input_fields)
        )
    assert producer.flush(60) == 0
    topic = {"server": f"{broker.host}:{broker.port}", "topic": "rows"}
    edits = {"data_config.input_type": "KafkaInput", "data_config.separator": "\t"}
    edits |= {f"kafka_train_input.{name}": value for name, value in topic.items()}
    assert shardrec.train(shardrec.config.edit(config, edits), progress=False).samples == 512


def hive():
    """A server needs Spark, so this goes only as far as the connection."""
    with _refusing_port() as port:
        table = {"host": HOST, "port": port, "table_name": "rows"}
        edits = {f"hive_train_input.{name}": value for name, value in table.items()}
        edits |= {"data_config.input_type": "HiveInput", "eval_input_path": ""}
        try:
            shardrec.train(_config("from_hive", edits))
        except RetryableError as error:
            assert "Check the host and the port" in str(error), error
        else:
            raise AssertionError("It trained on nothing.")


def spark():
    from shardrec.spark import score

    try:
        from pyspark.sql import SparkSession
    except ModuleNotFoundError:
        score(None, "bundle")
    os.environ |= {"SPARK_LOCAL_IP": HOST, "PYSPARK_PYTHON": sys.executable}
    settings = {"ui.enabled": "false", "driver.host": HOST, "driver.bindAddress": HOST}
    builder = SparkSession.builder.master("local[1]")
    with builder.config(map={f"spark.{k}": v for k, v in settings.items()}).getOrCreate() as own:
        scored = score(own.createDataFrame(_rows(TEST)), "bundle").collect()
    _assert_main_jobs_scores([row["probs"] for row in scored])


def retrieval():
    """Without faiss the search is exact, so there is a warning and no index."""
    import numpy as np

    from shardrec.artifacts.catalogue_file import read_catalogue
    from shardrec.artifacts.stored import open_stored
    from shardrec.retrieval.index import Index, with_index

    random = np.random.default_rng(0)
    users = random.integers(400, size=20_000)
    items = users % 20 * 50 + random.integers(50, size=len(users))
    rows = {"userId": users, "movieId": items, "rating": users * 0.0, "timestamp": np.sort(users)}
    config = CONFIG.parent.parent / "retrieval" / "wals.config"
    shardrec.train(config, train_data=rows, overwrite=True, progress=False)
    assert Index.of(with_index(read_catalogue(open_stored("runs/wals").path), indexed_from=1))


def tune():
    flags = "--trials=2", "--model_dir=tuned", "--train_config.num_steps=20"
    subprocess.run([sys.executable, "-m", "shardrec", "tune", CONFIG, *flags], check=True)
    assert shardrec.load_config("tuned/best.config").train_config.num_steps == 20


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    globals()[sys.argv[1]](*sys.argv[2:])
