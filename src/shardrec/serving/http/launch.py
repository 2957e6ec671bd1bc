"""Starts uvicorn, in this process or in workers. The workers' parent never imports torch."""

import errno
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from shardrec.errors import InputError, RetryableError, ShardrecError
from shardrec.serving.http.connection import Connection
from shardrec.serving.http.settings import Settings

if TYPE_CHECKING:
    from shardrec.serving.http.app import App

logger = logging.getLogger("shardrec")

GRACE_SECONDS = 30
# Longer than load balancers' usual minute, lest one reuse a connection as we close it.
IDLE_SECONDS = 75


def serve(settings: Settings) -> int:
    """Serve until a signal comes, and return the exit status."""
    with _bind(settings) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        if not settings.token and not (host.startswith("127.") or host == "::1"):
            logger.warning("Anyone who can reach %s can use the model. Set --token_file.", url)
        if settings.workers > 1:
            return _supervise(settings, url, listener)
        # uvicorn raises the signal again once the last reply has gone.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        app = _app(settings, url)
        uvicorn.Server(_config(lambda: app, settings)).run([listener])
        return 0


def _bind(settings: Settings) -> socket.socket:
    """It does not listen yet: connections are refused until a model is warm."""
    where = f"Cannot listen on {settings.host}, port {settings.port}"
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((settings.host, settings.port))
    except (OSError, TypeError) as error:
        kind = RetryableError if getattr(error, "errno", 0) == errno.EADDRINUSE else InputError
        raise kind(f"{where}: {error}. Give another --host or --port.") from None
    return listener


def _config(make_app: "Callable[[], App]", settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        factory=True,
        workers=settings.workers,
        lifespan="on",
        http=Connection,
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
        timeout_worker_healthcheck=120,
    )


def _app(settings: Settings, url: str) -> "App":
    from shardrec.runtime import keep_freed_memory
    from shardrec.serving.http.app import App

    keep_freed_memory()
    gc.freeze()  # A full collection over all that torch imports would stall requests.
    app = App(settings)
    logger.info("Serving %s at %s, with docs at %s/docs", settings.model, url, url)
    return app


def _worker_app(settings: Settings, url: str, outage: Path) -> "App":
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.StreamHandler())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        return _app(settings, url)
    except (ShardrecError, OSError) as error:
        logger.error("%s", error)
        if isinstance(error, RetryableError):  # uvicorn knows only one status of failure.
            outage.touch()
        sys.exit(STARTUP_FAILURE)


def _end_with_parent() -> None:
    """A parent that is killed outright cannot stop its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


class _Supervisor(Multiprocess):
    """uvicorn spawns its workers, so none inherits the threads of a kernel that has run."""

    ending: int | None = None

    def handle_int(self) -> None:
        self.ending = signal.SIGINT
        super().handle_int()

    def handle_term(self) -> None:
        self.ending = signal.SIGTERM
        super().handle_term()

    def terminate_all(self) -> None:
        for listener in self.sockets:  # While it is open here, new clients wait on it in vain.
            listener.close()
        super().terminate_all()


def _supervise(settings: Settings, url: str, listener: socket.socket) -> int:
    with tempfile.TemporaryDirectory(prefix="shardrec-workers-") as folder:
        # uvicorn ends a worker by its signal, so none deletes its own copy of a stored model.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = os.environ["TMPDIR"] = folder
        outage = Path(folder, "outage")
        config = _config(partial(_worker_app, settings, url, outage), settings)
        (supervisor := _Supervisor(config, [listener])).run()
        if supervisor.ending is None:
            kind = RetryableError if outage.exists() else InputError
            raise kind("A worker could not load the model. Its message is above.")
    return 128 + supervisor.ending
