import errno
import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from support import DATA

import shardrec
from shardrec.artifacts import bundle_tables, export_dir
from shardrec.artifacts.bundle import DamagedBundleError
from shardrec.artifacts.checkpoint import TrainingState
from shardrec.artifacts.checksums import file_checksum, manifest_checksum
from shardrec.artifacts.model_dir import ModelDir, load_model
from shardrec.artifacts.stored import open_stored, resolve
from shardrec.config.ledger import Ledger
from shardrec.embedding.state import TableState
from shardrec.errors import DataError, InputError, RetryableError
from shardrec.kernels.slots import SLOT_BITS
from shardrec.models.model import Model


@pytest.fixture(autouse=True)
def _exported(tmp_path, monkeypatch):
    """A model_dir "run" with no example rows, and its bundle "out"."""
    monkeypatch.chdir(tmp_path)
    model = Model(Ledger(shardrec.load_config(DATA / "models/mmoe/pipeline.config")).root)
    random = np.random.default_rng(0)
    for name, table in model.tables.tables.items():
        rows = random.normal(size=(table.buckets, table.width)).astype("f4")
        model.tables.load(name, TableState(np.arange(table.buckets), rows))
    ModelDir("run").save(model, TrainingState())
    shardrec.export("run", "out", threads=1)


def member(name, folder="out"):
    return next(Path(folder).rglob(name))


def forge(**changes):
    """Make the checksums fit whatever the files now hold, as a stranger could."""
    manifest = json.loads(Path("out/bundle.json").read_text())
    for name in manifest["files"]:
        file = member(name)
        manifest["files"][name] = {"bytes": file.stat().st_size, "crc32": file_checksum(file)}
    manifest |= {key: change(manifest[key]) for key, change in changes.items()}
    manifest["checksum"] = manifest_checksum(manifest)
    Path("out/bundle.json").write_text(json.dumps(manifest))


def test_tables_and_their_index_are_read_from_the_mapped_files():
    for store in load_model(open_stored("out")).tables.stores:
        for array in (store.map.cells, store.records.values):
            assert Path(array.base.mapping.filename).exists()


@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_any_damaged_file_is_named(harm):
    for file in [file for file in Path("out").glob("*/*") if file.is_file()]:
        whole = file.read_bytes()
        file.unlink()
        if harm != "delete":
            file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]) * (harm == "flip"))
        with pytest.raises(DamagedBundleError, match=file.name):
            shardrec.load("out")
        file.write_bytes(whole)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format_version": "1"}', "[" * 100_000])
def test_a_manifest_that_is_not_one_is_refused_and_can_be_exported_over(text):
    Path("out/bundle.json").write_text(text)
    with pytest.raises(DamagedBundleError, match=r"bundle\.json"):
        shardrec.load("out")
    assert shardrec.export("run", "out").version == shardrec.load("out").version


FORGED_ARRAYS = {
    "full": ("cells", lambda cells: np.full_like(cells, 1 << SLOT_BITS)),
    "far slot": ("cells", lambda cells: cells + [0, 10**9] * (cells[:, 1:] != 0)),
    "negative": ("cells", lambda cells: -cells),
    "odd size": ("cells", lambda cells: cells[:-1]),
    "empty": ("cells", lambda cells: cells[:0]),
    "floats": ("cells", lambda cells: cells.astype(float)),
    "few rows": ("rows", lambda rows: rows[:-1]),
    "narrow": ("rows", lambda rows: rows[:, :-1]),
    "flat": ("rows", np.ravel),
    "by column": ("rows", np.asfortranarray),
    "no scales": ("rows", lambda rows: rows.astype(np.int8)),
    "pickled": ("rows", lambda rows: rows.astype(object)),
}


@pytest.mark.parametrize(("array", "change"), FORGED_ARRAYS.values(), ids=FORGED_ARRAYS)
def test_arrays_that_would_mislead_a_kernel_are_refused_despite_their_checksums(array, change):
    file = member(f"tables-0.{array}.npy")
    np.save(file, change(np.load(file)))
    forge()
    with pytest.raises(DataError, match=r"damaged|tables-0|another model"):
        shardrec.load("out")


@pytest.mark.parametrize(
    ("field", "change", "cause"),
    [
        ("format_version", lambda _: 2, "Upgrade shardrec"),
        ("data", lambda _: "../run", "damaged"),
        ("files", lambda files: files | {"../bundle.json": {}}, "outside the bundle"),
        ("files", lambda _: {}, "no checksum"),
        ("step", lambda _: "many", "damaged"),
        ("seed", lambda _: 2**70, "damaged"),
        ("stores", lambda stores: [{"other": 3} | stores[0]], "another model"),
        ("tower", lambda _: "user", "no towers"),
    ],
)
def test_a_forged_manifest_is_refused(field, change, cause):
    forge(**{field: change})
    with pytest.raises(InputError, match=cause):
        shardrec.load("out")


def test_a_folder_that_is_no_bundle_is_left_alone():
    Path("mine").mkdir()
    Path("mine/bundle.json").write_text("my own")
    shardrec.export("run", "many", versioned=True)
    before = sorted(Path().rglob("*"))
    for folder, cause in [("mine", "not a bundle"), ("run", "not a bundle"), ("many", "Add --v")]:
        with pytest.raises(InputError, match=cause):
            shardrec.export("run", folder)
    with pytest.raises(InputError, match="cannot be made a folder"):
        shardrec.export("run", "mine/bundle.json")
    with pytest.raises(InputError, match="is a bundle"):
        shardrec.export("run", "out", versioned=True)
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("fault", ["disk", "scores"])
def test_an_export_that_fails_changes_nothing(monkeypatch, fault):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def wrong(rows, kind, real=bundle_tables.packed):
        return real(rows + 0.01, kind)

    if fault == "disk":
        monkeypatch.setattr(export_dir, "sync", full)
    else:
        monkeypatch.setattr(bundle_tables, "packed", wrong)
    before = sorted(Path().rglob("*")), resolve("out")
    for folder, versioned in [("out", False), ("new", False), ("new", True)]:
        with pytest.raises((RetryableError, DataError), match=r"No space|differs by"):
            shardrec.export("run", folder, versioned=versioned)
    assert (sorted(Path().rglob("*")), resolve("out")) == before


def test_a_load_never_fails_while_exports_replace_the_bundle():
    exporting = threading.Thread(target=lambda: [shardrec.export("run", "out") for _ in range(8)])
    exporting.start()
    seen = set()
    while exporting.is_alive():
        seen.add(open_stored("out").manifest["version"])
    assert len(seen) > 1


def test_an_export_just_after_the_manifest_was_read_is_not_taken_for_damage(monkeypatch):
    def overtaken(_):
        monkeypatch.setattr("shardrec.artifacts.bundle.is_intact", lambda _: True)
        shardrec.export("run", "out")
        return True

    before = resolve("out")
    monkeypatch.setattr("shardrec.artifacts.bundle.is_intact", overtaken)
    assert before != resolve("out") == resolve("out")


def test_trainings_own_folder_of_versions_means_its_newest_whole_one():
    for version in ("9", "10", "11", "12"):
        shutil.copytree("out", f"export/best/{version}")
    assert resolve("export/best").path == Path("export/best/12")
    member("dense.safetensors", "export/best/12").write_bytes(b"still being copied")
    assert resolve("export/best").path == Path("export/best/11")
    flipped = member("vocabularies.json", "export/best/11")
    flipped.write_bytes(flipped.read_bytes()[::-1])
    assert shardrec.load("export/best").version == "10"
    added = shardrec.export("run", "export/best", versioned=True, keep=2)
    assert sorted(path.name for path in Path("export/best").iterdir()) == ["12", added.version]
