"""Many ranks, over torch.distributed."""

import os
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from shardrec.cluster.ranks import Ranks
from shardrec.errors import RetryableError

SECONDS_TO_MEET = 600
# The others wait while the leader exports, which takes long for large tables.
PATIENCE = timedelta(hours=1)


class Group(Ranks):
    def __init__(self) -> None:
        super().__init__()
        self.rank, self.size = dist.get_rank(), dist.get_world_size()

    def add_up(self, values: Tensor) -> Tensor:
        dist.all_reduce(values)
        return values

    def swap(
        self, values: Tensor, giving: Sequence[int], taking: Sequence[int], purpose: str
    ) -> Tensor:
        arrived = values.new_empty((sum(taking), *values.shape[1:]))
        dist.all_to_all_single(arrived, values, list(taking), list(giving))
        if len(values):
            self.sent[purpose] += (len(values) - giving[self.rank]) * values.nbytes // len(values)
        return arrived

    def exchange(self, parcels: Sequence[Any], purpose: str) -> list[np.ndarray]:
        buffers, each = super().exchange(parcels, purpose), [1] * self.size
        giving = list(map(len, buffers))
        taking = self.swap(torch.tensor(giving), each, each, "control").tolist()
        arrived = self.swap(torch.from_numpy(np.concatenate(buffers)), giving, taking, purpose)
        return [part.numpy() for part in arrived.split(taking)]

    def collect(self, parcels: Iterable[Any]) -> Iterator[np.ndarray]:
        length = torch.zeros((), dtype=torch.int64)
        if not self.leads:
            for parcel in parcels:
                data = torch.from_numpy(np.frombuffer(parcel, np.uint8).copy())
                dist.send(length.fill_(len(data)), 0)
                dist.send(data, 0)
            dist.send(length.fill_(-1), 0)
            return
        for source in range(1, self.size):
            dist.recv(length, source)
            while length >= 0:
                dist.recv(data := torch.empty(int(length), dtype=torch.uint8), source)
                yield data.numpy()
                dist.recv(length, source)

    def sum(self, values: Any) -> np.ndarray:
        return self.add_up(torch.from_numpy(np.array(values))).numpy()


def is_lost_contact(error: BaseException) -> bool:
    """gloo raises plain RuntimeErrors, which name its source files."""
    is_gloos = type(error) is RuntimeError and "gloo" in str(error).lower()
    return is_gloos or isinstance(error, dist.DistError)


def meet(store: dist.Store, rank: int, size: int, watch: Callable[[], None]) -> dist.Store:
    """Wait for all, calling `watch` meanwhile, and agree on a part of the store that is new.

    torchrun keeps its store over a restart, with the dead workers' addresses still in it.
    """
    token, deadline = secrets.token_hex(8), time.monotonic() + SECONDS_TO_MEET

    def pause() -> None:
        watch()
        if time.monotonic() > deadline:
            raise RetryableError(
                f"Not all of the {size} ranks started within {SECONDS_TO_MEET} s. See their logs."
            )
        time.sleep(0.02)

    if rank:
        store.set(f"hello/{rank}", token)
        while not store.check([f"reply/{token}"]):
            pause()
        token = store.get(f"reply/{token}").decode()
        store.set(f"{token}/here/{rank}", "")
    else:
        for other in range(1, size):
            while not store.check([f"{token}/here/{other}"]):
                if store.check([f"hello/{other}"]):
                    store.set(f"reply/{store.get(f'hello/{other}').decode()}", token)
                pause()
    return dist.PrefixStore(token, store)


@contextmanager
def _starting_patient_threads() -> Iterator[None]:
    """Threads that start here inherit a policy under which waking takes no core from another.

    Where no core is spare, gloo's would displace the thread that they wait for, and then spin.
    """
    if sys.platform != "linux" or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


@contextmanager
def grouped(store: dist.Store, rank: int, size: int) -> Iterator[Group]:
    """Tensors in host memory go by gloo. Those on a GPU go by NCCL, if each rank has its own."""
    has_own = torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", size))
    backend = "cpu:gloo,cuda:nccl" if has_own and dist.is_nccl_available() else "gloo"
    with _starting_patient_threads():
        dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=PATIENCE)
    try:
        yield Group()
    finally:
        dist.destroy_process_group()
