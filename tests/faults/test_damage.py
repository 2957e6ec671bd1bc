"""A damaged checkpoint is named, and every command uses the one before it."""

import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import retrieval_support
import shop

import shardrec
from shardrec.artifacts import model_dir
from shardrec.artifacts.catalogue_file import read_catalogue, write_catalogue
from shardrec.artifacts.model_dir import find_checkpoint, load_model
from shardrec.config import save
from shardrec.errors import RetryableError

EARLIER, LAST = Path("run/checkpoints/step-000000002"), Path("run/checkpoints/step-000000004")
FILES = [
    "checkpoint.json",
    "dense.safetensors",
    "pipeline.pbtxt",
    "side-table-0.arrows",
    "tables-00000-00000.safetensors",
    "training.safetensors",
    "vocabularies.json",
]
HARMS = {
    "cut": lambda file: os.truncate(file, file.stat().st_size // 2),
    "emptied": lambda file: os.truncate(file, 0),
    "flipped": lambda file: flip(file, file.stat().st_size - 2),
    "missing": Path.unlink,
}
STEPS = {"train_config.num_steps": 4, "train_config.save_checkpoints_steps": 2}


def flip(file, place):
    data = bytearray(file.read_bytes())
    data[place] ^= 1
    file.write_bytes(data)


def weights():
    return {file.name: file.read_bytes() for file in LAST.glob("*.safetensors")}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("trained")):
        joined = 'side_tables { input_path: "prices.csv" key: "item" fields: "price" } num_epochs'
        Path("shop.config").write_text(shop.CONFIG.replace("num_epochs", joined))
        Path("prices.csv").write_text("item,price\n" + "".join(f"{n},0.{n}\n" for n in range(20)))
        shop.write("train.csv", 512)
        shop.write("eval.csv", 50, seed=2)
        edits = STEPS | {"export_config.exporter_type": "none"}
        save(shardrec.load_config("shop.config", edits), "shop.config")
        shardrec.train("shop.config", threads=1)
        assert sorted(file.name for file in LAST.iterdir()) == FILES
    return folder


@pytest.fixture
def copied(run, trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", FILES)
def test_each_command_names_the_file_and_uses_the_checkpoint_before(run, copied, name, harm):
    def warned(*arguments):
        status, result, log = run(*arguments, "--threads=1")
        assert status == 0 and f"warning: {LAST / name}: is missing or damaged" in log
        return result

    whole, scoring = weights(), ("--input_path=eval.csv", "--threads=1")
    HARMS[harm](LAST / name)
    assert warned("eval", "run")["metrics"]["global_step"] == 2
    if harm == "flipped":  # The commands find a checkpoint in one way, whatever the harm.
        assert warned("export", "run", "--export_dir=out")["step"] == 2
        warned("predict", "run", *scoring, "--output_path=found.csv")
        run("predict", EARLIER, *scoring, "--output_path=wanted.csv")
        assert Path("found.csv").read_bytes() == Path("wanted.csv").read_bytes()
    assert warned("train", "shop.config", "--continue_train")["samples"] == 2 * 128
    assert weights() == whole


@pytest.mark.parametrize("harm", HARMS)
def test_the_catalogue_counts_as_part_of_its_checkpoint(run, tmp_path, harm):
    edits = STEPS | {"model_dir": "run"}
    save(retrieval_support.wals_config(tmp_path, retrieval_support.clubs(), edits), "a.config")
    run("train", "a.config", "--threads=1")
    whole = weights()
    HARMS[harm](file := LAST / "catalogue.safetensors")
    status, exported, log = run("export", "run", "--export_dir=out", "--threads=1")
    assert (status, exported["step"]) == (0, 2) and f"{file}: is missing or damaged" in log
    assert run("train", "a.config", "--threads=1", "--continue_train")[0] == 0
    assert weights() == whole

    write_catalogue(LAST, read_catalogue(LAST))
    assert len({file.stat().st_mode for file in LAST.iterdir()}) == 1


def test_a_damaged_checkpoint_that_was_asked_for_or_is_the_only_one_is_an_error(run, copied):
    (LAST / "dense.safetensors").unlink()
    status, result, _ = run("eval", LAST)
    assert status == 2 and result["error"].startswith(f"{LAST}/dense.safetensors: is missing")
    (EARLIER / "pipeline.pbtxt").unlink()
    assert run("eval", "run")[0] == run("train", "shop.config", "--continue_train")[0] == 2


def test_a_checkpoint_that_a_run_deletes_under_a_reader_is_not_called_damaged(copied, monkeypatch):
    def prune(path):
        if path == LAST:
            shutil.rmtree(EARLIER)
            LAST.rename(LAST.with_name("step-000000006"))

    monkeypatch.setattr(model_dir, "fetch", prune)
    found = find_checkpoint("run")
    assert found.path.name == "step-000000006"
    shutil.rmtree(found.path)
    with pytest.raises(RetryableError, match="deleted while it was read"):
        load_model(found)
