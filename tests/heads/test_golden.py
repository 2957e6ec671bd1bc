"""Losses and metrics against results recorded from EasyRec."""

import numpy as np
import pytest
import torch
from support import golden

from shardrec.config.verdicts import APPROXIMATED
from shardrec.errors import ConfigError

LOSSES = golden("losses")
METRICS = golden("metrics")


@pytest.mark.parametrize(
    "case", [case for case in LOSSES if "note" not in case], ids=lambda case: case["loss_type"]
)
def test_loss_and_gradient_equal_easyrec(case, build, targets):
    head = build(case["model"])
    logits = torch.tensor(case["logits"], requires_grad=True)
    losses = head.losses(logits, targets(case["labels"], case["weights"], case["groups"]))
    assert list(losses) == [case["name"]]
    losses[case["name"]].backward()
    np.testing.assert_allclose(losses[case["name"]].item(), case["loss"], rtol=1e-5)
    np.testing.assert_allclose(logits.grad, case["grad"], rtol=1e-5, atol=1e-6)
    assert head.findings == {}


@pytest.mark.parametrize(
    "case", [case for case in LOSSES if "note" in case], ids=lambda case: case["loss_type"]
)
def test_a_corrected_fault_is_remarked_on(case, build):
    head = build(case["model"], data='sample_weight: "weight"')
    assert [finding.kind for finding in head.findings.values()] == [APPROXIMATED]


@pytest.mark.parametrize(
    "case", [case for case in METRICS if case.get("name")], ids=lambda case: case["name"]
)
def test_metric_equals_easyrec(case, build, targets):
    head = build(case["model"], [case["metric"]])
    metrics = head.metrics()
    for batch in case["batches"]:
        metrics.update(
            torch.tensor(batch["logits"]), targets(batch["labels"], group=batch["groups"])
        )
    assert metrics.result()[case["name"]] == pytest.approx(case["value"], rel=1e-5, abs=1e-6)
    assert head.findings == {}


@pytest.mark.parametrize("case", [case for case in METRICS if "error" in case])
def test_a_metric_that_cannot_apply_is_refused(case, build):
    with pytest.raises(ConfigError, match=r"metrics_set\[0\]\n.*does not suit this task"):
        build(case["model"], [case["metric"]])
