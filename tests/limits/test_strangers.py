"""A stranger's files try to make a harmless file, which must never appear."""

import json
import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import DATA

import shardrec
from shardrec.artifacts.checksums import file_checksum, manifest_checksum
from shardrec.errors import DataError, InputError

CASE = DATA / "models" / "dcn"
TOUCH = "__import__('pathlib').Path('ran').touch()"


class Toucher:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def config(edits=None):
    usual = {f"{role}_input_path": CASE / "rows.csv" for role in ("train", "eval")}
    usual |= {"train_config.num_steps": 1, "export_config.exporter_type": "none"}
    return shardrec.load_config(CASE / "pipeline.config", usual | (edits or {}))


def train(edits=None):
    shardrec.train(config(edits), threads=1, progress=False)
    return Path("model_dir")


@pytest.fixture(autouse=True)
def nothing_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("theirs.py").write_text(TOUCH)
    pickle.loads(pickle.dumps(Toucher()))
    Path("ran").unlink()  # So the bait works.
    yield
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "edits",
    [
        {"feature_config.features[input_names[0]=price].normalizer_fn": f"lambda x: {TOUCH}"},
        {"data_config.input_fields[0].user_define_fn": "theirs.function"},
        {"data_config.input_fields[0].user_define_fn_path": "theirs.py"},
        {"data_config.encoding": "theirs"},
        {"model_config.model_class": "theirs.Model"},
        {"model_config.dcn.final_dnn.activation": "theirs.function"},
        {"export_config": "enable_early_stop: true early_stop_func: 'theirs.function'"},
        {"train_input_path": "theirs://rows"},
    ],
    ids=lambda edits: next(iter(edits)).rpartition(".")[2],
)
def test_a_config_that_names_code_is_refused(edits):
    with pytest.raises(InputError):
        train(edits)


def test_pickled_variables_are_not_imported():
    variables = dict(np.load(CASE / "variables.npz"))
    np.savez("theirs.npz", **dict.fromkeys(variables, np.array([Toucher()])))
    with pytest.raises(InputError, match=r"theirs\.npz"):
        shardrec.import_checkpoint(config(), "theirs.npz", model_dir="imported")


def test_a_pickle_in_a_parquet_schema_is_left_alone():
    model = shardrec.load(train(), threads=1)
    rows = pa.Table.from_pylist(model.example_rows)
    about = {
        "ARROW:extension:name": "arrow.py_extension_type",
        "ARROW:extension:metadata": pickle.dumps(Toucher()),
    }
    schema = pa.schema(field.with_metadata(about) for field in rows.schema)
    pq.write_table(pa.table(rows.columns, schema=schema), "theirs.parquet")
    assert model.predict_files("theirs.parquet", "scores.csv") == len(rows)


def forge(file, change):
    """Change a manifest, and mend its checksum."""
    change(manifest := json.loads(file.read_text()))
    file.write_text(json.dumps(manifest | {"checksum": manifest_checksum(manifest)}))


def test_a_bundle_with_a_pickled_table_or_a_name_outside_it_is_refused():
    shardrec.export(train(), "bundle", threads=1)
    manifest, table = Path("bundle/bundle.json"), next(Path("bundle").glob("*/*.rows.npy"))
    np.save(table, np.array([Toucher()]))
    about = {"bytes": table.stat().st_size, "crc32": file_checksum(table)}
    forge(manifest, lambda it: it["files"].update({table.name: about}))
    with pytest.raises(DataError, match="damaged"):
        shardrec.load("bundle")
    forge(manifest, lambda it: it["files"].update({"../../theirs.py": about}))
    with pytest.raises(DataError, match="outside the bundle"):
        shardrec.load("bundle")


def test_a_checkpoint_with_a_name_outside_it_is_refused():
    manifest, outside = next(train().rglob("checkpoint.json")), Path("theirs.py").absolute()
    forge(manifest, lambda it: it["table_files"].update({str(outside): file_checksum(outside)}))
    with pytest.raises(DataError, match="damaged"):
        shardrec.load("model_dir")


def test_evaluating_a_model_writes_nothing_outside_it():
    folder = train({"model_config.table_dir": "ran/tables"})
    (result := folder / "eval_result.txt").unlink(missing_ok=True)
    result.symlink_to(Path("ran").absolute())
    metrics = shardrec.evaluate(folder, result_path=result.name, threads=1)
    assert json.loads(result.read_text()) == metrics
