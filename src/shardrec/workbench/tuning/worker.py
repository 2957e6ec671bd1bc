"""Trials run in spawned processes, so that a crash costs one trial and not the search."""

import logging
import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from shardrec.config import edit
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import RETRYABLE_ERRNOS, RetryableError, ShardrecError
from shardrec.training.interrupts import InterruptedRunError


@dataclass(frozen=True)
class Resources:
    jobs: int = 1
    threads: int | None = None
    """For each job. By default, its share of what a lone run would take."""
    device: str | None = None


@dataclass(frozen=True)
class Order:
    config: bytes
    edits: dict[str, Any]
    folder: Path

    def trial_config(self) -> EasyRecConfig:
        """It hands nothing to servers, and keeps one checkpoint at a time."""
        config = edit(EasyRecConfig.FromString(self.config), self.edits)
        config.model_dir = str(self.folder)
        config.export_config.exporter_type = "none"
        config.train_config.keep_checkpoint_max = 1
        config.train_config.ClearField("incr_save_config")
        return config


@dataclass(frozen=True)
class Evaluated:
    """The trial waits to be told whether to go on."""

    step: int
    progress: float
    """The share of its planned steps."""
    metrics: dict[str, float]


@dataclass(frozen=True)
class Ended:
    failure: str | None = None
    worth_retrying: bool = False


Message = Evaluated | Ended | str
"""A string is a warning."""


class Worker:
    """One process, which runs trial after trial and keeps their parsed data."""

    def __init__(self, resources: Resources) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, resources), daemon=True)
        # Ctrl-C is for the search to handle. The worker inherits this mask, so even its imports are
        # deaf to it. Starting the tracker would lift the mask, so that comes first.
        resource_tracker.ensure_running()
        usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual)
        theirs.close()

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def send(self, order: Order | bool) -> None:
        """A trial to run, or whether to go on with it."""
        with suppress(ConnectionError):  # `receive` will tell of it.
            self.connection.send(order)

    def receive(self) -> Message:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
        if (code := self._process.exitcode or 0) >= 0:
            return Ended(f"Its process ended with status {code}.")
        hint = ", perhaps for lack of memory" * (-code == signal.SIGKILL)
        failure = f"Its process was killed by {signal.Signals(-code).name}{hint}."
        return Ended(failure, worth_retrying=-code == signal.SIGTERM)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()


class _PrunedError(Exception):
    pass


class _Warnings(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__(logging.WARNING)
        self._connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        self._connection.send(record.getMessage())


def _work(connection: Connection, resources: Resources) -> None:
    os.setpgrp()  # So that a signal to the search's group leaves it to the search.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.getLogger("shardrec").addHandler(_Warnings(connection))
    from shardrec.runtime import use_threads
    from shardrec.training.cache import sharing_data

    threads = resources.threads or max(use_threads(None) // resources.jobs, 1)
    with sharing_data(), suppress(EOFError, ConnectionError):
        while True:
            connection.send(_run_trial(connection.recv(), connection, threads, resources.device))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)


def _run_trial(order: Order, connection: Connection, threads: int, device: str | None) -> Ended:
    from shardrec.training.train import train

    def watch(step: int, progress: float, metrics: dict[str, float]) -> None:
        connection.send(Evaluated(step, progress, metrics))
        if not connection.recv():
            raise _PrunedError

    try:
        result = train(
            order.trial_config(),
            threads=threads,
            device=device,
            progress=False,
            on_evaluation=watch,
        )
        watch(result.steps, 1, result.metrics)
    except _PrunedError:
        pass
    except InterruptedRunError:
        return Ended("Its process was told to stop.", worth_retrying=True)
    except ShardrecError as error:
        return Ended(str(error), isinstance(error, RetryableError))
    except OSError as error:
        return Ended(str(error), error.errno in RETRYABLE_ERRNOS)
    except Exception as error:
        return Ended(f"{type(error).__name__}: {error}")
    return Ended()
