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

from shardrec import stores
from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.artifacts.model_dir import ModelDir
from shardrec.cluster.ranks import Ranks
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import InputError, RetryableError
from shardrec.retrieval.wals import is_wals
from shardrec.whole_files import replace_text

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


class Tenancy(ExitStack):
    """A folder that has been used is locked before it is read, and any other when the run begins.

    So a second run is turned away before it has built a model, and a refused one leaves no folder.
    """

    def __init__(self, folder: ModelDir, ranks: Ranks, resumes: bool, overwrites: bool) -> None:
        super().__init__()
        self._folder, self._ranks, self._file = folder, ranks, folder.path / _JOB
        self._resumes, self._overwrites, self._is_locked = resumes, overwrites, False
        self._names = sorted(set(filter(None, ranks.gather(_job_name()))))

    def checkpoint_to_resume(self) -> Checkpoint | None:
        """Refuses a folder that holds a run, unless that is to be resumed or overwritten."""
        folder, ranks = self._folder, self._ranks
        ranks.from_leader(lambda: self._lock() if folder.has_been_used else None)
        if ranks.from_leader(self._is_restart):
            logger.info("This job has been restarted, so its run goes on.")
            self._resumes, self._overwrites = True, False
        holds_run = ranks.any(folder.checkpoints() or folder.best.checkpoints())
        if holds_run and not (self._resumes or self._overwrites):
            raise InputError(
                f"{folder}: this model_dir holds a run already.\n  Add --continue_train"
                " to resume it or --overwrite to replace it, or set --model_dir."
            )
        return folder.latest(ranks) if self._resumes else None

    def _is_restart(self) -> bool:
        """Whether this same job began the run that is there, and did not finish it."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return bool(self._names and set(self._names) & set(json.loads(self._file.read_bytes())))
        return False

    def _lock(self) -> None:
        self.enter_context(self._folder.locked())
        self._is_locked = True

    @contextmanager
    def running(self) -> Iterator[None]:
        """Nothing in the folder changes before this."""
        self._ranks.from_leader(self._move_in)
        yield
        self._ranks.from_leader(lambda: self._file.unlink(missing_ok=True))

    def _move_in(self) -> None:
        folder = self._folder
        if not self._is_locked:
            self._lock()
            if folder.checkpoints():
                cause = "another run has just used it. Run this again, or set --model_dir."
                raise RetryableError(f"{folder}: {cause}")
        folder.remove_abandoned()
        if self._overwrites:
            folder.clear()
        if self._names:
            replace_text(self._file, json.dumps(self._names))
        else:
            self._file.unlink(missing_ok=True)
