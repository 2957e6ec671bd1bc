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
    with ThreadPoolExecutor(1, "shardrec-ahead", numba.set_num_threads, (threads,)) as pool:
        coming = pool.submit(context.run, next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(context.run, next, items, None)
            yield item
            del item
