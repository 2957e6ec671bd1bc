"""Labelled batches from a config's training or evaluation input."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

from shardrec.artifacts.inputs import first_rows
from shardrec.config.checked import whole_number
from shardrec.config.inputs import Role
from shardrec.config.ledger import View
from shardrec.errors import DataError
from shardrec.features import Batch
from shardrec.models.model import Model
from shardrec.retrieval.samplers import Sampler, sampler_of
from shardrec.sources import Location, Position, Stop, open_source, windows
from shardrec.sources.stream import LiveSource, Window
from shardrec.training.ahead import ahead
from shardrec.training.cache import Cache

MAX_BATCH_SIZE = 2**22


def batch_size_of(root: View) -> int:
    return whole_number(root.data_config, "batch_size", most=MAX_BATCH_SIZE)


class Order:
    """How training rows are ordered and batched."""

    def __init__(self, root: View) -> None:
        data = root.data_config
        self.seed: int = root.train_config.seed
        self.epochs: int = data.num_epochs
        self.shuffle: bool = data.shuffle
        # EasyRec's default buffer of 32 rows hardly shuffles, so only a size that is set counts.
        self.shuffle_rows: int | None = data.get("shuffle_buffer_size")
        self.drop_remainder = data.input_type.startswith("Parquet") and data.drop_remainder
        self.is_endless = root.which("train_path") == "kafka_train_input"
        if self.is_endless:
            self.epochs = 0
            data.dismiss("As in EasyRec, each message of a topic is read once.", "num_epochs")
            for name in ("shuffle", "shuffle_buffer_size"):
                data.dismiss("A topic's messages are trained on in the order of their times.", name)


class Batches(ABC):
    """What the loop takes its batches from. With no `order`, they are for an evaluation."""

    stop: Stop | None = None
    """Lets a topic be waited for, until it says to give up."""

    def __init__(
        self, model: Model, location: Location, columns: Sequence[str], order: Order | None
    ) -> None:
        self._model, self._order = model, order
        self.batch_size = batch_size_of(model.root)
        self.source = open_source(model.layout, location, columns)
        self._sampler: Sampler | None = None
        self.position: Position | None = None
        """Where the stream stands after the last batch given out."""
        self.examples: list[dict[str, Any]] = []
        """The first few rows that were read."""

    @abstractmethod
    def estimated_rows(self) -> int | None:
        """In one epoch."""

    @abstractmethod
    def resume(self, position: Position | None) -> None:
        """Go on from an earlier run's position, or refuse it if the rows are others."""

    @abstractmethod
    def __iter__(self) -> Iterator[Batch]:
        """Every rank gets a batch for each step. In the last, it may be empty."""

    def _numbers(self) -> Iterator[int]:
        """This rank's batches among those of all. They seed the negatives."""
        ranks, step = self._model.ranks, self._model.tables.step if self._order else 0
        return count(step * ranks.size + ranks.rank, ranks.size)

    def _with_negatives(self, batch: Batch, number: int) -> Batch:
        if self._sampler is None or not batch.size:
            return batch
        return self._sampler.extend(batch, number, training=self._order is not None)


class Feed(Batches):
    """One pass in file order, or with an `order`, the stream that training sees."""

    cache: Cache | None = None

    def __init__(
        self, model: Model, location: Location, threads: int, order: Order | None = None
    ) -> None:
        super().__init__(model, location, model.plan.columns(labelled=True), order)
        self._threads, self._sampler = threads, sampler_of(model, threads)

    def estimated_rows(self) -> int | None:
        return self.source.estimated_rows()

    def resume(self, position: Position | None) -> None:
        if position and not self.source.can_resume(position):
            raise DataError(
                f"{self.source.name}: this is not the input that the run was reading.\n"
                "  Restore that, or start a new model_dir with --fine_tune_checkpoint."
            )
        self.position = position

    def _windows(self) -> Iterator[tuple[Window, Batch]]:
        size, order, ranks = self.batch_size, self._order, self._model.ranks
        role: Role = "train" if order else "eval"
        kept = self.cache and self.cache.transformed(role, self._model, self.source, self._threads)
        source, screen = (kept.numbers, None) if kept else (self.source, self._model.plan.faults)
        read = partial(windows, source, batch_size=size, threads=self._threads)
        read = partial(read, screen=screen, stop=self.stop, ranks=ranks)
        if order:
            read = partial(
                read,
                epochs=order.epochs,
                shuffle=order.shuffle,
                shuffle_rows=order.shuffle_rows,
                seed=order.seed,
                start=self.position,
            )
        if kept:
            self.examples = kept.examples
            yield from ((window, kept.take(window)) for window in read())
            return
        for window in read():
            rows = self._model.plan.transform(
                window.table,
                labelled=True,
                order=window.order,
                locate=window.locate,
                threads=self._threads,
            )
            self.examples = self.examples or first_rows(self._model, window.table)
            yield window, rows
            del window, rows

    def __iter__(self) -> Iterator[Batch]:
        size, order, made, ranks = self.batch_size, self._order, self._windows(), self._model.ranks
        # A GPU leaves the cores free. Waiting for a topic may save a checkpoint, and ranks must
        # talk in one order, so those stay on this thread.
        is_apart = ranks.size == 1 and not isinstance(self.source, LiveSource)
        if self._model.device.type == "cuda" and is_apart:
            made = ahead(made)
        numbers, stride = self._numbers(), size * ranks.size
        for window, rows in made:
            for first in range(0, window.total, stride):
                if order and order.drop_remainder and first + stride > window.total:
                    return
                self.position = window.position(min(first + stride, window.total))
                start = first // ranks.size
                yield self._with_negatives(rows.slice(start, start + size), next(numbers))
            del window, rows  # Free them before the next window is read.
