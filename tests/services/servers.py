"""Real servers on loopback, each started as a process of our own and ended by its id."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import require

HOST = "127.0.0.1"
REAL_KAFKA = "SHARDREC_TEST_KAFKA"
S3_KEY, S3_SECRET = "test", "testtest"
# So that no library asks a cloud's metadata service who it is.
OFFLINE = {"NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true", "SPARK_LOCAL_IP": HOST}

_MOCK_CLUSTER = """
import sys
from confluent_kafka import Producer
producer = Producer({"test.mock.num.brokers": 1, "log_level": 3})
[broker] = producer.list_topics(timeout=30).brokers.values()
print(f"{broker.host}:{broker.port}", flush=True)
sys.stdin.read()
"""


def program(name):
    """From PATH, or from beside this Python."""
    return shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)


def free_ports(count):
    """Each is free together with the one 10,000 above it, which SeaweedFS takes too."""
    ports = []
    with ExitStack() as held:
        for port in range(11000 + os.getpid() % 1000 * 10, 22000):
            with suppress(OSError):
                for number in (port, port + 10000):
                    held.enter_context(socket.create_server((HOST, number)))
                ports.append(port)
            if len(ports) == count:
                return ports
    raise OSError("There are no free ports.")


@contextmanager
def refusing_port():
    """A port that we hold, and do not listen on."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield held.getsockname()[1]


def wait_until(condition, seconds=120, process=None):
    end = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, "The process ended."
        assert time.monotonic() < end, "It took too long."
        time.sleep(0.05)


@contextmanager
def running(command, environment=None, **options):
    environment = os.environ | OFFLINE | (environment or {})
    with subprocess.Popen(list(map(str, command)), env=environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def _serving(command, folder, environment, probe):
    def is_ready():
        with suppress(OSError), probe():
            return True

    with (
        (folder / "server.log").open("w") as log,
        running(command, environment, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(is_ready, 300, process)
        except AssertionError as error:
            pytest.fail(f"{error}\n{Path(log.name).read_text()[-3000:]}")
        yield


@contextmanager
def mock_kafka():
    """librdkafka's mock cluster. Gives its address and its process."""
    require(find_spec("confluent_kafka"), "needs confluent-kafka")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running([sys.executable, "-c", _MOCK_CLUSTER], **pipes) as process:
        yield process.stdout.readline().strip(), process


@contextmanager
def seaweedfs(folder):
    """Gives the address of its S3 interface."""
    weed = require(program("weed"), "needs SeaweedFS: the program weed on PATH")
    master, volume, filer, s3 = free_ports(4)
    flags = (
        f"-ip={HOST} -ip.bind={HOST} -master.telemetry=false -master.peers=none "
        f"-master.port={master} -volume.port={volume} -filer.port={filer} -s3 -s3.port={s3} "
        "-s3.port.iceberg=0 -master.volumeSizeLimitMB=64 -volume.max=100 -volume.preStopSeconds=0"
    )
    keys = {"AWS_ACCESS_KEY_ID": S3_KEY, "AWS_SECRET_ACCESS_KEY": S3_SECRET}
    endpoint = f"http://{HOST}:{s3}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [weed, "server", f"-dir={folder}", *flags.split()]
    with _serving(command, folder, keys, lambda: direct.open(f"{endpoint}/healthz", timeout=5)):
        yield endpoint


@contextmanager
def hive_server(folder):
    """Spark's HiveServer2, with Hive's metastore. Gives its port."""
    require(find_spec("impala"), "needs impyla")
    require(program("java"), "needs Java")
    spark = Path(require(find_spec("pyspark"), "needs pyspark, for its HiveServer2").origin).parent
    [port] = free_ports(1)
    spark_settings = [
        "ui.enabled=false",
        f"driver.host={HOST}",
        f"driver.bindAddress={HOST}",
        f"sql.warehouse.dir={folder}/warehouse",
        "sql.shuffle.partitions=2",
        f"local.dir={folder}/tmp",
    ]
    hive_settings = [
        f"server2.thrift.bind.host={HOST}",
        f"server2.thrift.port={port}",
        "server2.enable.doAs=false",
        f"exec.scratchdir={folder}/scratch",
    ]
    command = [
        *(spark / "bin" / "spark-submit", "--master", "local[1]", "--driver-memory", "1g"),
        *("--class", "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2"),
        *(word for setting in spark_settings for word in ("--conf", f"spark.{setting}")),
        "spark-internal",
        *(word for setting in hive_settings for word in ("--hiveconf", f"hive.{setting}")),
    ]
    home = {"SPARK_HOME": str(spark)}
    with _serving(command, folder, home, lambda: socket.create_connection((HOST, port), 5)):
        yield port
