"""Writing a safetensors file as any other file is written."""

import errno
import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file


def write_tensors(
    path: Path, arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None
) -> None:
    """The file's mode follows the umask, and a failure of the disk is an `OSError`.

    The library makes its files private, though a server may be another user.
    """
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file(dict(arrays), path, metadata)
    except SafetensorError as error:
        told = re.search(r"os error (\d+)|Os \{ code: (\d+)", str(error))
        number = int(told[1] or told[2]) if told else errno.EIO
        raise OSError(number, os.strerror(number) if told else str(error), str(path)) from None
    path.chmod(mode)
