"""Arrays that live in files, of which the system keeps in memory what it has room for."""

import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from shardrec.errors import RETRYABLE_ERRNOS, InputError, RetryableError


def nearest_existing(folder: str) -> Path:
    path = Path(folder).absolute()
    return next(it for it in (path, *path.parents) if it.exists())


class ArrayFile:
    """It has no name, so it goes when its process does, however that ends.

    No folder is made for it, since a stranger's model may name any: it lies in the nearest one.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        with self._blaming_folder():
            self._file = tempfile.TemporaryFile(dir=nearest_existing(folder))  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def mapped(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """What the file holds, and then zeros. The shape is never smaller than the last one."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        with self._blaming_folder():
            # With holes in the file, a full disk would kill the process in the middle of a step.
            os.posix_fallocate(self._file.fileno(), 0, size)
            pages = mmap.mmap(self._file.fileno(), size)
        pages.madvise(mmap.MADV_RANDOM)
        return np.ndarray(shape, dtype, pages)

    def read_ahead(self, start: int, size: int) -> None:
        """These bytes are about to be read, which would otherwise be done a page at a time."""
        os.posix_fadvise(self._file.fileno(), start, size, os.POSIX_FADV_WILLNEED)

    @contextmanager
    def _blaming_folder(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"{self._folder}: a table cannot be kept here: {error.strerror}."
            if error.errno not in RETRYABLE_ERRNOS:
                raise InputError(f"{cause} Set another table_dir.") from None
            raise RetryableError(f"{cause} Free some space, or set another table_dir.") from None


def zeros(shape: tuple[int, ...], dtype: DTypeLike, folder: str) -> np.ndarray:
    """In a file in `folder`, or in memory if that is empty."""
    return ArrayFile(folder).mapped(shape, dtype) if folder else np.zeros(shape, dtype)
