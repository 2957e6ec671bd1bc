"""The samplers: what they draw, the loss that follows, and their files."""

from pathlib import Path

import numpy as np
import pytest
import torch

import shardrec
from shardrec.artifacts.model_dir import find_checkpoint
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError, DataError
from shardrec.heads.matching import HARD_ROWS
from shardrec.models.model import Model, targets_of
from shardrec.retrieval.pools import numbers_of
from shardrec.retrieval.samplers import sampler_of
from shardrec.sources import conform
from shardrec.training.feed import Feed
from shardrec.workbench.checking.check import check

CONFIG = """
train_input_path: "rows.csv"
eval_input_path: "rows.csv"
model_dir: "model"
train_config {
  num_steps: 8
  optimizer_config { adam_optimizer { learning_rate { constant_learning_rate {} } } }
}
eval_config { metrics_set { recall_at_topk { topk: 1 } } }
data_config {
  input_type: CSVInput
  batch_size: 6
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "item" input_type: INT64 }
  input_fields { input_name: "tags" input_type: STRING }
  input_fields { input_name: "price" input_type: FLOAT }
  SAMPLER
}
feature_config {
  features { input_names: "user" feature_type: IdFeature hash_bucket_size: 999 embedding_dim: 4 }
  features { input_names: "item" feature_type: IdFeature num_buckets: 30 embedding_dim: 4 }
  features {
    input_names: "tags" feature_type: TagFeature hash_bucket_size: 99 embedding_dim: 4
    combiner: "mean"
  }
  features { input_names: "price" feature_type: RawFeature }
}
model_config {
  model_class: "DSSM"
  feature_groups { group_name: "user" feature_names: "user" }
  feature_groups { group_name: "item" feature_names: ["item", "tags", "price"] }
  dssm {
    user_tower { dnn { hidden_units: 4 } }
    item_tower { dnn { hidden_units: 4 } }
    temperature: 0.5
  }
  loss_type: SOFTMAX_CROSS_ENTROPY
}
"""
COMMON = 'num_sample: 9 item_id_field: "item" attr_fields: ["price", "item", "tags"]'
USERS = f'{COMMON} user_id_field: "user" item_input_path: "items.tsv"'
POSITIVE = 'pos_edge_input_path: "positive.tsv"'
HARD = 'hard_neg_edge_input_path: "hard.tsv" num_hard_sample: 2'
SAMPLERS = {
    "negative_sampler": f'{COMMON} input_path: "items.tsv"',
    "negative_sampler_in_memory": f'{COMMON} input_path: "items.tsv"',
    "negative_sampler_v2": f"{USERS} {POSITIVE}",
    "hard_negative_sampler": f"{USERS} {HARD}",
    "hard_negative_sampler_v2": f"{USERS} {POSITIVE} {HARD}",
    "negative_sampler_from_data": (
        'num_sample: 9 item_id_field: "item" user_id_field: "user" exclude_seen: true'
    ),
}
ITEMS = [
    {"item": n, "tags": "|".join("abc"[: n % 4]), "price": n / 8, "weight": n % 3}
    for n in range(30)
]
ROWS = [(str(n % 5), n * n % 13) for n in range(40)]
POSITIVES = {(str(user), item) for user in range(4) for item in range(user, 30, 3)}
HARDS = {"0": [20, 21, 22, 23], "1": [24], "2": [4, 25]}
ITEM_FILE = "id:int64\tweight:float\tfeature:string\n" + "".join(
    "{item}\t{weight}\t{price}:{item}:{tags}\n".format(**item) for item in ITEMS
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    def edges(pairs):
        lines = (f"{user}\t{item}\t1.0\n" for user, item in pairs)
        return "userid:int64\titemid:int64\tweight:float\n" + "".join(lines)

    monkeypatch.chdir(tmp_path)
    rows = ("{},{item},{tags},{price}\n".format(user, **ITEMS[item]) for user, item in ROWS)
    Path("rows.csv").write_text("".join(rows))
    Path("items.tsv").write_text(ITEM_FILE)
    Path("positive.tsv").write_text(edges(POSITIVES))
    Path("hard.tsv").write_text(edges((u, item) for u, own in HARDS.items() for item in own))


def config_of(kind="negative_sampler", edits=None, **settings):
    Path("a.config").write_text(CONFIG.replace("SAMPLER", f"{kind} {{ {SAMPLERS[kind]} }}"))
    own = {f"data_config.{kind}.{name}": value for name, value in settings.items()}
    return shardrec.load_config("a.config", own | (edits or {}))


def model_of(*arguments, **settings):
    return Model(Ledger(config_of(*arguments, **settings)).root)


def sampled(model, step=0):
    """The first rows as they would be at a step, and all the batch's items."""
    columns = model.plan.columns(labelled=True)
    rows = [{"user": user, **ITEMS[item]} for user, item in ROWS[:6]]
    batch = model.plan.transform(conform(model.layout, rows, columns), labelled=True)
    batch = sampler_of(model).extend(batch, step, training=True)
    return batch, batch.entries.bags(1).ids.tolist()


def vectors(model, side, rows):
    part = model.part([model.network.towers[side]])
    batch = part.plan.transform(conform(model.layout, rows, part.columns), labelled=False)
    return part.read(batch)[0].vectors.detach().double().numpy()


@pytest.mark.parametrize("kind", SAMPLERS)
def test_the_loss_is_that_of_a_plain_reference(kind):
    model = model_of(kind)
    batch, drawn = sampled(model)
    users = vectors(model, "user", [{"user": user} for user, _ in ROWS[:6]])
    logits, counts = (
        users @ vectors(model, "item", ITEMS).T / 0.5,
        np.bincount([i for _, i in ROWS]),
    )
    hard_rows, losses = batch.draws.get(HARD_ROWS, []), []
    assert len(drawn) == 6 + 9 + len(hard_rows)
    for row, (user, own) in enumerate(ROWS[:6]):
        others, shared = drawn[:row] + drawn[row + 1 : 6], drawn[6:15]
        if kind.endswith("v2"):
            shared = [item for item in shared if item != own and (user, item) not in POSITIVES]
        hard = [item for at, item in zip(hard_rows, drawn[15:], strict=True) if at == row]
        assert set(hard) <= set(HARDS.get(user, [])) - {own}
        assert len(set(hard)) == kind.startswith("hard") * {"0": 2, "1": 1, "2": 1}.get(user, 0)
        terms = [np.exp(logits[row, item]) for item in others + shared + hard]
        if kind.endswith("from_data"):
            terms = [
                term / (5 * counts[item] / 40 + 9 / np.count_nonzero(counts))
                for term, item in zip(terms, others + shared, strict=True)
                if (user, item) not in ROWS
            ]
        losses.append(np.log1p(sum(terms) / np.exp(logits[row, own])))
    found = model.losses(model.forward(batch), targets_of(batch))["cross_entropy_loss"]
    assert found.item() == pytest.approx(np.mean(losses), rel=1e-5)


def test_items_come_by_weight_and_never_from_the_batch():
    drawn = sampled(model_of(num_sample=30_000))[1]
    weights = np.array([0 if item["item"] in drawn[:6] else item["weight"] for item in ITEMS])
    found = np.bincount(drawn[6:], minlength=30) / 30_000
    np.testing.assert_allclose(found, weights / weights.sum(), atol=0.008)
    assert not found[weights == 0].any()


def test_the_in_memory_sampler_ignores_weights_and_repeats_nothing():
    drawn = sampled(model_of("negative_sampler_in_memory", num_sample=100))[1]
    assert sorted(drawn[6:]) == sorted(set(range(30)) - set(drawn[:6]))


def test_all_of_a_users_hard_negatives_get_their_turn():
    model = model_of("hard_negative_sampler")
    assert {sampled(model, step)[1][15] for step in range(30)} == set(HARDS["0"])


def test_corrected_negatives_add_up_to_the_whole_catalogue():
    """On average, a row's e^logit over its negatives is that over all the other items."""
    edits = {"model_config.dssm.ignore_in_batch_neg_sam": True}
    settings = {"exclude_seen": False, "num_sample": 50_000, "popularity_exponent": 1}
    model = model_of("negative_sampler_from_data", edits, **settings)
    batch, _ = sampled(model)
    logits = model.network.head.objective.candidate_logits(
        model.forward(batch).raw, targets_of(batch)
    )
    users = vectors(model, "user", [{"user": user} for user, _ in ROWS[:6]])
    items = vectors(model, "item", [ITEMS[item] for item in {item for _, item in ROWS}])
    whole = np.exp(users @ items.T / 0.5).sum(1)
    np.testing.assert_allclose(logits.detach().exp().sum(1), whole, rtol=0.02)


def test_evaluation_draws_its_own_number_and_repeats():
    model = model_of(num_eval_sample=4)
    first, again = (next(iter(Feed(model, "rows.csv", 1))).entries.bags(1).ids for _ in range(2))
    assert len(first) == 6 + 4 and first.tolist() == again.tolist()


@pytest.mark.parametrize("kind", ["hard_negative_sampler_v2", "negative_sampler_from_data"])
def test_a_resumed_run_ends_as_an_unbroken_one(kind):
    def stored(folder):
        return {f.name: f.read_bytes() for f in find_checkpoint(folder).path.glob("[dt]*tensors")}

    whole = shardrec.train(config_of(kind, {"model_dir": "whole"}), threads=1)
    shardrec.train(config_of(kind, {"train_config.num_steps": 3}), threads=1)
    resumed = shardrec.train(config_of(kind), threads=1, continue_train=True)
    assert stored("model") == stored("whole") != {}
    assert resumed.metrics == whole.metrics


def test_a_config_with_no_retrieval_block_recommends_from_its_item_file():
    shardrec.train(config_of(), threads=1)
    model = shardrec.load("model", threads=1)
    scores = model.predict([{"user": "3", **item} for item in ITEMS])["logits"].to_numpy()
    unseen = [item for item in np.argsort(-scores).tolist() if ("3", item) not in ROWS]
    assert model.recommend("3", k=30).items == unseen
    assert shardrec.Follower("model", "updates").predictor.recommend("3", k=30).items == unseen


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ITEM_FILE.replace("\n", "\r\n") + "\r\n",
        ITEM_FILE.replace("id:int64\tweight:float\tfeature", "ID:Int64\tWeight:Float\tFeatures"),
        ITEM_FILE.replace("id:int64\tweight:float\tfeature", "item:int64\tweight:float\tattrs"),
        "".join("\t".join(line.split("\t")[::-1]) + "\n" for line in ITEM_FILE.splitlines()),
        ITEM_FILE.replace("\n", "\t\n") + "\t\t\t\n",
    ],
    ids=["windows", "capitals", "other names", "other order", "empty cells"],
)
def test_an_item_file_may_be_saved_in_other_ways(text):
    clean = model_of()
    expected = clean.forward(sampled(clean)[0]).raw.item.vectors
    Path("items.tsv").write_bytes(text.encode())
    model = model_of()
    assert torch.equal(model.forward(sampled(model)[0]).raw.item.vectors, expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("id:int64\tweight:float\tfeature:string\n", "", "line 1: .* is not the header"),
        ("\t", ",", "line 1: .* is not the header"),
        (
            "0.25:2:a|b",
            "0.25:2:a:b",
            "line 4: .* has 4 values between ':', and attr_fields names 3",
        ),
        ("0.25:2:", "cheap:2:", "line 4: field price: 'cheap' is not a number"),
        ("\n2\t2\t", "\n2\t-2\t", "line 4: the weight is '-2'"),
        ("\n2\t2\t", "\n2\tN/A\t", "line 4: the weight is 'N/A'"),
        ("\n2\t2\t", "\n2\t1,5\t", "line 4: the weight is '1,5'"),
        ("\n2\t2\t", "\n2\t\t", "line 4: field weight is empty"),
        ("\n2\t2\t", "\n1\t2\t", "line 4: the item 1 is at items.tsv, line 3 too"),
    ],
)
def test_a_faulty_item_file_stops_a_run_and_a_check(old, new, message):
    Path("items.tsv").write_text(ITEM_FILE.replace(old, new))
    with pytest.raises(DataError, match=f"items.tsv, {message}") as raised:
        shardrec.train(config_of(), threads=1)
    assert check(config_of(), threads=1).faults == [str(raised.value)]


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"data_config.negative_sampler.attr_fields[0]": "user"}, "also need price"),
        ({"data_config.negative_sampler.attr_fields[0]": "cost"}, '"cost" is not in'),
        ({"data_config.negative_sampler.item_id_field": "price"}, '"price" is FLOAT'),
        ({"model_config.feature_groups[0].feature_names[0]": "tags"}, "Both towers read"),
    ],
)
def test_a_sampler_that_does_not_fit_the_model_is_refused(edits, message):
    with pytest.raises(ConfigError, match=message):
        model_of(edits=edits)


@pytest.mark.parametrize("kind", SAMPLERS)
def test_a_dry_run_needs_none_of_the_files(kind):
    for name in ("rows.csv", "items.tsv", "positive.tsv", "hard.tsv"):
        Path(name).unlink()
    report = check(config_of(kind), dry_run=True, threads=1)
    assert (report.faults, report.warnings, report.dry_run.steps) == ([], [], 3)


@pytest.mark.parametrize("size", [0, 1, 2, 7, 64])
def test_keys_are_found_among_the_known_ones(size):
    known, keys = np.arange(size) * 3 - 20, np.arange(-25, 180)[::-1].copy()
    places = {key: place for place, key in enumerate(known)}
    assert numbers_of(keys, known).tolist() == [places.get(key, -1) for key in keys]
