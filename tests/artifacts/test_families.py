"""Each family scores alike from its model_dir, its bundle and its ONNX graph."""

import os

import numpy as np
import pytest
from support import DATA

import shardrec
from shardrec.artifacts import onnx_graph
from shardrec.artifacts.checkpoint import TrainingState
from shardrec.artifacts.inputs import first_rows, scoring_columns
from shardrec.artifacts.model_dir import ModelDir
from shardrec.config.ledger import Ledger
from shardrec.embedding import plain
from shardrec.embedding.state import TableState
from shardrec.errors import InputError
from shardrec.models.model import Model
from shardrec.sources import open_source, windows

CASES = sorted(path.parent.name for path in (DATA / "models").glob("*/variables.npz"))
# A trace takes seconds, so one case stands for each family, unless SHARDREC_ALL_ONNX is set.
ONNX_CASES = ["deepfm", "feature_types", "sequence_bags", "mmoe_experts", "mind", "uniter_one_text"]
ONNX_CASES += ["backbone_text_encoder"]
if os.environ.get("SHARDREC_ALL_ONNX"):
    ONNX_CASES = CASES


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Saves a case as "run", with every third row of its tables untrained, and gives its rows."""

    def save(name):
        monkeypatch.chdir(DATA / "models" / name)
        model = Model(Ledger(shardrec.load_config("pipeline.config")).root)
        with np.load("variables.npz") as stored:
            for key, value in model.variables.items():
                value.detach().numpy()[...] = stored[key]
            for key, table in model.tables.tables.items():
                ids = np.flatnonzero(np.arange(table.buckets) % 3 < 2)
                model.tables.load(key, TableState(ids, stored[key][ids]))
        source = open_source(model.layout, "rows.csv", scoring_columns(model))
        rows = next(iter(windows(source, batch_size=64))).table
        monkeypatch.chdir(tmp_path)
        notes = {"examples": first_rows(model, rows.slice(0, 3))}
        ModelDir("run").save(model, TrainingState({}, notes))
        return rows

    return save


def session_of(path):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 2
    return runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def assert_graph_agrees(path, model, rows):
    session, exported = session_of(f"{path}/model.onnx"), shardrec.load(path, threads=1)
    names = [output.name for output in session.get_outputs()]
    for part in (rows, rows.slice(5, 2), *(rows.slice(row, 1) for row in range(3, 12))):
        expected = (
            shardrec.load(model, threads=1).predict(part)
            if len(part) > 2
            else exported.predict(part)
        )
        for name, found in zip(names, session.run(names, exported.onnx_inputs(part)), strict=True):
            np.testing.assert_allclose(
                found, expected[name].to_pylist(), atol=1e-5, rtol=1e-5, err_msg=name
            )
    return names


@pytest.mark.parametrize("name", CASES)
def test_a_bundle_scores_as_its_model_dir(saved, name):
    rows = saved(name)
    shardrec.export("run", "out", threads=1)
    assert shardrec.load("out").predict(rows).equals(shardrec.load("run").predict(rows))


@pytest.mark.parametrize("name", ONNX_CASES)
def test_a_graph_scores_as_its_model_dir_at_any_size(saved, name):
    pytest.importorskip("onnxscript")
    rows = saved(name)
    shardrec.export("run", "out", format="onnx", threads=1)
    numeric = [
        f.name for f in shardrec.load("run").predict(rows).schema if "string" not in str(f.type)
    ]
    assert set(assert_graph_agrees("out", "run", rows)) >= set(numeric) - {"sample_id"}


@pytest.mark.parametrize("name", ["dssm_in_batch", "mind", "dropoutnet", "backbone_match"])
def test_each_tower_needs_only_its_own_columns_and_tables(saved, name):
    rows, columns = saved(name), []
    whole = shardrec.load("run").predict(rows)
    for side in ("user", "item"):
        shardrec.export("run", side, tower=side, threads=1)
        columns.append((tower := shardrec.load(side)).input_names)
        found = tower.predict(rows.select(tower.input_names))
        assert f"{side}_emb" in found.schema.names
        for output in set(found.schema.names) & set(whole.schema.names):
            assert found[output].equals(whole[output])
    assert not set(columns[0]) & set(columns[1])
    with pytest.raises(InputError, match="has no metrics"):
        shardrec.evaluate("user", DATA / "models" / name / "rows.csv")


def test_a_tower_has_a_graph_whose_large_weights_lie_beside_it(saved, tmp_path, monkeypatch):
    pytest.importorskip("onnxscript")
    rows = saved("dssm_in_batch")
    monkeypatch.setattr(onnx_graph, "MAX_EMBEDDED_BYTES", 0)
    shardrec.export("run", "out", format="onnx", tower="item", threads=1)
    assert list(tmp_path.glob(f"out/*/{onnx_graph.WEIGHTS}"))
    assert assert_graph_agrees("out", "run", rows) == ["item_tower_emb"]
    shardrec.export("run", "out")
    assert not (tmp_path / "out" / "model.onnx").exists()


def test_what_cannot_be_exported_is_refused(saved, tmp_path, monkeypatch):
    pytest.importorskip("onnxscript")
    saved("deepfm")
    with pytest.raises(InputError, match="DeepFM has no towers"):
        shardrec.export("run", "out", tower="user")
    monkeypatch.setattr(plain, "MAX_NUMBERS", 10)
    with pytest.raises(InputError, match="every row of every table"):
        shardrec.export("run", "out", format="onnx")
    assert not (tmp_path / "out").exists()
