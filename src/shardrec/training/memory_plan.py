"""The memory that a run will need on each rank, and whether it can have it."""

import logging
import math
import os
import shutil
import socket
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from rich.filesize import decimal

from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.embedding.array_file import nearest_existing
from shardrec.embedding.growth import MAX_WAITING
from shardrec.embedding.ownership import is_sharded
from shardrec.embedding.row_map import map_bytes
from shardrec.embedding.spec import Table
from shardrec.errors import ConfigError, RetryableError
from shardrec.memory import memory_limit
from shardrec.models.model import Model
from shardrec.training.expected_rows import Expected, expected_rows, most_rows
from shardrec.training.initial_vectors import vector_counts
from shardrec.training.settings import Settings

logger = logging.getLogger("shardrec")

# Python with its libraries, a window of parsed rows, and the allocator's spare pages.
_PROGRAM_BYTES = 700_000_000
_COPIES_OF_DENSE, _COPIES_OF_LOOKUPS = 5, 8
_MEMORY, _DEVICE = "memory", "device memory"
_WAYS_OUT = (
    "Keep tables in files (model_config.table_dir), share them among more machines, bound them"
    " (hash_bucket_size, or filter_freq and steps_to_live in ev_params), or lower embedding_dim."
)


@dataclass
class Need:
    """Bytes for one rank in one place: memory, device memory, or a folder of tables."""

    available: int
    least: int = 0
    likely: int = 0
    tables: int = 0
    """The tables' part of `likely`."""


@dataclass
class MemoryPlan:
    ranks: int
    is_sampled: bool
    """If not, `likely` takes every id that the run could meet to be new."""
    is_endless: bool
    """Whether the input is a topic, where that may come true."""
    rows: dict[str, int] = field(default_factory=dict)
    """Each table's, over all ranks. One that nothing bounds is left out, here and in `needs`."""
    unbounded: list[str] = field(default_factory=list)
    needs: dict[str, Need] = field(default_factory=dict)

    def __str__(self) -> str:
        about = "about" if self.is_sampled else "up to"
        each = f" for each of {self.ranks} ranks" * (self.ranks > 1)
        lines = [
            f"Needs {about} {decimal(need.likely)} of {place}{each}, of {decimal(need.available)}:"
            f" {decimal(need.tables)} for tables."
            for place, need in self.needs.items()
        ]
        lines += [f"The tables will have {about} {sum(self.rows.values()):,} rows in all."]
        lines += [f"{name} grows for as long as new ids come." for name in self.unbounded]
        return "\n".join(lines)

    def judge(self) -> None:
        """Refuse a run that cannot fit, and warn of one that may not."""
        for place, need in self.needs.items():
            if need.likely <= need.available:
                continue
            way_out = {_MEMORY: _WAYS_OUT, _DEVICE: f"{_WAYS_OUT} Or set place_embedding_on_cpu."}
            cause = (
                f"Each rank needs at least {decimal(need.least)} of {place} and may need"
                f" {decimal(need.likely)}, {decimal(need.tables)} of it for tables, but has"
                f" {decimal(need.available)}.\n  "
                + way_out.get(place, "Free some space, or set another table_dir.")
            )
            if need.least > need.available:
                raise ConfigError(f"This run cannot fit.\n  {cause}")
            if self.is_sampled or self.is_endless:  # Otherwise the input has a fault to report.
                logger.warning("This run may not fit. %s", cause)


def plan_memory(
    model: Model,
    settings: Settings,
    ranks: int = 1,
    local_ranks: int = 1,
    *,
    start: Checkpoint | None = None,
    device_free: int | None = None,
    sample: bool = True,
) -> MemoryPlan:
    """For a model with its optimizers, whose tables need not hold any rows yet.

    `local_ranks` of the `ranks` share this machine. `start` is resumed or fine-tuned. With
    `device_free`, the bytes free on a rank's GPU, the weights are planned for that.
    """
    expected = expected_rows(model, settings, ranks) if sample else None
    plan = MemoryPlan(ranks, expected is not None, settings.order.is_endless)
    counts = _with_first_rows(model, settings, expected or most_rows(model, settings, ranks), start)
    host = plan.needs[_MEMORY] = Need(memory_limit(local_ranks), likely=_PROGRAM_BYTES)
    device = host if device_free is None else plan.needs.setdefault(_DEVICE, Need(device_free))
    dense = sum(value.nbytes for value in model.variables.values())
    looked_up = 4 * settings.batch_size * sum(output.width for output in model.tables.outputs)
    device.least += dense
    device.likely += _COPIES_OF_DENSE * dense + _COPIES_OF_LOOKUPS * looked_up

    replicated_rows = model.root.raw.train_config.replicated_rows
    for store in model.tables.stores:
        own = Counter[str]()
        for table in store.tables:
            if math.isinf((rows := counts[table]).likely):
                plan.unbounded.append(table.name)
                continue
            plan.rows[table.name] = round(rows.likely)
            shares = ranks if is_sharded(table, ranks, replicated_rows) else 1
            own.update({name: round(count / shares) for name, count in rows._asdict().items()})
        of_map, of_records = host, host if settings.rows_on_host else device
        if folder := store.tables[0].folder:
            on_disk = Need(shutil.disk_usage(nearest_existing(folder)).free // local_ranks)
            of_map = of_records = plan.needs.setdefault(f"disk in {folder}", on_disk)
        waiting = map_bytes(min(own["waiting"], MAX_WAITING), 2) * bool(own["waiting"])
        ages = int(store.tables[0].growth is not None)
        _add(of_records, *(4 * store.records.length * own[key] for key in ("least", "likely")))
        _add(of_map, map_bytes(own["least"], ages), map_bytes(own["likely"], ages) + waiting)
    return plan


def _add(need: Need, least: int, likely: int) -> None:
    need.least += least
    need.likely += likely
    need.tables += likely


def _with_first_rows(
    model: Model, settings: Settings, gained: Mapping[Table, Expected], start: Checkpoint | None
) -> dict[Table, Expected]:
    """A run that may end early is sure only of the rows that it starts with."""
    held, filters = start.table_rows() if start else {}, model.root.raw.model_config.restore_filters
    held = {name: rows for name, rows in held.items() if not any(it in name for it in filters)}
    may_stop = settings.early_stop or model.root.raw.train_config.dead_line
    counts, vectors = {}, vector_counts(model)
    for store in model.tables.stores:
        for table in store.tables:
            least, likely, waiting = gained[table] if store.optimizer else Expected(0, 0)
            fits = start and start.table_shapes.get(table.name) == (table.buckets, table.width)
            first = held.get(table.name, 0) if fits else 0
            likely = max(first or min(vectors[table], table.buckets), likely)
            counts[table] = Expected(max(first, 0 if may_stop else least), likely, waiting)
    return counts


def require_room(
    model: Model,
    settings: Settings,
    start: Checkpoint | None,
    device_free: int | None = None,
) -> None:
    """The data is sampled only where the tables' sizes alone leave a doubt."""
    ranks, hosts = model.ranks.size, model.ranks.gather(host := socket.gethostname())
    local_ranks = int(os.environ.get("LOCAL_WORLD_SIZE", hosts.count(host)))
    for sample in (False, True):
        plan = plan_memory(
            model, settings, ranks, local_ranks, start=start, device_free=device_free, sample=sample
        )
        if not plan.unbounded and all(it.likely <= it.available for it in plan.needs.values()):
            return
    plan.judge()


@contextmanager
def explaining_full_device() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise RetryableError(
            "The GPU ran out of memory.\n  Lower data_config.batch_size, set"
            " train_config.place_embedding_on_cpu, or share the tables among more GPUs (--nproc)."
            "\n  Checkpoints are whole, and --continue_train goes on from the last."
        ) from None
