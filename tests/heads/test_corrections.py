"""Where EasyRec has a plain fault, the results are worked by hand."""

from math import e, log, pi

import pytest
import torch

LN2, LN3 = log(2), log(3)  # The logit LN3 is the probability 3/4.
SCENE = 'task_space_indicator_name: "scene" task_space_indicator_value: "home"'


def values(losses):
    return {name: loss.item() for name, loss in losses.items()}


def column(*logits):
    return torch.tensor(logits).unsqueeze(1)


def towers(first, second="", model=""):
    return (
        f'{model} simple_multi_task {{ task_towers {{ tower_name: "a" {first} }}'
        f' task_towers {{ tower_name: "b" {second} }} }}'
    )


def test_binary_cross_entropy_takes_sample_weights(build, targets):
    head = build("loss_type: BINARY_CROSS_ENTROPY_LOSS")
    losses = head.losses(column(0.0, LN3, 5.0), targets([0.3, 0, 1], [2, 1, 0]))
    assert values(losses) == pytest.approx({"cross_entropy_loss": (2 * LN2 + log(4)) / 2})


def test_the_listwise_loss_takes_sample_weights(build, targets):
    head = build(
        'losses { loss_type: LISTWISE_RANK_LOSS listwise_rank_loss { session_name: "group" } }'
    )
    batch = targets([1, 0, 0, 1, 1], [3, 1, 1, 1, 0], group=[7, 7, 8, 8, 9])
    losses = head.losses(column(LN3, 0, 0, 0, 4), batch)
    assert values(losses) == pytest.approx({"listwise_rank_loss": (3 * log(4 / 3) + LN2) / 2})


def test_the_listwise_distillation_loss_takes_sample_weights(build, targets):
    head = build(
        "losses { loss_type: LISTWISE_DISTILL_LOSS"
        ' listwise_distill_loss { session_name: "group" label_clip_max_value: 3 } }'
    )
    # Positions 1 and 2 gain log 4 and log 2, so their shares are 2/3 and 1/3.
    losses = head.losses(column(LN3, 0), targets([1, 2], [3, 6], group=[7, 7]))
    assert values(losses) == pytest.approx({"listwise_distill_loss": 2 * log(4 / 3) + 2 * log(4)})


LOGNORMAL = """num_class: 3 losses { loss_type: ZILN_LOSS
    ziln_loss { max_sigma: 1 mu_regularization: 0.5 sigma_regularization: 0 %s } }"""


def test_the_lognormal_loss_takes_sample_weights(build, targets):
    logits = torch.tensor([[0.0, 1, 9], [0, 0, 9], [3, 3, 3]])
    losses = build(LOGNORMAL % "").losses(logits, targets([e, 0, 5], [2, 4, 0]))
    every_row = (2 * (LN2 + 0.5) + 4 * LN2) / 2
    assert values(losses) == pytest.approx({"ziln_loss": every_row + 2 * (1 + log(2 * pi) / 2)})


@pytest.mark.parametrize(
    ("setting", "y"),
    [("", e**1.5 / 2), ("return_log_pred_value: true", 1.5 - LN2), ("max_log_clip_value: 0", 1)],
)
def test_a_lognormal_tower_predicts_by_its_own_settings(setting, y, build):
    head = build(towers(LOGNORMAL % setting))
    outputs = head.outputs({"a": torch.tensor([[0.0, 1, 9]]), "b": column(0.0)})
    assert outputs["y_a"].tolist() == [[pytest.approx(y)]]
    assert outputs["probs_a"].tolist() == [[0.5]]


def test_the_exponential_hinge_depends_on_the_logits(build, targets):
    head = build(
        "losses { loss_type: PAIRWISE_HINGE_LOSS pairwise_hinge_loss { use_exponent: true } }"
    )
    logits = column(-LN3, 0).requires_grad_()
    (loss,) = head.losses(logits, targets([LN3, 0])).values()
    loss.backward()
    assert loss.item() == pytest.approx(e**0.5 - 1)  # The gaps are 1/4 and -1/4.
    assert logits.grad.flatten().tolist() == pytest.approx([-(e**0.5) * 3 / 16, e**0.5 / 4])


def test_each_loss_of_a_tower_has_its_own_weight(build, targets):
    head = build(
        towers(
            "weight: 2 losses { loss_type: CLASSIFICATION weight: 3 }"
            " losses { loss_type: L2_LOSS weight: 5 }"
        )
    )
    losses = head.losses({"a": column(0.0), "b": column(0.0)}, targets([1], second=[0]))
    assert values(losses) == pytest.approx(
        {"cross_entropy_loss_a": 6 * LN2, "l2_loss_a": 10, "cross_entropy_loss_b": LN2}
    )
    assert (
        "own weight" in head.findings["model_config.simple_multi_task.task_towers[0].losses"].text
    )


def test_two_losses_of_one_name_both_count(build, targets):
    head = build("losses { loss_type: L2_LOSS } losses { loss_type: SIGMOID_L2_LOSS }")
    assert values(head.losses(column(0.0), targets([2]))) == {"l2_loss": 4, "l2_loss_1": 2.25}
    assert "Both count" in head.findings["model_config.losses[1]"].text


def test_the_order_penalties_of_all_towers_count(build, targets):
    after = 'relation_tower_names: "a" losses { loss_type: ORDER_CALIBRATE_LOSS weight: %d }'
    head = build(
        f'dbmtl {{ task_towers {{ tower_name: "a" }} task_towers {{ tower_name: "b" {after % 1} }}'
        f' task_towers {{ tower_name: "c" {after % 10} }} }}'
    )
    raw = {"a": column(-LN3), "b": column(0.0), "c": column(LN3)}
    losses = head.losses(raw, targets([1], second=[1], soft=[1]))
    assert losses["order_calibrate_loss"].item() == pytest.approx(0.25 + 10 * 0.5)


def test_esmm_takes_sample_and_task_space_weights(build, targets):
    head = build(
        'esmm { cvr_tower { tower_name: "cvr" }'
        f' ctr_tower {{ tower_name: "ctr" {SCENE} out_task_space_weight: 0 }} }}'
    )
    batch = targets([1, 0], [2, 3], second=[1, 1], flags={("scene", "home"): [True, False]})
    assert values(head.losses({"ctr": column(0.0, 0), "cvr": column(0.0, 0)}, batch)) == (
        pytest.approx(
            {
                "weighted_cross_entropy_loss_ctr": 2 * LN2,
                "weighted_cross_entropy_loss_cvr": 2 * log(4) + 3 * log(4 / 3),
            }
        )
    )


def kd(settings):
    return f'kd {{ loss_name: "kd" pred_name: "logits" soft_label_name: "soft" {settings} }}'


def test_a_teacher_s_probability_keeps_its_value(build, targets):
    head = build(kd("loss_type: CROSS_ENTROPY_LOSS label_is_logits: false"))
    loss = head.losses(column(LN3), targets([1], soft=[0.75]))["kd"]
    assert loss.item() == pytest.approx(0.75 * log(4 / 3) + 0.25 * log(4), rel=1e-5)


def test_distillation_takes_sample_and_task_space_weights(build, targets):
    head = build(kd(f"loss_type: KL_DIVERGENCE_LOSS {SCENE} out_task_space_weight: 0"))
    batch = targets([1, 1], [3, 1], soft=[0, 9], flags={("scene", "home"): [True, False]})
    loss = head.losses(column(LN3, 0), batch)["kd"]
    assert loss.item() == pytest.approx(3 * (0.5 * log(2 / 3) + 0.5 * LN2))


@pytest.mark.parametrize("multi_task", [False, True])
def test_random_weights_add_up_to_one_and_are_even_in_evaluation(multi_task, build, targets):
    both = 'losses { loss_type: L2_LOSS weight: 9 } losses { loss_type: L2_LOSS loss_name: "z" }'
    strategy = "loss_weight_strategy: Random"
    head = build(
        towers(both, "loss_type: L2_LOSS", strategy) if multi_task else strategy + " " + both
    )
    raw = {"a": column(0.0), "b": column(0.0)} if multi_task else column(0.0)

    def shares():
        return list(values(head.losses(raw, targets([1], second=[1]))).values())

    torch.manual_seed(0)
    first, second = shares(), shares()
    assert first != second
    assert sum(first) == pytest.approx(1)
    assert len(set(first)) == len(first)
    head.eval()
    assert shares() == pytest.approx([1 / len(first)] * len(first))


@pytest.mark.parametrize("strategy", ["random_uniform", "random_normal", "random_bernoulli"])
def test_a_random_joint_loss_averages_to_the_even_mix(strategy, build, targets):
    head = build(
        "num_class: 2 losses { loss_type: JRC_LOSS"
        f' jrc_loss {{ session_name: "group" loss_weight_strategy: "{strategy}" }} }}'
    )
    # Alone in its session, the row has only its cross-entropy.
    logits, batch = torch.zeros(1, 2), targets([1], group=[1])
    torch.manual_seed(0)
    shares = torch.stack([head.losses(logits, batch)["jrc_loss"] for _ in range(300)]) / LN2
    assert shares.mean().item() == pytest.approx(0.5, abs=0.05)
    assert shares.std() > 0.2
    assert head.eval().losses(logits, batch)["jrc_loss"].item() == pytest.approx(LN2 / 2)
