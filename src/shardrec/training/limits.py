"""Ways to end a run from outside: `dead_line`, and a file that appears in the `model_dir`."""

import math
import time
from pathlib import Path

from shardrec import stores
from shardrec.config import parse_time
from shardrec.config.ledger import View
from shardrec.errors import ConfigError, RetryableError

STOP_FILE = "OSS_STOP_SIGNAL"
_SECONDS_BETWEEN_LOOKS = 1.0  # On an object store, each look is a request.


def _exists(file: str) -> bool:
    try:
        return bool(stores.file_at(file)) if stores.is_remote(file) else Path(file).exists()
    except RetryableError:  # The store may be back before the next checkpoint needs it.
        return False


class Limits:
    def __init__(self, root: View) -> None:
        train = root.train_config
        try:
            self._deadline = parse_time(train.dead_line) if train.dead_line else math.inf
        except ConfigError as error:
            raise train.error(str(error), "dead_line") from None
        self._file = (
            f"{root.model_dir.rstrip('/')}/{STOP_FILE}" if train.enable_oss_stop_signal else None
        )
        self._next_look = -math.inf

    def reached(self) -> str | None:
        """Why the run must end now, if it must."""
        if time.time() > self._deadline:
            return "train_config.dead_line has passed. To train on, move it or remove it."
        if self._file and time.monotonic() >= self._next_look:
            if _exists(self._file):
                return f"{self._file} exists. To train on, delete it."
            self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        return None
