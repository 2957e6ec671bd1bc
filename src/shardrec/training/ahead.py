"""Reading on another thread, for when the training thread leaves cores idle."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import numba

Item = TypeVar("Item")


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Make each item while the one before it is in use."""
    context, threads = copy_context(), numba.get_num_threads()

    def make() -> Item | None:
        return context.run(lambda: next(items, None))

    with ThreadPoolExecutor(1, "shardrec-ahead", numba.set_num_threads, (threads,)) as pool:
        coming = pool.submit(make)
        while (item := coming.result()) is not None:
            coming = pool.submit(make)
            yield item
            del item
