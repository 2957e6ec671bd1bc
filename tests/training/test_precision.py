"""bf16 is used where it pays, and a run keeps to what it chose."""

from types import SimpleNamespace

import pytest
import torch
from support import DATA

import shardrec
from shardrec.cluster.ranks import ALONE
from shardrec.config.ledger import Ledger
from shardrec.training.precision import Precision

SHORT = {"num_steps": 12}


@pytest.fixture
def processor(monkeypatch):
    """Pretend to have instructions, and that a real rehearsal in bf16 takes so many seconds."""
    seconds = Precision._seconds

    def pretend(instructions, bf16_seconds=None):
        def timed(self, rehearse, is_bf16):
            assert seconds(self, rehearse, is_bf16) > 0
            return bf16_seconds if is_bf16 else 1.0

        monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {instructions: True})
        monkeypatch.setattr(Precision, "_seconds", timed)

    return pretend


@pytest.mark.parametrize(
    ("instructions", "seconds", "twin", "warning"),
    [
        ("avx512_f", None, "fp32", "the processor has no bf16 instructions"),
        ("amx_bf16", 1.5, "fp32", "a step takes 1.50 times as long in bf16"),
        ("avx512_bf16", 0.5, "bf16_forced", None),
        ("bf16", 0.5, "bf16_forced", None),
    ],
)
def test_the_choice_leaves_no_trace_and_outlasts_a_resume(
    project, processor, caplog, instructions, seconds, twin, warning
):
    processor(instructions, seconds)
    project.crash(11, "run", SHORT, precision="bf16")
    processor("amx_bf16", 0.5 if twin == "fp32" else 2)
    project.train("run", SHORT, precision="bf16", continue_train=True)
    project.train("twin", SHORT, precision=twin)
    assert project.stored("run") == project.stored("twin")
    said = [message for message in caplog.messages if "Training in fp32" in message]
    insist = "To insist, give --precision bf16_forced."
    assert said == ([f"Training in fp32: {warning}. {insist}"] if warning else [])


def test_a_gpu_that_has_bf16_is_not_timed(project, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda including_emulation: True)
    root = Ledger(project.config("run", {"precision": "bf16"})).root
    asked = Precision(root.train_config, SimpleNamespace(device=torch.device("cuda"), ranks=ALONE))
    asked.choose(lambda: pytest.fail("It was timed."))
    assert asked.chosen == "bf16"


@pytest.mark.parametrize("asked", ["fp32", "bf16_forced"])
def test_a_dry_run_suits_a_formula_that_makes_ids_of_numbers(asked):
    path = DATA / "models" / "backbone_transformer" / "pipeline.config"
    config = shardrec.load_config(path, {"train_config.precision": asked})
    assert shardrec.check(config, dry_run=True, threads=1).faults == []
