"""Ctrl-C and SIGTERM, held until the end of a step so that a checkpoint can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from shardrec.errors import ShardrecError


class InterruptedRunError(ShardrecError):
    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


def stopped_and_saved(step: int, signal_number: int) -> InterruptedRunError:
    way_on = "To go on, run the same command with --continue_train."
    return InterruptedRunError(f"Stopped and saved at step {step}. {way_on}", signal_number)


@contextmanager
def held_signals() -> Iterator[list[int]]:
    """Gives a list that gets the first signal. A second one acts as it normally would."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    usual = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if is_main}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def hold(number: int, _: object) -> None:
        received.append(number)
        restore()

    for number in usual:
        signal.signal(number, hold)
    try:
        yield received
    finally:
        restore()
