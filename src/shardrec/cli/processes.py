"""Commands that run as many processes, by `--nproc` or under torchrun."""

import io
import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stdout
from contextvars import ContextVar
from functools import wraps
from typing import Annotated, Any

from shardrec.cli.arguments import option

Nproc = Annotated[int, option("nproc", "Processes to run on this machine. They divide its cores.")]

COMMAND_LINE = ContextVar[Sequence[str]]("command_line")


def on_ranks(command: Callable[..., None]) -> Callable[..., None]:
    """For a command with the flag `nproc`. Every rank runs it, and only the leader is heard."""

    @wraps(command)
    def run(**flags: Any) -> None:
        from shardrec.cluster.launch import joined

        again = [sys.executable, "-m", "shardrec", *COMMAND_LINE.get()]
        with joined(flags["nproc"], again) as ranks, ExitStack() as silence:
            if not ranks.leads:
                logging.getLogger("shardrec").setLevel(logging.CRITICAL)
                silence.enter_context(redirect_stdout(io.StringIO()))
            command(**flags)

    return run
