import pytest
from support import SHARED, needs_shared

from shardrec.config import expand, load_config
from shardrec.config.ledger import Ledger
from shardrec.config.verdicts import NO_EFFECT, UNSUPPORTED
from shardrec.errors import ConfigError
from shardrec.heads import Needs
from shardrec.models.objectives import esmm_head, multi_task_head, ranking_head


def loss(kind, params=""):
    return f"losses {{ loss_type: {kind} {params} }}"


def towers(*settings):
    return "dbmtl { " + " ".join(f"task_towers {{ {tower} }}" for tower in settings) + " }"


@pytest.mark.parametrize(
    ("model", "needs"),
    [
        ("", Needs({"label": 2})),
        ('num_class: 4 label_name: "second"', Needs({"second": 4})),
        ("loss_type: L2_LOSS", Needs({"label": None})),
        ("loss_type: BINARY_CROSS_ENTROPY_LOSS", Needs({"label": None})),
        (
            loss("PAIR_WISE_LOSS", 'pairwise_loss { session_name: "group" }'),
            Needs({"label": None}, {"group"}),
        ),
        (
            towers('tower_name: "type"', 'tower_name: "a.b" loss_type: L2_LOSS'),
            Needs({"label": 2, "second": None}),
        ),
    ],
)
def test_a_head_says_what_it_needs(model, needs, build):
    assert build(model).needs == needs


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ('label_name: "lable"', "label_name\n.*Did you mean label"),
        ("num_class: 0", "num_class\n.*from 1 to 16,777,216"),
        ("loss_type: CIRCLE_LOSS", "loss_type\n.*not a loss for a ranking task"),
        ("loss_type: L2_LOSS num_class: 2", "L2_LOSS needs num_class: 1, not 2"),
        ("loss_type: ZILN_LOSS", "needs num_class: 3"),
        ("loss_type: JRC_LOSS num_class: 2", 'jrc_loss { session_name: "COLUMN" }'),
        (loss("CLASSIFICATION", "weight: inf"), r"losses\[0\].weight\n.*finite"),
        (loss("BINARY_FOCAL_LOSS", "binary_focal_loss { ohem_ratio: 0 }"), "above 0 and at most 1"),
        (loss("BINARY_FOCAL_LOSS", "pairwise_loss {}"), "parameters in binary_focal_loss"),
        (loss("PAIR_WISE_LOSS", 'pairwise_loss { session_name: "grup" }'), "Did you mean group"),
        (loss("PAIR_WISE_LOSS", "pairwise_loss { temperature: 0 }"), "temperature\n"),
        (loss("JRC_LOSS", 'jrc_loss { loss_weight_strategy: "Fixd" }'), "Did you mean fixed"),
        (
            loss("LISTWISE_RANK_LOSS", 'listwise_rank_loss { transform_fn: "os.getcwd" }'),
            "transform_fn\n",
        ),
        ('kd { pred_name: "prob" }', "Did you mean probs"),
        ('num_class: 3 kd { pred_name: "logits" soft_label_name: "soft" }', "label_dim is 1"),
        (towers(), "at least one"),
        (towers(""), "tower_name must be set"),
        (towers('tower_name: "a"', 'tower_name: "a"'), "Another tower"),
        (towers(*(f'tower_name: "{name}"' for name in "abcd")), r'\[3\] \("d"\)\n.*label field 4'),
        (
            towers(f'tower_name: "a" relation_tower_names: "z" {loss("ORDER_CALIBRATE_LOSS")}'),
            'No tower is named "z"',
        ),
        (
            'esmm { cvr_tower { tower_name: "a" } ctr_tower { tower_name: "b" num_class: 2 } }',
            "ctr_tower.num_class",
        ),
    ],
)
def test_a_senseless_objective_names_its_field(model, message, build):
    with pytest.raises(ConfigError, match=message):
        build(model)


@pytest.mark.parametrize(
    ("model", "metric", "message"),
    [
        ("num_class: 3", "auc {}", "use accuracy or recall_at_topk"),
        ("loss_type: L2_LOSS", "auc {}", "use mean_absolute_error"),
        ("", "auc { num_thresholds: 1 }", "from 2 to"),
        ("", "gauc {}", "uid_field must be set"),
        ("", 'gauc { uid_field: "group" reduction: "maen" }', "Did you mean mean"),
    ],
)
def test_a_senseless_metric_names_its_field(model, metric, message, build):
    with pytest.raises(ConfigError, match=message):
        build(model, [metric])


@pytest.mark.parametrize(
    ("model", "metrics", "path"),
    [
        (
            loss("L2_LOSS", "learn_loss_weight: true"),
            [],
            "model_config.losses[0].learn_loss_weight",
        ),
        ("loss_type: L2_LOSS " + loss("CLASSIFICATION"), [], "model_config.loss_type"),
        ("", ["precision_at_topk { topk: 3 }"], "eval_config.metrics_set[0]"),
        ("", ["auc { num_thresholds: 9 }", "auc {}"], "eval_config.metrics_set[0]"),
        (
            "loss_weight_strategy: Uncertainty "
            + towers('tower_name: "a" weight: 2 ' + loss("L2_LOSS", "learn_loss_weight: true")),
            [],
            "model_config.dbmtl.task_towers[0].weight",
        ),
        (towers('tower_name: "a"'), ["auc {}"], "eval_config.metrics_set"),
    ],
)
def test_a_setting_with_no_effect_is_reported(model, metrics, path, build):
    findings = build(model, metrics).findings
    assert {path: finding.kind for path, finding in findings.items()} == {path: NO_EFFECT}


@needs_shared
def test_every_objective_field_of_easyrec_s_samples_is_read():
    matching = ("dssm", "mind", "dropoutnet", "metric_learning", "pdn", "dat", "multi_tower_recall")
    words = ("loss", "metrics_set", ".kd", "task_space", "num_class", "label_name")
    built = 0
    for path in sorted((SHARED / "easyrec" / "configs").rglob("*.config")):
        config = load_config(path, expand=False)
        if config.fg_json_path:  # The file that it names is not here.
            continue
        expand(config)
        ledger = Ledger(config)
        root, model = ledger.root, ledger.root.model_config
        kind = model.which("model") or "model_params"
        if kind.startswith(matching) or model.model_class == "MatchModel":
            continue
        if kind == "esmm":
            esmm_head(root, model.esmm.ctr_tower, model.esmm.cvr_tower)
        elif task_towers := getattr(getattr(model, kind), "task_towers", None):
            multi_task_head(root, task_towers)
        else:
            ranking_head(root)
        unread = [finding.path for finding in ledger.findings() if finding.kind == UNSUPPORTED]
        assert [field for field in unread if any(word in field for word in words)] == [], path
        built += 1
    assert built > 150
