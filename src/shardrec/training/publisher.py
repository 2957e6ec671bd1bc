"""`incr_save_config`: publishing the rows that changed, and the dense weights."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from shardrec.artifacts.lineage import Lineage
from shardrec.artifacts.update import Header, Span, Update, encode
from shardrec.artifacts.update_folder import FolderWriter
from shardrec.artifacts.update_topic import SCHEME, Topic, TopicWriter
from shardrec.artifacts.variables import NotFiniteError, dense_arrays, require_finite
from shardrec.config.ledger import View
from shardrec.config.redaction import split_kafka_settings
from shardrec.embedding.changes import Changes
from shardrec.embedding.shared_stores import ShardedStore
from shardrec.errors import RetryableError
from shardrec.training.learner import DivergedError, Learner

logger = logging.getLogger("shardrec")

SECONDS_AFTER_A_FAILURE = 60

Changed = dict[str, tuple[np.ndarray, np.ndarray]]
"""Ids and their rows, by table."""


class UpdateSettings:
    def __init__(self, config: View, model_dir: str) -> None:
        self.steps = self._timers(config, "steps")
        self.seconds = self._timers(config, "secs")
        self.client: dict[str, str] = {}
        self.keep_seconds = 0
        if config.which("incr_update") == "kafka":
            kafka = config.kafka
            self.address = str(Topic(kafka.require("server"), kafka.require("topic")))
            for field in ("config_global", "config_topic"):
                self.client |= _client_settings(kafka.consumer, field)
            return
        folder, self.keep_seconds = config.fs.incr_save_dir, config.fs.keep_secs
        if "://" in folder or (config.fs.relative and "://" in model_dir):
            raise config.fs.error(
                "Give a local folder (with relative: false if model_dir is remote), or use kafka.",
                "incr_save_dir",
            )
        inside = Path(model_dir, folder.lstrip("/"))
        self.address = str((inside if config.fs.relative else Path(folder)).absolute())

    @staticmethod
    def _timers(config: View, unit: str) -> list[int]:
        """An update is whole, so either kind's timer sends both kinds of weights."""
        timers = {
            name: getattr(config, name) for name in (f"sparse_save_{unit}", f"dense_save_{unit}")
        }
        for name, value in timers.items():
            if value < 0:
                raise config.error("Set it above 0, or remove it.", name)
        return [value for value in timers.values() if value]


def _client_settings(consumer: View, field: str) -> dict[str, str]:
    pairs = split_kafka_settings(getattr(consumer, field))
    if any("=" not in pair for pair in pairs):
        raise consumer.error('Write Kafka\'s settings as "name=value,name=value".', field)
    return {name.strip(): value.strip() for name, value in (p.split("=", 1) for p in pairs)}


class Publisher:
    """A source that is down never stops training: the next update covers for those that failed."""

    def __init__(
        self,
        learner: Learner,
        settings: UpdateSettings,
        attempt: str,
        resumed: Lineage | None,
        unsent: Sequence[Span],
        await_checkpoint: Callable[[], None],
    ) -> None:
        """`unsent` are the weights, from the last that were published up to the present ones."""
        self._await_checkpoint = await_checkpoint
        self._learner, self._settings, self._attempt = learner, settings, attempt
        self._writer: FolderWriter | TopicWriter
        if settings.address.startswith(SCHEME):
            self._writer = TopicWriter(Topic.parse(settings.address), settings.client)
        else:
            self._writer = FolderWriter(Path(settings.address), settings.keep_seconds)
        self._ranks = ranks = learner.model.ranks
        stores = [
            store
            for store in learner.model.tables.stores
            if ranks.leads or isinstance(store, ShardedStore)
        ]
        self._changes = [Changes(store, learner.steps) for store in stores if store.optimizer]
        self.position = resumed.position if resumed and resumed.address == settings.address else -1
        self._earlier, self._first_step = list(unsent), learner.steps + 1
        self._sent_step = unsent[0].first if unsent else 0
        # What an earlier command failed to send is not known row by row, so all rows go.
        self._since = self._sent_step if self._sent_step == learner.steps else -1
        self._sent_at, self._quiet_until = time.monotonic(), 0.0
        self._after_checkpoint = True

    def unsent(self) -> list[Span]:
        step = self._learner.steps
        own = [Span(self._attempt, self._first_step, step)] if step >= self._first_step else []
        return self._earlier + own

    def after_step(self) -> None:
        step, now = self._learner.steps, time.monotonic()
        is_due = any(step % every == 0 for every in self._settings.steps)
        seconds = self._settings.seconds
        if is_due or (seconds and self._ranks.any(now - self._sent_at >= min(seconds))):
            self._try_to_publish()

    def before_checkpoint(self) -> None:
        """So that a resumed run's first update goes on from one that followers have."""
        self._try_to_publish()
        self._after_checkpoint = True

    def _try_to_publish(self) -> None:
        if self._ranks.any(time.monotonic() < self._quiet_until):
            return
        # Followers keep the weights of only the last few checkpoints, so this one must be there.
        self._await_checkpoint()
        try:
            self.publish()
        except RetryableError as error:
            logger.warning("%s A later update will make up for this one.", error)
            self._quiet_until = time.monotonic() + SECONDS_AFTER_A_FAILURE

    def publish(self) -> None:
        step = self._learner.steps
        if step == self._sent_step:
            return
        follows = self.unsent()
        attempt = follows[-1].attempt
        header = Header(attempt, step, follows, self._after_checkpoint)
        outcome = self._ranks.from_leader(partial(self._write, header, self._changed(step)))
        if isinstance(outcome, str):
            raise RetryableError(outcome)
        self.position = outcome
        self._earlier, self._first_step = [Span(attempt, step, step)], step + 1
        self._since = self._sent_step = step
        self._sent_at, self._after_checkpoint = time.monotonic(), False

    def _changed(self, step: int) -> Changed:
        """The leader gets the rows of all the ranks."""
        parts = [changes.between(self._since, step) for changes in self._changes]
        rows = {name: changed for part in parts for name, changed in part.items()}
        pieces = {name: [changed] for name, changed in rows.items()}
        own = (
            save({f"{name}/0": ids, f"{name}/1": values}) for name, (ids, values) in rows.items()
        )
        for parcel in self._ranks.collect(own):
            (key, ids), (_, values) = sorted(load(parcel.tobytes()).items())
            pieces.setdefault(key.removesuffix("/0"), []).append((ids, values))
        return {
            name: (np.concat([ids for ids, _ in own]), np.concat([values for _, values in own]))
            for name, own in pieces.items()
        }

    def _write(self, header: Header, rows: Changed) -> int | str:
        """The update's position, or why it could not be sent."""
        try:
            require_finite({name: values for name, (_, values) in rows.items()})
            with self._learner.averages.in_use():
                data = encode(Update(header, dense_arrays(self._learner.model), rows))
            return self._writer.write(header, data)
        except NotFiniteError as error:
            raise DivergedError(header.step, str(error)) from None
        except RetryableError as error:
            return str(error)
