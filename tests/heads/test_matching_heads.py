"""The matching losses and metrics, against values worked by hand."""

import math

import pytest
import torch

from shardrec.heads import Targets
from shardrec.heads.cosine import Mining
from shardrec.heads.losses import contrastive
from shardrec.heads.matching import ListWise, Match, MimicHead, Scale
from shardrec.heads.metrics.retrieval import SampleMeans, neighbour_metrics, rivals_ahead
from shardrec.layers.towers import Encoded

E = math.e
# Row 0 and row 1 are of one class, and row 2 of another.
ALIKE = torch.tensor([[True, True, False], [True, True, False], [False, False, True]])
COSINES = torch.tensor([[1, 0.5, 0.75], [0.5, 1, -0.25], [0.75, -0.25, 1]])


def match(users, items, user_inner=None, item_inner=None):
    users, items = torch.tensor(users).float().requires_grad_(), torch.tensor(items).float()
    return Match(users, Encoded(users, user_inner), Encoded(items, item_inner))


def list_wise(item_key=None, in_batch=True, ks=()):
    return ListWise(Scale(1.0, learned=False), ks, item_key, in_batch)


def test_another_row_of_the_same_item_is_no_negative():
    raw = match([[1], [1], [1]], [[2], [2], [0], [1]])
    targets = Targets({}, keys={"item": torch.tensor([7, 7, 8])})
    loss = list_wise("item").losses(raw, targets)["cross_entropy_loss"]
    twins, third = E**2 + 1 + E, 2 * E**2 + 1 + E
    assert loss.item() == pytest.approx((2 * (math.log(twins) - 2) + math.log(third)) / 3)
    loss.backward()
    assert raw.users.grad[0].item() == pytest.approx(((2 * E**2 + E) / twins - 2) / 3, rel=1e-5)


def test_in_batch_negatives_can_be_left_out():
    raw = match([[1], [-1]], [[2], [3], [0]])
    losses = list_wise(in_batch=False).losses(raw, Targets({}, torch.tensor([1.0, 3.0])))
    rows = math.log(1 + E**-2), math.log(1 + E**3)
    assert losses["cross_entropy_loss"].item() == pytest.approx((rows[0] + 3 * rows[1]) / 4)
    assert losses["reg_pos_loss"].item() == pytest.approx(3 * 3 / 4)


def test_a_batch_whose_weights_are_all_zero_has_no_loss():
    losses = list_wise().losses(match([[1], [-1]], [[2], [3]]), Targets({}, torch.zeros(2)))
    assert [loss.item() for loss in losses.values()] == [0, 0]


def test_the_earlier_item_wins_a_tie():
    in_batch, sampled = rivals_ahead(torch.tensor([[1.0, 1, 1, 2], [1, 1, 1, 0]]))
    assert (in_batch.tolist(), sampled.tolist()) == ([0, 1], [1, 0])


def test_recall_counts_in_batch_and_sampled_rivals():
    metrics = list_wise(ks=[1, 2, 50]).metrics()
    metrics.update(match([[1], [1]], [[1], [3], [2]]), Targets({}))
    assert metrics.result() == {
        **{"recall@1": 0.5, "recall@2": 0.5, "recall@50": 1},
        **{"recall_in_batch@1": 0.5, "recall_in_batch@2": 1, "recall_in_batch@50": 1},
        **{"recall_neg_sam@1": 0.5, "recall_neg_sam@2": 1, "recall_neg_sam@50": 1},
    }


def test_sample_weights_weigh_the_rows_of_the_mimic_losses():
    raw = match([[1, 0], [0, 1]], [[1, 1], [2, 0]], torch.zeros(2, 2), torch.ones(2, 2))
    losses = MimicHead(list_wise(), None, 0.5, 2).losses(raw, Targets({}, torch.tensor([1.0, 3])))
    assert losses["amm_loss_u"].item() == pytest.approx(0.5 * (1 + 3 * 2) / 4)
    assert losses["amm_loss_i"].item() == pytest.approx(2 * 0.5)


def test_multi_similarity_pairs_the_rows_of_one_class():
    weights = torch.tensor([1.0, 0, 2])
    loss = contrastive.multi_similarity(COSINES, ALIKE, weights, alpha=2, beta=4, base=0.5)
    first = math.log(2) / 2 + math.log(1 + E) / 4
    third = math.log(1 + E + E**-2) / 4
    assert loss.item() == pytest.approx((first + 2 * third) / 2)


def test_circle_loss_skips_a_row_with_no_partner():
    loss = contrastive.circle(COSINES, ALIKE, torch.tensor([2.0, 1, 1]), margin=0.25, gamma=2)
    pull = 0.75 * 2 * 0.25
    rows = math.log(1 + math.exp(pull + 1 * 2 * 0.5)), math.log(1 + math.exp(pull))
    assert loss.item() == pytest.approx((2 * rows[0] + rows[1]) / 3)


@pytest.mark.parametrize(
    ("labels", "expected"), [([1, 0, 1], math.log(1 + 5 / E)), ([0, 0, 0], 0), ([1], 0)]
)
def test_mining_never_draws_a_rows_own_item(labels, expected):
    rows = torch.eye(len(labels)).tolist()
    mining = Mining("softmax_loss", 1.0, "label", count=5, margin=0, gamma=1, boost=1)
    loss = mining(match(rows, rows), Targets({"label": torch.tensor(labels)}), training=True)
    assert loss.item() == pytest.approx(expected)
    assert loss.requires_grad


@pytest.mark.parametrize("count", [1, 30])
def test_mining_raises_the_negatives_that_win(count):
    raw, targets = match([[1]] * 20, [[0.5]] * 20), Targets({"label": torch.ones(20)})
    loss = Mining("softmax_loss", 2.0, "label", count, margin=0.25, gamma=2, boost=1.5)
    gap = (0.5 * 1.5 + 0.5) - 0.25
    assert loss(raw, targets, True).item() == pytest.approx(
        2 * math.log(1 + count * E ** (2 * gap))
    )


def neighbours(alike):
    metrics = SampleMeans(lambda raw, _: neighbour_metrics(raw, alike, [1, 9], [2]))
    metrics.update(COSINES, None)
    return metrics.result()


def test_exact_neighbour_metrics_judge_only_rows_with_a_partner():
    found = neighbours(ALIKE)
    assert (found["recall@1_exact"], found["recall@9_exact"]) == (0.5, 1)
    assert found["MAP@2_exact"] == (0.5 + 1) / 2
    assert found["recall@1"] == pytest.approx(2 / 3)  # Row 2 is credited with finding row 0.


def test_an_undefined_neighbour_metric_is_left_out_with_a_warning(caplog):
    assert sorted(neighbours(torch.eye(3, dtype=torch.bool))) == ["MAP@2", "recall@1", "recall@9"]
    assert "recall@1_exact" in caplog.text
