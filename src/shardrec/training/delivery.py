"""What a run hands to servers: the exports of `export_config`, and incremental updates."""

import logging
import secrets
from contextlib import suppress
from functools import partial
from typing import Any

from shardrec.artifacts.bundle import read_manifest
from shardrec.artifacts.bundle_writer import Contents, find_assets, write_bundle
from shardrec.artifacts.catalogue_file import CATALOGUE
from shardrec.artifacts.checkpoint import CONFIG, Checkpoint, TrainingState
from shardrec.artifacts.export_dir import export_version, versions
from shardrec.artifacts.inputs import usable_examples
from shardrec.artifacts.lineage import Lineage
from shardrec.artifacts.model_dir import ModelDir, load_model
from shardrec.artifacts.update import Span
from shardrec.config import to_text
from shardrec.config.ledger import View
from shardrec.config.redaction import without_logins
from shardrec.errors import DataError, RetryableError
from shardrec.training.feed import Batches
from shardrec.training.learner import Learner
from shardrec.training.publisher import Publisher, UpdateSettings
from shardrec.training.saving import Saver
from shardrec.training.statistics import training_statistics

logger = logging.getLogger("shardrec")


class DeliverySettings:
    def __init__(self, root: View, keeps_best: bool) -> None:
        export, train = root.export_config, root.train_config
        self.kind: str = export.raw.exporter_type
        if self.kind != "best" or keeps_best:
            export.exporter_type  # noqa: B018
        export.ranking_score  # noqa: B018  A server of two stages reads it.
        self.keep, self.assets = 0, list[str]()
        if self.kind != "none":
            export.filter_inputs  # noqa: B018  The bundle's schema follows it.
            self.assets = list(export.asset_files)
            # As in EasyRec, the default of 1 does not delete the final exports of earlier commands.
            if self.kind != "final" or export.has("exports_to_keep"):
                self.keep = export.exports_to_keep
                if self.keep < 1:
                    raise export.error("Set it to 1 or more.", "exports_to_keep")
        self.updates = None
        if train.has("incr_save_config"):
            self.updates = UpdateSettings(train.incr_save_config, root.model_dir)


class Delivery:
    def __init__(
        self,
        learner: Learner,
        settings: DeliverySettings,
        folder: ModelDir,
        feed: Batches,
        saver: Saver,
    ) -> None:
        self._learner, self._settings, self._folder, self._feed = learner, settings, folder, feed
        self._saver = saver
        self._assets = find_assets(settings.assets)  # Before the run, which may be long.
        self._attempt = secrets.token_hex(8)
        self._resumed: Lineage | None = None
        self._resumed_step = -1
        self._unsent: list[Span] = []
        self._examples: list[dict[str, Any]] = []
        self._statistics: dict[str, Any] | None = None
        self._publisher: Publisher | None = None

    def resume(self, checkpoint: Checkpoint, state: TrainingState) -> None:
        self._resumed, self._resumed_step = checkpoint.lineage(), checkpoint.step
        self._examples = checkpoint.examples()
        here = [(self._resumed.attempt, checkpoint.step, checkpoint.step)]
        self._unsent = [Span(*span) for span in state.notes.get("unsent") or here]

    def start(self) -> None:
        """Once the weights are in place."""
        self._statistics = training_statistics(self._learner.model)
        if updates := self._settings.updates:
            learner = self._learner
            self._publisher = Publisher(
                learner, updates, self._attempt, self._resumed, self._unsent, self._saver.finish
            )

    def after_step(self) -> None:
        if self._publisher:
            self._publisher.after_step()

    def _lineage(self) -> Lineage:
        is_unchanged = self._resumed and self._resumed_step == self._learner.steps
        attempt = self._resumed.attempt if self._resumed and is_unchanged else self._attempt
        if self._publisher and self._settings.updates:
            return Lineage(attempt, self._settings.updates.address, self._publisher.position)
        return Lineage(attempt)

    def notes_for_checkpoint(self) -> dict[str, Any]:
        """Publishes first, if the run does."""
        if self._publisher:
            self._publisher.before_checkpoint()
        return {
            "examples": self._examples or self._feed.examples,
            "statistics": self._statistics,
            "lineage": self._lineage()._asdict(),
            "unsent": self._publisher.unsent() if self._publisher else [],
        }

    def export(self, kind: str) -> None:
        """Add a version to `export/KIND`, if that is the kind asked for and its newest differs."""
        if kind == self._settings.kind:
            self._saver.finish()
            self._learner.model.ranks.from_leader(partial(self._export, kind))

    def _export(self, kind: str) -> None:
        if self._is_exported():
            return
        model, step, folder = self._learner.model, self._learner.steps, self._folder.exports / kind
        if model.ranks.size > 1:  # The tables are whole only in the checkpoint, just written.
            home = self._folder.best if kind == "best" else self._folder
            model = load_model(Checkpoint(home.checkpoint_at(step)), model.root.raw)
        examples = usable_examples(model, self._examples or self._feed.examples)
        saved = self._folder.checkpoint_at(step) / CATALOGUE
        catalogue = saved if saved.exists() else None
        contents = Contents(
            model, examples, self._lineage(), self._statistics, self._assets, catalogue=catalogue
        )
        write = partial(write_bundle, contents=contents)
        with self._learner.averages.in_use():
            version = export_version(folder, write, self._settings.keep)
        logger.info("Exported to %s", folder / version)

    def _is_exported(self) -> bool:
        with suppress(DataError, IndexError):
            newest = versions(self._folder.exports / self._settings.kind)[-1]
            about, config = read_manifest(newest), without_logins(self._learner.model.root.raw)
            return (
                about["lineage"]["attempt"] == self._lineage().attempt
                and about["step"] == self._learner.steps
                and (newest / about["data"] / CONFIG).read_text("utf-8") == to_text(config)
            )
        return False

    def finish(self) -> None:
        self.export("final")
        self.export("latest")
        try:
            if self._publisher:
                self._publisher.publish()
        except RetryableError as error:
            raise RetryableError(
                f"{error}\n  The run is saved, but its last update was not published."
                " To send it, run the same command with --continue_train."
            ) from None
