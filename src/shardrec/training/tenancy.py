"""A run's hold on its `model_dir`, with many ranks and over torchrun's restarts."""

import copy
import json
import logging
import os
import secrets
import socket
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from shardrec import stores
from shardrec.artifacts.evaluations import replace_text
from shardrec.artifacts.model_dir import ModelDir
from shardrec.cluster.ranks import Ranks
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import InputError
from shardrec.retrieval.wals import is_wals

logger = logging.getLogger("shardrec")

_JOB = ".job"  # While a run under torchrun is unfinished: the names of its job.
_MOUNT = "Put it on a file system that every host mounts, such as NFS."


def require_one_run(config: EasyRecConfig, ranks: Ranks) -> None:
    """That many ranks can train this config, and have the same one and the same `model_dir`."""
    if ranks.size == 1:
        return
    if is_wals(config):
        raise InputError(
            "WALS solves for all users and items in one process. Use --threads in place of"
            " --nproc or torchrun."
        )
    if stores.is_remote(config.model_dir):
        raise InputError(
            f"{config.model_dir}: many processes cannot share a model_dir in an object store."
            f" {_MOUNT}"
        )
    bare = copy.deepcopy(config)
    bare.model_dir = ""
    for path in ("train_input_path", "eval_input_path"):  # Each host may have its own copy.
        if getattr(bare, path):
            setattr(bare, path, "")
    checksums = ranks.gather(zlib.crc32(bare.SerializePartialToString(deterministic=True)))
    if odd := [rank for rank, checksum in enumerate(checksums) if checksum != checksums[0]]:
        raise InputError(f"Rank {odd[0]} has another config than rank 0. Give all the same one.")
    _require_shared(ModelDir(config.model_dir), ranks)


def _require_shared(folder: ModelDir, ranks: Ranks) -> None:
    with ExitStack() as cleanup:

        def leave_mark() -> str:
            if not folder.path.exists():
                cleanup.callback(folder.path.rmdir)
            folder.make()
            (mark := folder.path / f".rank-0-{secrets.token_hex(8)}").touch()
            cleanup.callback(mark.unlink)
            return mark.name

        seen = ranks.gather((folder.path / ranks.from_leader(leave_mark)).exists())
    if not all(seen):
        raise InputError(
            f"{folder.path}: rank {seen.index(False)} does not see the model_dir of rank 0, and"
            f" each rank writes its part of a checkpoint there. {_MOUNT}"
        )


def _job_name() -> str | None:
    """torchrun's `--rdzv-id`, or without one, the torchrun process that started this worker."""
    name = os.environ.get("TORCHELASTIC_RUN_ID")
    return f"{socket.gethostname()}/{os.getppid()}" if name == "none" else name


class Tenancy:
    def __init__(self, folder: ModelDir, ranks: Ranks) -> None:
        self._folder, self._ranks, self._file = folder, ranks, folder.path / _JOB
        self._names = sorted(set(filter(None, ranks.gather(_job_name()))))
        self._found: list[Path] = folder.checkpoints()
        self.is_restart = ranks.from_leader(self._is_restart)
        """Whether this same job began the run that is there, and did not finish it."""
        self.holds_run = ranks.any(self._found or folder.best.checkpoints())

    def _is_restart(self) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            if self._names and set(self._names) & set(json.loads(self._file.read_bytes())):
                logger.info("This job has been restarted, so its run goes on.")
                return True
        return False

    @contextmanager
    def taken(self, overwrite: bool) -> Iterator[None]:
        folder = self._folder
        with ExitStack() as held:

            def take() -> None:
                held.enter_context(folder.locked())
                if folder.checkpoints() != self._found:
                    cause = "another run has just used it. Set --model_dir."
                    raise InputError(f"{folder.path}: {cause}")
                if overwrite:
                    folder.clear()
                if self._names:
                    replace_text(self._file, json.dumps(self._names))
                else:
                    self._file.unlink(missing_ok=True)

            self._ranks.from_leader(take)
            yield
            self._ranks.from_leader(lambda: self._file.unlink(missing_ok=True))
