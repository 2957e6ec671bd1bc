"""Reading on another thread, for when the training thread leaves cores idle."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from shardrec.kernels.tasks import set_threads, team

Item = TypeVar("Item")


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Make each item while the one before it is in use."""
    context, (threads, _) = copy_context(), team()

    def make() -> Item | None:
        return context.run(lambda: next(items, None))

    with ThreadPoolExecutor(1, "shardrec-ahead", set_threads, (threads,)) as pool:
        coming = pool.submit(make)
        while (item := coming.result()) is not None:
            coming = pool.submit(make)
            yield item
            del item
