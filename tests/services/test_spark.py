"""Scoring on a real local Spark."""

import sys
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pytest
from services import servers
from support import DATA

import shardrec
from shardrec.artifacts.checkpoint import TrainingState
from shardrec.artifacts.model_dir import ModelDir
from shardrec.config.ledger import Ledger
from shardrec.errors import InputError
from shardrec.models.model import Model
from shardrec.sources import open_source, windows
from shardrec.spark import score


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    servers.require(find_spec("pyspark"), "needs pyspark")
    servers.require(servers.program("java"), "needs Java")
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": servers.HOST,
        "spark.driver.bindAddress": servers.HOST,
        "spark.local.dir": str(folder := tmp_path_factory.mktemp("spark")),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "10",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (servers.OFFLINE | {"PYSPARK_PYTHON": sys.executable}).items():
            patch.setenv(name, value)
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield session


def exported(family, folder, seed=0):
    """Adds a version with random weights to `folder/out`, and returns the family's rows."""
    config = shardrec.load_config(DATA / "models" / family / "pipeline.config")
    config.train_config.seed = seed
    ModelDir(folder / "run").save(model := Model(Ledger(config).root), TrainingState())
    version = shardrec.export(folder / "run", folder / "out", versioned=True).version
    shardrec.promote(folder / "out", version)
    columns = model.plan.columns(labelled=False)
    source = open_source(model.layout, str(DATA / "models" / family / "rows.csv"), columns)
    rows = pa.Table.from_batches([it.table for it in windows(source, batch_size=64, threads=1)])
    return rows.append_column("row.number", pa.array(range(len(rows))))


@pytest.mark.parametrize("family", ["multi_tower_din", "multi_class", "mind"])
def test_a_frame_gets_the_scores_of_predict(spark, tmp_path, family):
    rows = exported(family, tmp_path)
    expected = shardrec.load(tmp_path / "out").predict(rows)
    frame = spark.createDataFrame(rows).repartition(3)
    scored = score(frame, tmp_path / "out", reserved_cols=["row.number"])
    assert scored.columns == [*expected.schema.names, "row.number"]
    found = (found := scored.toArrow()).take(np.argsort(found["row.number"]))
    assert found["row.number"].to_pylist() == list(range(len(rows)))
    for name in expected.schema.names:
        ours, theirs = (np.array(table[name].to_pylist()) for table in (found, expected))
        if theirs.dtype.kind == "U":
            ours, theirs = (
                np.array(",".join(texts).replace("|", ",").split(","), float)
                for texts in (ours, theirs)
            )
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_job_keeps_the_version_that_was_live_and_all_columns(spark, tmp_path):
    rows = exported("deepfm", tmp_path)
    rows = rows.append_column("probs", pa.nulls(len(rows), pa.string()))
    expected = shardrec.load(tmp_path / "out").predict(rows)["probs"].to_numpy()
    scored = score(spark.createDataFrame(rows), tmp_path / "out", output_cols=["probs"])
    exported("deepfm", tmp_path, seed=1)
    assert scored.columns == ["probs", *rows.schema.names[:-1], "input_probs"]
    np.testing.assert_allclose(scored.toArrow()["probs"], expected, atol=1e-6)
    assert scored.limit(0).count() == 0


def test_mistakes_are_refused_before_a_job_starts(spark, tmp_path):
    frame, model = spark.createDataFrame(exported("deepfm", tmp_path)), tmp_path / "out"
    with pytest.raises(InputError, match=frame.columns[0]):
        score(frame.drop(frame.columns[0]), model)
    with pytest.raises(InputError, match="Did you mean probs"):
        score(frame, model, output_cols=["prob"])
    with pytest.raises(InputError, match=r"Did you mean row\.number"):
        score(frame, model, reserved_cols=["row_number"])
