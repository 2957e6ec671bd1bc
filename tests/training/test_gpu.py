"""Whole runs on a GPU, against the same runs on the CPU."""

import numpy as np
import pytest
import torch

import shardrec
from shardrec.errors import InputError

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
