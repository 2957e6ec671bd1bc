"""Becoming one rank of many: by starting the others, or as a worker that torchrun started."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from shardrec.cluster.ranks import ALONE, RANKS, Ranks
from shardrec.errors import InputError, RetryableError, ShardrecError

if TYPE_CHECKING:
    from torch.distributed import Store

MOST_PROCESSES = 256
_PLACE = "SHARDREC_PLACE"  # In a process that was started here: its rank, the store and its parent.
_LOST = (
    "Contact with another rank was lost. It may have been killed, as for lack of memory.\n"
    "  A run of train goes on from its last checkpoint with --continue_train, or when torchrun"
    " restarts it."
)


@contextmanager
def joined(nproc: int, command: Sequence[str]) -> Iterator[Ranks]:
    """Lead `nproc` ranks, of which the others run the command, or else join torchrun's.

    A failure on any rank ends all. One rank on each host raises it, and the others exit in silence.
    """
    if not 0 < nproc <= MOST_PROCESSES:
        raise InputError(f"--nproc is {nproc}. Give a number from 1 to {MOST_PROCESSES}.")
    is_worker = "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1
    if is_worker and nproc > 1:
        raise InputError("torchrun has started the processes already. Remove --nproc.")
    if not is_worker and nproc == 1:
        yield ALONE
        return
    with ExitStack() as stack:
        store, rank, size = _as_worker() if is_worker else _on_loopback(nproc, command, stack)

        from shardrec.cluster.group import grouped

        def speaks() -> bool:
            return store.add(f"told/{socket.gethostname()}", 1) == 1 if is_worker else rank == 0

        with _failing_together(store, speaks):
            ranks = stack.enter_context(grouped(store, rank, size))
            stack.callback(RANKS.reset, RANKS.set(ranks))
            yield ranks
            ranks.sum(0)  # No rank succeeds unless all do.


def _as_worker() -> tuple[Store, int, int]:
    from torch.distributed import DistError, rendezvous

    from shardrec.cluster.group import meet

    try:
        store, rank, size = next(rendezvous("env://"))
        return meet(store, rank, size, lambda: None), rank, size
    except ValueError as error:
        way_out = "Set MASTER_ADDR and MASTER_PORT too, or unset RANK to work alone."
        raise InputError(f"RANK and WORLD_SIZE are set: {error}.\n  {way_out}") from None
    except DistError as error:
        cause = str(error).splitlines()[0]
        raise RetryableError(
            f"RANK and WORLD_SIZE are set, but the other ranks were not reached: {cause}"
        ) from None


def _on_loopback(size: int, command: Sequence[str], stack: ExitStack) -> tuple[Store, int, int]:
    """The ranks meet in a file, and then listen on the loopback interface alone."""
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        stack.enter_context(_variable(name, "lo0" if sys.platform == "darwin" else "lo"))
    if place := os.environ.get(_PLACE):
        (rank, file, parent), others = json.loads(place), []
    else:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="shardrec-ranks-"))
        rank, file, parent = 0, f"{folder}/store", None
        others = stack.enter_context(_started(size, command, file))

    import torch

    from shardrec.cluster.group import meet

    def watch() -> None:
        if parent and os.getppid() != parent:
            raise SystemExit(RetryableError.exit_status)
        if any(other.poll() is not None for other in others):
            raise RetryableError("One of the processes ended as it started.")

    stack.callback(torch.set_num_threads, cores := torch.get_num_threads())
    torch.set_num_threads(max(cores // size, 1))
    return meet(torch.distributed.FileStore(file), rank, size, watch), rank, size


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before


@contextmanager
def _started(size: int, command: Sequence[str], file: str) -> Iterator[list[subprocess.Popen]]:
    """The other ranks. Ctrl-C reaches the leader alone, which tells them between two steps."""
    others = []
    try:
        for rank in range(1, size):
            place = {_PLACE: json.dumps([rank, file, os.getpid()]), "LOCAL_RANK": str(rank)}
            others.append(
                subprocess.Popen(
                    command, env=os.environ | place, stdin=subprocess.DEVNULL, process_group=0
                )
            )
        yield others
    except BaseException:
        for other in others:
            other.kill()
        raise
    finally:
        for other in others:
            other.wait()


@contextmanager
def _failing_together(store: Store, speaks: Callable[[], bool]) -> Iterator[None]:
    """A rank that fails leaves its error in the store. The others notice its sockets close."""
    from shardrec.cluster.group import is_lost_contact

    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        is_lost = is_lost_contact(error)
        text = str(error) if isinstance(error, ShardrecError) else f"A rank failed: {error!r}"
        first = _LOST if is_lost else text, getattr(error, "exit_status", 3)
        is_speaker = os.environ.get("LOCAL_RANK", "0") == "0"
        with suppress(RuntimeError):  # The store may have gone with the rank that was lost.
            first = json.loads(store.compare_set("failure", "", json.dumps(first)))
            is_speaker = speaks()
        is_foreseen = isinstance(error, ShardrecError | OSError | MemoryError | KeyboardInterrupt)
        if not is_speaker and (is_lost or is_foreseen):
            raise SystemExit(first[1]) from None
        if not is_lost:
            raise
        relayed = ShardrecError(first[0])
        relayed.exit_status = first[1]
        raise relayed from None
