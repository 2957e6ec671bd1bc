"""The training benchmark compares like with like."""

import argparse
import importlib
import json
from xml.etree import ElementTree

import pytest
import torch
from support import ROOT

from shardrec.config import expand, load_config
from shardrec.config.ledger import Ledger
from shardrec.training.feed import Feed, Order
from shardrec.training.learner import Learner

SMALL = {r"batch_size: \d+": "batch_size: 64", r"hash_bucket_size: \d+": "hash_bucket_size: 500"}


@pytest.fixture(scope="module")
def script():
    with pytest.MonkeyPatch.context() as patch:
        for folder in ("", "peers", "workloads"):
            patch.syspath_prepend(ROOT / "benchmarks" / folder)
        yield importlib.import_module


@pytest.fixture(scope="module")
def data(script, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    script("make_shop_like").make(folder / "shop_like", 256, 0)
    script("make_wide_like").make(folder / "wide_like", 1, 0)
    (criteo := folder / "criteo_like").mkdir()
    for split, name in enumerate(["train.tsv", "test.tsv"]):
        script("make_criteo_like").write_split(criteo / name, 256, 0, split, -1.0)
    (criteo / "meta.json").touch()
    return folder


@pytest.mark.parametrize("workload", ["deepfm", "dlrm", "din", "mmoe", "two_tower"])
def test_a_twin_trains_as_shardrec_does(workload, script, data, tmp_path, monkeypatch):
    monkeypatch.chdir(data)
    command, plain = script("train_speed"), script("plain")
    options = argparse.Namespace(data=data, threads=1, device="cpu", steps=4)
    path = command.Bench(options, workload, tmp_path).config(SMALL | command.LAZY)
    start = script("prepare").prepared(path)
    twin = plain.Trainer(plain.TWINS[workload](start, plain.Tables))
    config = expand(load_config(path))
    learner = Learner(root := Ledger(config).root)
    feed = Feed(learner.model, config.train_input_path, 1, Order(root))

    assert len(start["train"]) == 4
    for prepared, batch in zip(start["train"], feed, strict=False):
        terms = learner.step(batch, report=True)
        ours = terms["total_loss"] - terms["regularization_loss"]
        assert twin.step(twin.model.pack(prepared)).item() == pytest.approx(ours, rel=1e-3)


def test_auc_counts_a_tie_as_half(script):
    labels, scores = torch.tensor([0, 0, 1, 1.0]), torch.tensor([1, 3, 3, 4.0])
    assert script("quality").auc(labels, scores) == 3.5 / 4


def test_the_command_reports_a_run_and_why_a_peer_has_none(
    script, data, tmp_path, monkeypatch, capsys
):
    command, file = script("train_speed"), tmp_path / "results.json"
    monkeypatch.setattr(command.Bench, "shardrec", lambda *_: {})  # Only to compile its kernels.
    flags = f"--workloads din --peers plain easyrec --threads 1 --data {data} --results {file}"
    monkeypatch.setattr("sys.argv", ["train_speed.py", *flags.split()])
    command.main()

    results = json.loads(file.read_text())
    rate = f"{results['runs'][0]['samples_per_second']:,.0f}"
    printed = capsys.readouterr().out
    assert f"| DIN | plain PyTorch | {rate} |" in printed
    assert "| DIN | EasyRec | not run: no --easyrec_python was given |" in printed
    assert rate in ElementTree.fromstring(script("train_report").chart(results)).itertext()
