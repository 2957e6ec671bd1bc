"""A few steps of training, an evaluation and a prediction, on made-up rows in a scratch folder."""

import copy
import logging
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from shardrec.config.expansion import features_in
from shardrec.config.ledger import Ledger
from shardrec.config.schema import (
    EasyRecConfig,
    EasyRecModel,
    ExportConfig,
    FeatureConfig,
    TrainConfig,
)
from shardrec.serving.predictor import load
from shardrec.sources import Layout
from shardrec.training.train import train
from shardrec.workbench.checking.made_up_graph import make_up_graph
from shardrec.workbench.checking.made_up_rows import made_up_rows, make_up_side_tables, write_csv

logger = logging.getLogger("shardrec")

STEPS = 3
_BATCH_SIZE, _WORDS = 64, 10


@dataclass(frozen=True)
class DryRun:
    steps: int
    rows: int
    metrics: dict[str, float]
    """They show that each can be computed, and say nothing of quality."""
    outputs: list[str]

    def __str__(self) -> str:
        metrics = ", ".join(name for name in self.metrics if "/" not in name)
        return (
            f"Dry run on {self.rows} made-up rows: trained {self.steps} steps, "
            f"evaluated {metrics}; predicted {', '.join(self.outputs)}."
        )


def make_up_missing_vocabularies(config: EasyRecConfig, scratch: Path) -> None:
    words = scratch / "words.txt"
    for feature in features_in(config):
        if (path := feature.vocab_file) and not Path(path).is_file():
            words.write_text("".join(f"{word}\n" for word in range(_WORDS)), encoding="utf-8")
            feature.vocab_file = str(words)
            logger.warning("The vocab_file %s is not here, so the dry run makes words up.", path)


def _skip_missing_checkpoint(training: TrainConfig) -> None:
    if not training.fine_tune_checkpoint:
        return
    for field in ("fine_tune_checkpoint", "fine_tune_ckpt_var_map"):
        path = getattr(training, field)
        if path and not (Path(path).exists() or Path(f"{path}.index").exists()):
            training.ClearField("fine_tune_checkpoint")
            logger.warning("The %s %s is not here, so the dry run starts afresh.", field, path)


def _keep_tables_apart(config: EasyRecConfig, scratch: Path) -> None:
    """Vectors are data, which a dry run leaves alone."""
    features = features_in(config)
    owners: list[EasyRecModel | FeatureConfig] = [config.model_config, *features]
    for owner in owners:
        if owner.table_dir:
            owner.table_dir = str(scratch)
    for feature in features:
        feature.ClearField("initial_vectors_path")


def _skip_missing_assets(export: ExportConfig) -> None:
    for path in list(export.asset_files):
        if not Path(path.removeprefix("!")).is_file():
            export.asset_files.remove(path)
            logger.warning("The asset %s is not here, so the dry run leaves it out.", path)


def rehearse(config: EasyRecConfig, scratch: Path, threads: int) -> DryRun:
    config = copy.deepcopy(config)
    data, training = config.data_config, config.train_config
    data.batch_size, data.num_epochs = min(data.batch_size, _BATCH_SIZE), 0
    training.save_checkpoints_steps = STEPS
    _skip_missing_checkpoint(training)
    _keep_tables_apart(config, scratch)
    cells = made_up_rows(config, _BATCH_SIZE)
    make_up_graph(config, cells, scratch)
    return run_on(cells, config, scratch, threads)


def run_on(
    cells: dict[str, list[str]], config: EasyRecConfig, scratch: Path, threads: int
) -> DryRun:
    """The config is edited to read these rows, and to write nothing outside the scratch folder."""
    rows, scores = scratch / "rows.csv", scratch / "scores.parquet"
    data, training = config.data_config, config.train_config
    data.input_type, training.num_steps = data.CSVInput, STEPS
    training.ClearField("dead_line")
    if training.HasField("incr_save_config"):  # Its updates must reach no real server.
        training.incr_save_config.ClearField("incr_update")
    _skip_missing_assets(config.export_config)
    config.model_dir = str(scratch / "model")
    config.train_input_path = config.eval_input_path = str(rows)
    layout = Layout.from_config(Ledger(config).root.data_config)
    write_csv(cells, layout, rows)
    make_up_side_tables(config, cells, scratch)
    if config.HasField("retrieval"):
        config.retrieval.ClearField("holdout_from")
        if config.retrieval.holdout != config.retrieval.NONE:
            config.ClearField("eval_input_path")
    result = train(config, threads=threads, progress=False)
    count = load(config.model_dir, threads=threads).predict_files(rows, scores)
    return DryRun(result.steps, count, result.metrics, pq.read_schema(scores).names)
