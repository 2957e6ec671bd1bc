import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import golden

from shardrec.heads import Needs
from shardrec.heads.losses.pairwise import ordered_pairs

MODELS = sorted({case["model"] for case in golden("losses")})


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 2)), min_size=1), st.booleans())
def test_pairs_are_those_of_a_double_loop(rows, grouped):
    labels, sessions = torch.tensor(rows).T
    better, worse = ordered_pairs(labels.float(), sessions if grouped else None)
    assert sorted(zip(better.tolist(), worse.tolist(), strict=True)) == [
        (i, j)
        for i, first in enumerate(rows)
        for j, second in enumerate(rows)
        if first[0] > second[0] and (not grouped or first[1] == second[1])
    ]


@pytest.mark.parametrize("model", MODELS, ids=range(len(MODELS)))
def test_awkward_batches_give_finite_losses_and_gradients(model, build, targets):
    head = build(model)
    for logit, batch in [
        (0.0, targets([1], group=[1])),
        (0.0, targets([0, 0], group=[1, 1])),
        (1.0, targets([0, 1], [0, 0], group=[1, 1])),
        (200.0, targets([0, 1], group=[1, 1])),
        (-200.0, targets([0, 1], group=[1, 2])),
    ]:
        logits = torch.full((len(batch.labels["label"]), head.width), logit, requires_grad=True)
        (loss,) = head.losses(logits, batch).values()
        loss.backward()
        assert loss.isfinite()
        assert logits.grad.isfinite().all()


def test_half_precision_logits_are_judged_in_full_precision(build, targets):
    head, logits, batch = build(), torch.tensor([[0.5], [-3.0]]), targets([1, 0], [1, 2])
    assert head.losses(logits.bfloat16(), batch) == head.losses(logits, batch)
    assert head.outputs(logits.bfloat16())["probs"].dtype == torch.float32


def test_merged_needs_keep_the_stricter_rule():
    first = Needs({"a": None, "b": 5, "c": None}, {"user"})
    second = Needs({"a": 2, "b": 3, "d": None}, flags={("scene", "home")})
    merged = Needs({"a": 2, "b": 3, "c": None, "d": None}, {"user"}, {("scene", "home")})
    assert first | second == second | first == merged
