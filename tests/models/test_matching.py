"""What recorded cases cannot show: corrections, sampled items, lone towers and mistakes."""

import json
import math
from dataclasses import replace

import numpy as np
import pyarrow.csv
import pytest
import torch
from models.test_parity import PLAIN_DESCENT, weights_of, with_easyrec_weights
from support import DATA

from shardrec import load_config
from shardrec.config.ledger import Ledger
from shardrec.config.verdicts import APPROXIMATED, UNSUPPORTED
from shardrec.errors import ConfigError
from shardrec.features import Entries
from shardrec.heads.losses.pointwise import sigmoid_cross_entropy
from shardrec.models.matching.towers import TwoTowers
from shardrec.models.model import Model, targets_of
from shardrec.models.readers import StepsReader, Values
from shardrec.serving import predictor as serving
from shardrec.serving.predictor import Predictor
from shardrec.training.evaluation import measure
from shardrec.training.feed import Feed
from shardrec.training.learner import Learner

LIST_WISE = ["dssm_in_batch", "dssm_weighted", "dat", "mind_in_batch", "backbone_match"]
TWO_TOWERS = [*LIST_WISE, "dssm_distilled", "mind", "dropoutnet", "dropoutnet_mining"]
ALL = [*TWO_TOWERS, "pdn", "metric_learning", "backbone_metric_learning", "multi_tower_recall"]
DIRECT = {f"pdn.direct_{side}_dnn": "hidden_units: [5, 3]" for side in ("user", "item")}
SENET = {"model_class": "DSSM_SENet"} | {
    f"dssm_senet.{side}_tower": "dnn { hidden_units: 4 }" for side in ("user", "item")
}
MULTI_SIMILARITY = {
    "loss_type": "MULTI_SIMILARITY_LOSS",
    "metric_learning.multi_similarity_loss": "",
}


@pytest.fixture
def ledger_of(monkeypatch):
    """A recorded case's config. An edit's path is within model_config, unless it names a part."""

    def ledger_of(name, edits=None):
        monkeypatch.chdir(DATA / ("matching" if name == "pdn" else "models") / name)
        edits = {
            path if path.split(".")[0].endswith("_config") else f"model_config.{path}": value
            for path, value in (edits or {}).items()
        }
        return Ledger(load_config("pipeline.config", edits))

    return ledger_of


def first_batch(model):
    return next(iter(Feed(model, "rows.csv", threads=1)))


def rows_of(model):
    fields = model.layout.fields
    return pyarrow.csv.read_csv(
        "rows.csv",
        pyarrow.csv.ReadOptions(column_names=list(fields)),
        convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(fields, "string")),
    )


def outputs_read_by(tower):
    return {m.output for m in tower.readers.modules() if isinstance(m, Values | StepsReader)}


def numbers_in(column):
    cells = column.to_pylist()
    if isinstance(cells[0], str):
        return np.array(",".join(cells).replace("|", ",").replace(";", ",").split(","), float)
    return np.array(cells, float)


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        *((name, {}) for name in ALL),
        ("pdn", DIRECT),
        ("metric_learning", MULTI_SIMILARITY),
        ("dssm_weighted", SENET),
        *(
            (name, {"train_config.precision": "bf16_forced"})
            for name in ("mind_in_batch", "dat", "pdn")
        ),
    ],
)
def test_it_learns_and_reads_every_setting(name, edits, ledger_of):
    ledger = ledger_of(name, edits)
    learner = Learner(ledger.root)
    batch = first_batch(learner.model)
    losses = [learner.step(batch, report=True)["total_loss"] for _ in range(40)]
    assert losses[-1] < 0.98 * losses[0]
    refused = [found.path for found in ledger.findings() if found.kind == UNSUPPORTED]
    assert not [path for path in refused if path.startswith(("model_config", "eval_config"))]


@pytest.mark.parametrize(
    ("name", "edits"), [*((name, {}) for name in ALL), ("dssm_weighted", {"dssm.item_id": "item"})]
)
def test_a_row_scores_the_same_alone(name, edits, ledger_of):
    model = with_easyrec_weights(Model(ledger_of(name, edits).root))
    predictor, rows = Predictor(model, threads=1), rows_of(model)
    together, alone = predictor.predict(rows), predictor.predict(rows, batch_size=1)
    for output in together.column_names:
        found, expected = numbers_in(alone[output]), numbers_in(together[output])
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5, err_msg=output)
    assert predictor.predict(rows[:0]).schema == together.schema


@pytest.mark.parametrize("name", TWO_TOWERS)
@pytest.mark.parametrize("side", ["user", "item"])
def test_a_tower_runs_without_the_other_side(name, side, ledger_of):
    model = with_easyrec_weights(Model(ledger_of(name).root))
    result, towers = model.forward(first_batch(model)), model.network.towers
    for output in outputs_read_by(towers["item" if side == "user" else "user"]):
        result.lookup.outputs[output] = None
    assert torch.equal(towers[side](result.lookup).vectors, getattr(result.raw, side).vectors)


@pytest.mark.parametrize("name", LIST_WISE)
def test_further_item_rows_are_negatives_for_every_user(name, ledger_of):
    model, users = with_easyrec_weights(Model(ledger_of(name).root)), 5
    whole = first_batch(model)
    own = whole.slice(0, users)
    outputs = [model.tables.outputs[i] for i in outputs_read_by(model.network.towers["item"])]
    entries = {column.entries for output in outputs for column in output.columns}
    bags = [
        (whole if i in entries else own).entries.bags(i) for i in range(len(own.entries.layout))
    ]
    numbers = {n.key: whole.numbers[n.key] for output in outputs for n in output.numbers}
    batch = replace(own, entries=Entries.pack(bags), numbers={**own.numbers, **numbers})

    result, objective = model.forward(batch), model.network.head.objective
    square = objective.candidate_logits(model.forward(whole).raw, targets_of(whole))
    logits = objective.candidate_logits(result.raw, targets_of(batch))
    torch.testing.assert_close(logits, square[:users])
    losses = -(logits.softmax(1).diagonal() + 1e-12).log().detach().numpy()
    found = model.losses(result, targets_of(batch))["cross_entropy_loss"].item()
    assert found == pytest.approx(np.average(losses, weights=own.weights), 1e-5)
    (metrics := model.network.head.metrics()).update(result.raw, targets_of(batch))
    wins = logits.diagonal() >= logits[:, users:].amax(1)
    assert metrics.result()["recall_neg_sam@1"] == pytest.approx(wins.float().mean().item())
    assert {len(values) for values in model.outputs(result).values()} == {users}


def test_a_backbone_whose_sides_share_a_block_runs_whole(ledger_of):
    shared = {"backbone.blocks[3].inputs[0].block_name": "user"}
    model = Model(ledger_of("backbone_match", shared).root)
    assert not isinstance(model.network, TwoTowers)
    found = model.outputs(model.forward(first_batch(model)))
    cosines = torch.cosine_similarity(found["user_tower_emb"], found["item_tower_emb"])
    torch.testing.assert_close(found["logits"], cosines / 0.2)


def test_pdn_gives_easyrec_outputs_for_the_real_steps(ledger_of):
    model = with_easyrec_weights(Model(ledger_of("pdn").root))
    expected, rows = json.loads((DATA / "matching/pdn/expected.json").read_text()), rows_of(model)
    found = Predictor(model, threads=1).predict(rows).to_pydict()
    assert sorted(found) == sorted(expected["outputs"])
    for name in ("logits", "probs"):
        np.testing.assert_allclose(found[name], expected["outputs"][name], atol=1e-5)
    for name in ("trigger_out", "sim_out"):
        for mine, padded, seen in zip(
            found[name], expected["outputs"][name], rows["seen"], strict=True
        ):
            theirs = np.array(padded.split(";")[: len(str(seen).split("|"))], float)
            np.testing.assert_allclose(np.array(mine.split(";"), float), theirs, rtol=1e-3)
    auc = measure(model, Feed(model, "rows.csv", threads=1))["auc"]
    assert auc == pytest.approx(expected["eval"]["auc"], abs=1e-5)


def test_pdn_has_easyrec_gradients_under_easyrec_loss(ledger_of):
    learner = Learner(ledger_of("pdn", {"train_config.optimizer_config[0]": PLAIN_DESCENT}).root)
    model, before = learner.model, weights_of(with_easyrec_weights(learner.model))
    model.network.head.task.terms[0].loss = lambda rates, *targets: sigmoid_cross_entropy(
        (1 - (-rates).exp()).log(), *targets
    )
    terms, after = learner.step(first_batch(model), report=True), weights_of(model)
    expected = json.loads((DATA / "matching/pdn/expected.json").read_text())["train_first_batch"]
    assert terms["total_loss"] == pytest.approx(expected["losses"]["total_loss"], rel=1e-4)
    norms = {key: np.linalg.norm(after[key] - before[key]) for key in expected["gradient_norms"]}
    assert norms == pytest.approx(expected["gradient_norms"], rel=1e-4, abs=1e-5)


def test_pdn_loss_is_the_cross_entropy_of_its_probability(ledger_of):
    model = with_easyrec_weights(Model(ledger_of("pdn").root))
    result = model.forward(batch := first_batch(model))
    raw = result.raw._replace(rates=torch.full((batch.size, 1), math.log(4)))  # p = 3 / 4
    clicked = batch.labels["clk"].mean()
    loss = model.network.head.losses(raw, targets_of(batch))["cross_entropy_loss"].item()
    assert loss == pytest.approx(-clicked * math.log(0.75) - (1 - clicked) * math.log(0.25))


@pytest.mark.parametrize(
    ("name", "edits", "path"),
    [
        ("pdn", {}, "model_class"),
        ("metric_learning", MULTI_SIMILARITY, "loss_type"),
        ("metric_learning", {"data_config.sample_weight": "clk"}, "metric_learning"),
        ("dat", {"data_config.sample_weight": "clk"}, "dat"),
        ("dropoutnet", {"data_config.sample_weight": "clk"}, "losses[1]"),
        (
            "dssm_distilled",
            {"loss_type": "SOFTMAX_CROSS_ENTROPY", "eval_config.metrics_set[0]": ""},
            "kd",
        ),
    ],
)
def test_a_corrected_fault_is_remarked_on(name, edits, path, ledger_of):
    Model((ledger := ledger_of(name, edits)).root)
    assert f"model_config.{path}" in [f.path for f in ledger.findings() if f.kind == APPROXIMATED]


def test_text_is_made_only_for_the_outputs_that_are_asked_for(ledger_of, monkeypatch):
    model, made = Model(ledger_of("dssm_weighted").root), []
    write = serving.text_column
    monkeypatch.setattr(serving, "text_column", lambda text: made.append(text) or write(text))
    found = Predictor(model, 1).predict(rows_of(model), output_cols=["probs", "item_emb"])
    assert (found.column_names, len(made)) == (["probs", "item_emb"], 1)


def test_sample_id_is_repeated_beside_the_vectors(ledger_of):
    model = Model(ledger_of("metric_learning", {"metric_learning.sample_id": "item"}).root)
    rows = rows_of(model)
    assert Predictor(model, 1).predict(rows, batch_size=5)["sample_id"].equals(rows["item"])


def test_dropoutnet_drops_all_of_a_rows_preferences_or_none(ledger_of):
    model = Model(ledger_of("dropoutnet", {"dropoutnet.item_dropout_rate": 0.75}).root)
    content, preference = model.network.train().towers["item"].encoder.branches
    with torch.random.fork_rng():
        torch.manual_seed(0)
        kept = preference[0](torch.ones(400, 3))
    assert kept.unique(dim=0).tolist() == [[0, 0, 0], [4, 4, 4]]
    assert len(content) == 1


@pytest.mark.parametrize(
    ("name", "edits", "message"),
    [
        ("dssm_weighted", {"dssm.item_tower.dnn.hidden_units[1]": 3}, "4 wide, and the item's 3"),
        ("dssm_weighted", {"dssm.item_tower.dnn": ""}, "hidden_units must be set"),
        ("dssm_weighted", {"dssm.temperature": 0}, "above 0"),
        ("dssm_weighted", {"dssm.item_id": "itme"}, "Did you mean item"),
        ("dssm_weighted", {"dssm.ignore_in_batch_neg_sam": True}, "no negative sampler"),
        ("dssm_weighted", {"eval_config.metrics_set[0]": "auc {}"}, "use recall_at_topk"),
        ("dssm_weighted", {"feature_groups[0].group_name": "users"}, 'group named "user"'),
        ("dssm_weighted", SENET | {"dssm_senet.user_tower.senet.num_squeeze_group": 3}, "3 equal"),
        ("dssm_distilled", {"num_class": 2}, "Set this to 1"),
        ("dssm_distilled", {"kd[0].pred_name": "user_tower_emb"}, "needs 4 number"),
        ("dat", {"loss_type": "CLASSIFICATION"}, "DAT is list-wise"),
        ("dat", {"dat.user_tower.dnn.hidden_units[1]": 3}, "mimics vectors that are 3 wide"),
        ("mind_in_batch", {"mind.capsule_config.high_dim": 0}, "high_dim"),
        ("mind_in_batch", {"mind.capsule_config.max_k": 0}, "max_k"),
        ("mind_in_batch", {"mind.time_id_fea": "cates"}, "embedding_dim: 1"),
        ("mind_in_batch", {"mind.time_id_fea": "", "mind.user_seq_combine": "SUM"}, "1 for times"),
        ("mind_hard_attention", {"feature_groups[0].feature_names[0]": "age"}, "SequenceFeature"),
        ("dropoutnet", {"dropoutnet.item_dropout_rate": 1}, "not a chance below 1"),
        ("dropoutnet", {"losses[0].loss_type": "L2_LOSS"}, "does not suit a cosine"),
        ("dropoutnet_mining", {"dropoutnet.softmax_loss": ""}, "num_negative_samples"),
        ("dropoutnet_mining", {"feature_groups[0].group_name": "user"}, '"user_content"'),
        ("pdn", {"pdn.u2i_dnn.hidden_units[0]": 7}, "user_dnn in 3 and u2i_dnn in 7"),
        ("pdn", {"pdn.sim_dnn.hidden_units[1]": 2}, "end it with 1"),
        ("pdn", {"loss_type": "L2_LOSS"}, "takes CLASSIFICATION"),
        ("metric_learning", {"loss_type": "CLASSIFICATION"}, "CIRCLE_LOSS or"),
        ("metric_learning", {"loss_type": "MULTI_SIMILARITY_LOSS"}, "in multi_similarity_loss"),
        ("backbone_match", {"model_params.user_tower_idx_in_output": 2}, "has 2 outputs"),
        ("backbone_match", {"model_params.user_tower_idx_in_output": 0}, "the user's output"),
    ],
)
def test_a_mistake_is_one_config_error(name, edits, message, ledger_of):
    root = ledger_of(name, edits).root
    with pytest.raises(ConfigError, match=message):
        Model(root)
