"""Towers, task spaces, learned weights and distillation against EasyRec's own results."""

import json

import numpy as np
import pytest
import torch
from support import DATA

from shardrec.config.verdicts import UNSUPPORTED
from shardrec.layers.naming import variables

CASES = [json.loads(line) for line in (DATA / "objectives/cases.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: "+".join(case["losses"]))
def test_losses_gradients_outputs_and_weight_names_equal_easyrec(case, build, targets):
    soft_width = np.size(case["labels"]["soft"][0])
    head = build(case["model"], data=f"label_dim: [1, 1, {soft_width}]")
    assert UNSUPPORTED not in {finding.kind for finding in head.findings.values()}
    learned = variables(head)
    assert set(learned) == set(case["variables"])
    for name, value in case["variables"].items():
        learned[name].data = torch.tensor(value)
    logits = {name: torch.tensor(rows, requires_grad=True) for name, rows in case["logits"].items()}
    raw = logits.get("", logits)
    batch = targets(
        **case["labels"],
        weights=case["weights"],
        group=case["group"],
        flags={("scene", "home"): [bool(flag) for flag in case["home"]]},
    )
    # The head gets no more than it asks for.
    batch.labels = {name: batch.labels[name] for name in head.needs.labels}
    batch.keys = {name: batch.keys[name] for name in head.needs.keys}
    batch.flags = {name: batch.flags[name] for name in head.needs.flags}

    losses = head.losses(raw, batch)
    sum(losses.values()).backward()
    values = {name: loss.item() for name, loss in losses.items()}
    assert values == pytest.approx(case["losses"], rel=1e-5, abs=1e-6)
    for name, grad in case["grads"].items():
        np.testing.assert_allclose(logits[name].grad, grad, rtol=1e-4, atol=1e-6)
    outputs = head.outputs(raw)
    assert set(outputs) == set(case["outputs"])
    for name, expected in case["outputs"].items():
        assert outputs[name].shape == np.shape(expected)
        np.testing.assert_allclose(outputs[name].detach(), expected, rtol=1e-5, atol=1e-6)
