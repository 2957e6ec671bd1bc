"""Scalars over the steps of a run, as TensorBoard event files."""

import os
import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from shardrec.errors import RetryableError
from shardrec.kernels.checksum import masked_crc32c


def step_scalars(
    terms: Mapping[str, float], learning_rates: Sequence[float], samples_per_second: float
) -> dict[str, float]:
    """What a step reports, by tag."""
    scalars = {"loss": terms["total_loss"], "samples_per_second": samples_per_second}
    for name, value in terms.items():
        tag = "global_norm/gradient_norm" if name == "gradient_norm" else f"loss/{name}"
        scalars[tag] = value
    for index, rate in enumerate(learning_rates):
        scalars[f"learning_rate_{index}" if index else "learning_rate"] = rate
    return scalars


class NoEvents:
    """For the ranks that do not report."""

    def __init__(self, folder: str | os.PathLike[str]) -> None: ...

    def scalars(self, step: int, values: Mapping[str, float]) -> None: ...

    def close(self) -> None: ...


class EventLog(NoEvents):
    """Starts a new event file in the folder. A reader sees each call as soon as it returns.

    Only TensorBoard's messages are imported. Its writers bring in its whole summary package, and
    TensorFlow where that is installed, which every run would wait for.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        # TensorBoard reads a folder's files in the order of their names.
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        self._path = Path(folder, f"events.out.tfevents.{seconds}.{nanoseconds:09}.{os.getpid()}")
        self._has_started = False
        with self._writing():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("xb")
        self._write(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        if not self._has_started:
            # TensorBoard then drops what a killed run wrote from this step on.
            start = SessionLog(status=SessionLog.START)
            self._write(Event(wall_time=time.time(), step=step, session_log=start))
            self._has_started = True
        event = Event(wall_time=time.time(), step=step)
        for tag, value in values.items():
            event.summary.value.add(tag=tag, simple_value=float(value))
        self._write(event)

    def close(self) -> None:
        with self._writing():
            self._file.close()

    def _write(self, event: Event) -> None:
        """A record is its length and its bytes, each followed by a checksum."""
        data = event.SerializeToString()
        with self._writing():
            for part in (struct.pack("<Q", len(data)), data):
                self._file.write(part + struct.pack("<I", masked_crc32c(part)))
            self._file.flush()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RetryableError(
                f"{self._path}: cannot be written: {error.strerror}."
                " Check the folder's permissions and free space."
            ) from error
