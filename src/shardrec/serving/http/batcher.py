"""Requests that arrive while a pass is running share the next one. None waits for company.

Passes run on the event loop's own thread. Another thread would need the interpreter's lock back
after each of a pass's many short kernels, and so would wait on every body that is being parsed.
"""

import asyncio
from collections import deque
from typing import NamedTuple

from shardrec.serving.http import metrics
from shardrec.serving.http.wire import RETRY_SOON, RefusalError
from shardrec.serving.predictor import DEFAULT_BATCH_SIZE
from shardrec.serving.scorer import Outputs, Query, Scorer

_MAX_MISFITS = 64
_QUIET_TURNS = 2  # One in which a socket is read, and one in which its request is parsed.


class _Waiting(NamedTuple):
    scorer: Scorer
    query: Query
    rows: int
    result: asyncio.Future[Outputs]


class Batcher:
    def __init__(self, max_queue_rows: int) -> None:
        self._queue = deque[_Waiting]()
        self._rows, self._max_rows = 0, max_queue_rows

    def check_room(self) -> None:
        """Call it before parsing a body, so that a refusal costs little."""
        if self._rows >= self._max_rows:
            cause = f"{self._rows:,} rows are waiting. Try again, or add --workers."
            raise RefusalError(429, cause, RETRY_SOON)

    def score(self, scorer: Scorer, query: Query) -> asyncio.Future[Outputs]:
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.call_soon(self._gather, 0, 0)
        self._queue.append(
            waiting := _Waiting(scorer, query, max(len(query.rows), 1), loop.create_future())
        )
        self._rows += waiting.rows
        return waiting.result

    def _gather(self, rows_before: int, quiet_turns: int) -> None:
        """Let the requests that have arrived be parsed first. A turn of the loop never sleeps."""
        quiet_turns = quiet_turns + 1 if self._rows == rows_before else 0
        if quiet_turns < _QUIET_TURNS and self._rows < DEFAULT_BATCH_SIZE:
            asyncio.get_running_loop().call_soon(self._gather, self._rows, quiet_turns)
            return
        batch = self._next_batch()
        if self._queue:  # By way of the loop, so that replies go out between passes.
            asyncio.get_running_loop().call_soon(self._gather, self._rows, 0)
        _settle(batch)

    def _next_batch(self) -> list[_Waiting]:
        """The oldest request, and those after it that fit."""
        first = self._queue.popleft()
        batch, misfits, rows = [first], list[_Waiting](), first.rows
        while first.scorer.can_share and self._queue and len(misfits) < _MAX_MISFITS:
            if rows + self._queue[0].rows > DEFAULT_BATCH_SIZE:
                break
            other = self._queue.popleft()
            if other.scorer is first.scorer and first.query.fits(other.query):
                batch.append(other)
                rows += other.rows
            else:
                misfits.append(other)
        self._queue.extendleft(reversed(misfits))
        self._rows -= rows
        return batch


def _settle(batch: list[_Waiting]) -> None:
    """A pass that fails is halved until the request at fault is alone with its error."""
    try:
        results = batch[0].scorer.score([waiting.query for waiting in batch])
    except Exception as error:
        if len(batch) == 1:
            if not batch[0].result.cancelled():
                batch[0].result.set_exception(error)
            return
    else:
        metrics.batch_rows.observe(sum(len(waiting.query.rows) for waiting in batch))
        for waiting, outputs in zip(batch, results, strict=True):
            if not waiting.result.cancelled():
                waiting.result.set_result(outputs)
        return
    _settle(batch[: len(batch) // 2])
    _settle(batch[len(batch) // 2 :])
