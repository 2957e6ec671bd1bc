import errno
import json
import zlib

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import DATA

import shardrec
from shardrec.artifacts import draft_checkpoint
from shardrec.artifacts.checkpoint import Checkpoint, DamagedCheckpointError, TrainingState
from shardrec.artifacts.checksums import manifest_checksum
from shardrec.artifacts.model_dir import ModelDir, find_checkpoint, load_model
from shardrec.config.ledger import Ledger
from shardrec.embedding.state import TableState
from shardrec.errors import DataError, RetryableError
from shardrec.models.model import Model

TABLE = "input_layer/user_id_embedding/embedding_weights"
FILES = [
    "checkpoint.json",
    "dense.safetensors",
    "pipeline.pbtxt",
    "tables-00000-00000.safetensors",
    "training.safetensors",
    "vocabularies.json",
]


@pytest.fixture
def model():
    config = shardrec.load_config(DATA / "models" / "mmoe" / "pipeline.config")
    config.train_config.seed = 4
    model = Model(Ledger(config).root)
    rows = np.full((2, model.tables.tables[TABLE].width), 7, np.float32)
    model.tables.load(TABLE, TableState(np.array([1, 3]), rows))
    model.variables["dnn_output_0/bias"].detach().fill_(2)
    return model


@pytest.fixture
def saved(model, tmp_path):
    ModelDir(tmp_path).save(model, TrainingState({"a": np.arange(3.0)}, {"b": [1]}))
    return tmp_path / "checkpoints" / "step-000000000"


def test_a_checkpoint_gives_back_what_was_saved(model, saved):
    assert sorted(file.name for file in saved.iterdir()) == FILES
    stored = Checkpoint(saved)
    loaded, ids = load_model(stored), np.arange(5)
    assert all(value.equal(loaded.variables[name]) for name, value in model.variables.items())
    np.testing.assert_array_equal(loaded.tables.rows(TABLE, ids), model.tables.rows(TABLE, ids))
    assert [(name, part.ids.tolist()) for name, part in stored.table_parts()] == [(TABLE, [1, 3])]
    assert stored.training().arrays["a"].tolist() == [0, 1, 2]
    assert stored.training().notes == {"b": [1]}


@pytest.mark.parametrize("harm", ["flipped", "cut", "deleted"])
@pytest.mark.parametrize("name", FILES)
def test_damage_to_any_file_is_found_and_named(saved, name, harm):
    data = bytearray((saved / name).read_bytes())
    data[len(data) // 2] ^= harm == "flipped"
    (saved / name).write_bytes(data[:-1] if harm == "cut" else data)
    if harm == "deleted":
        (saved / name).unlink()
    with pytest.raises(DamagedCheckpointError, match=f"{name}: is missing or damaged"):
        find_checkpoint(saved)


def reseal(folder, **changes):
    manifest = json.loads((folder / "checkpoint.json").read_text())
    for key in ("files", "table_files"):
        manifest[key] = {name: zlib.crc32((folder / name).read_bytes()) for name in manifest[key]}
    manifest |= changes
    manifest["checksum"] = manifest_checksum(manifest)
    (folder / "checkpoint.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    "changes",
    [
        {"step": -1},
        {"seed": "4"},
        {"tables": {TABLE: [8]}},
        {"files": {}},
        {"table_files": {"..": 0}},
        {"training": {"lineage": {"attempt": 1}}},
        {"training": {"unsent": [["a"]]}},
    ],
    ids=str,
)
def test_a_manifest_of_another_form_is_refused_despite_its_checksum(saved, changes):
    reseal(saved, **changes)
    with pytest.raises(DamagedCheckpointError, match="is missing or damaged"):
        Checkpoint(saved)


@pytest.mark.parametrize(
    ("name", "key", "change"),
    [
        (FILES[3], f"{TABLE}/rows", lambda rows: rows[:1]),  # NumPy would give it to every id.
        (FILES[3], f"{TABLE}/ids", lambda ids: ids.astype(np.float32)),
        (FILES[3], f"{TABLE}/ids", lambda ids: ids[:, None]),
        (FILES[4], "dnn_output_0/bias/adam/m", lambda _: np.zeros(5, np.float32)),
    ],
)
def test_arrays_of_another_form_are_refused_despite_their_checksums(saved, name, key, change):
    with safe_open(saved / name, "numpy") as file:
        arrays, notes = load_file(saved / name), file.metadata()
    save_file(arrays | {key: change(arrays.get(key))}, saved / name, notes)
    reseal(saved)
    with pytest.raises(DamagedCheckpointError, match=f"{name}: is missing or damaged"):
        load_model(Checkpoint(saved))
        Checkpoint(saved).training()


def test_a_newer_format_asks_for_an_upgrade(saved):
    manifest = json.loads((saved / "checkpoint.json").read_text())
    (saved / "checkpoint.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(DataError, match=r"format version 2.*Upgrade"):
        find_checkpoint(saved)


def test_a_full_disk_leaves_the_earlier_checkpoint_and_nothing_else(model, saved, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(draft_checkpoint, "write_tensors", full)
    model.tables.step = 5
    with pytest.raises(RetryableError, match="No space left"):
        ModelDir(saved.parents[1]).save(model, TrainingState(), keep=1)
    assert list(saved.parent.iterdir()) == [saved]
    assert find_checkpoint(saved.parents[1]).step == 0


def test_a_checkpoint_that_is_saved_anew_is_not_lost_while_the_old_is_deleted(
    model, saved, monkeypatch
):
    def interrupted(path, ignore_errors=False):
        if (path / "checkpoint.json").exists():
            raise KeyboardInterrupt

    folder = ModelDir(saved.parents[1])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("shutil.rmtree", interrupted)
        folder.save(model, TrainingState(notes={"b": [2]}), keep=1)
    folder.remove_abandoned()
    assert list(saved.parent.iterdir()) == [saved]
    assert Checkpoint(saved).training().notes == {"b": [2]}


def test_a_config_that_was_in_the_folder_first_is_never_replaced(model, tmp_path):
    (tmp_path / "pipeline.config").write_text("# mine")
    folder = ModelDir(tmp_path)
    for model.tables.step in (1, 2):
        folder.save(model, TrainingState())
    folder.clear()
    assert (tmp_path / "pipeline.config").read_text() == "# mine"


def test_the_folders_own_config_follows_the_run(model, saved):
    model.tables.step = model.root.raw.train_config.num_steps = 99
    ModelDir(saved.parents[1]).save(model, TrainingState())
    assert shardrec.load_config(saved.parents[1] / "pipeline.config") == model.root.raw
