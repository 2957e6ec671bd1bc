"""torchrun on two hosts: network namespaces that are joined to each other and to nothing else."""

import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from cluster.plain import ADAGRAD, assert_same_weights, write_config
from services.servers import program, require, wait_until

import shardrec
from shardrec.artifacts.model_dir import ModelDir

ADDRESSES = "10.77.0.1", "10.77.0.2"
STEPS = 200
# Without the second, torchrun waits in vain when a host that is new to it joins.
ENVIRONMENT = {"GLOO_SOCKET_IFNAME": "wire", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}


@pytest.fixture
def hosts():
    if os.geteuid() != 0:
        pytest.skip("needs root, to make network namespaces")
    ip = require(program("ip"), "needs iproute2's ip")
    names = [f"shardrec-{secrets.token_hex(4)}" for _ in ADDRESSES]

    def call(*words):
        done = subprocess.run([ip, *words], capture_output=True, text=True)
        require(not done.returncode, f"cannot make network namespaces: {done.stderr}")

    with ExitStack() as made:
        for name in names:
            call("netns", "add", name)
            made.callback(call, "netns", "delete", name)
        call(
            "-n",
            names[0],
            *["link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns"],
            names[1],
        )
        for name, address in zip(names, ADDRESSES, strict=True):
            call("-n", name, "address", "add", f"{address}/24", "dev", "wire")
            call("-n", name, "link", "set", "wire", "up")
            call("-n", name, "link", "set", "lo", "up")
        yield [[ip, "netns", "exec", name] for name in names]


def start(hosts, host):
    torchrun = f"""-m torch.distributed.run --nnodes=2 --nproc-per-node=1 --max-restarts=3
        --rdzv-backend=c10d --rdzv-endpoint={ADDRESSES[0]}:29400 --rdzv-id=job
        --rdzv-conf=is_host={int(host == 0)} --local-addr={ADDRESSES[host]}
        -m shardrec train model.config --overwrite --threads=1 --json"""
    with Path("printed").open("a") as printed, Path("log").open("a") as log:
        return subprocess.Popen(
            [*hosts[host], sys.executable, *torchrun.split()],
            env=os.environ | ENVIRONMENT,
            stdout=printed,
            stderr=log,
        )


def kill(torchrun):
    """With its workers, as when the host loses power."""
    if torchrun.poll() is None:
        lists = Path(f"/proc/{torchrun.pid}/task").glob("*/children")
        for pid in [torchrun.pid, *(int(pid) for own in lists for pid in own.read_text().split())]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    torchrun.wait()


def test_two_hosts_finish_the_run_after_one_is_killed_and_restarted(hosts):
    edits = ADAGRAD | {"data_config.num_epochs": 0, "train_config.num_steps": STEPS}
    write_config(1, edits | {"model_dir": "one"})
    shardrec.train("model.config", threads=1, progress=False)
    write_config(2, edits | {"train_config.save_checkpoints_steps": 20})
    started = [start(hosts, 0), start(hosts, 1)]
    try:
        wait_until(ModelDir("model").checkpoints, 300, started[0])
        kill(started[1])
        started.append(start(hosts, 1))
        assert (started[0].wait(300), started[2].wait(60)) == (0, 0), Path("log").read_text()
    finally:
        for torchrun in started:
            kill(torchrun)
    result = json.loads(Path("printed").read_text().splitlines()[-1])
    assert result["steps"] == STEPS and 0 < result["samples"] <= (STEPS - 20) * 24
    assert_same_weights("one", "model")
