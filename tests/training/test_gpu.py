"""Whole runs on a GPU, against the same runs on the CPU."""

from itertools import islice

import numpy as np
import pytest
import torch

import shardrec
from shardrec.config.ledger import Ledger
from shardrec.embedding.hardware import HOST, with_triton
from shardrec.errors import DataError, InputError
from shardrec.runtime import use_device
from shardrec.training.ahead import ahead
from shardrec.training.feed import Feed
from shardrec.training.learner import Learner

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
# The devices draw different masks.
NO_DROPOUT = {"model_config.multi_tower.towers[0].dnn.dropout_ratio[0]": 0.0}
ON_HOST = {"place_embedding_on_cpu": True}
ROWS = [{"user": f"u{n}", "item": n, "price": n / 20} for n in range(20)]


@needs_gpu
@pytest.mark.parametrize("edits", [{}, ON_HOST, {"gradient_clipping_by_norm": 0.1}], ids=str)
def test_a_gpu_trains_to_the_cpus_weights(project, edits):
    edits = NO_DROPOUT | edits | {"num_steps": 8}
    cpu, gpu = (project.train(device, edits, device=device) for device in ("cpu", "cuda"))
    assert gpu.metrics == pytest.approx(cpu.metrics, abs=1e-3)
    expected = project.weights("cpu")
    for name, values in project.weights("cuda").items():
        np.testing.assert_allclose(values, expected[name], atol=1e-4, err_msg=name)


@needs_gpu
@pytest.mark.parametrize("edits", [{}, ON_HOST, {"precision": "bf16"}], ids=str)
def test_a_run_on_a_gpu_learns_and_resumes_bit_for_bit(project, edits):
    assert project.train("whole", edits).metrics["auc"] > 0.75
    project.crash(15, "broken", edits)
    project.train("broken", edits, continue_train=True)
    assert project.stored("broken") == project.stored("whole")


@needs_gpu
def test_rows_stay_on_the_host_when_asked(project, monkeypatch):
    def peak(model_dir):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        project.train(model_dir, {"feature_config.features[0].hash_bucket_size": 10**7})
        return torch.cuda.max_memory_allocated() - before

    peak("warm")  # Libraries take their workspaces once.
    assert peak("device") > 50e6
    monkeypatch.setenv("place_embedding_on_cpu", "True")
    assert peak("host") < 5e6


@needs_gpu
def test_a_run_changes_device_and_scores_alike_on_both(project):
    project.train("run", {"num_steps": 10}, device="cuda")
    project.train("run", {"num_steps": 20}, device="cpu", continue_train=True)
    trained = project.train("run", device="cuda", continue_train=True).metrics
    shardrec.export("run", "bundle")
    for model in ("run", "bundle"):
        for device in ("cpu", "cuda"):
            found = shardrec.evaluate(model, device=device)
            assert found["loss"] == pytest.approx(trained["loss"], rel=1e-5)
        scores = (shardrec.load(model, device=own).predict(ROWS) for own in ("cpu", "cuda"))
        np.testing.assert_allclose(*(own["probs"] for own in scores), atol=1e-5)


@pytest.mark.parametrize(
    ("device", "cause"),
    [("tpu", 'no device "tpu"'), ("cuda:99", "cuda:99: PyTorch .*--device cpu")],
)
def test_a_device_that_is_not_there_is_refused(project, device, cause):
    with pytest.raises(InputError, match=cause):
        project.train("run", device=device)


@pytest.mark.parametrize("rows_on_host", [False, True])
@pytest.mark.parametrize("growth", ["", "filter_freq: 2 steps_to_live: 2"])
def test_steps_through_triton_have_the_cpus_losses(project, growth, rows_on_host):
    """With no GPU, this runs in the interpreter."""
    pytest.importorskip("triton")
    edits = NO_DROPOUT | ({"feature_config.features[0].ev_params": growth} if growth else {})
    terms = []
    for hardware in (HOST, with_triton(use_device(None), rows_on_host)):
        learner = Learner(Ledger(project.config("run", edits)).root, hardware=hardware)
        batches = islice(Feed(learner.model, "train.csv", 1), 4)
        terms.append([learner.step(batch, report=True) for batch in batches])
    assert terms[1] == [pytest.approx(own, rel=1e-3) for own in terms[0]]


def test_reading_ahead_keeps_the_order_and_the_error():
    def items():
        yield from "abc"
        raise DataError("line 4")

    made = ahead(items())
    assert list(islice(made, 3)) == list("abc")
    with pytest.raises(DataError, match="line 4"):
        next(made)
