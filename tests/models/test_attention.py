"""What the parity cases cannot show of the attention models, and of the backbone's text layers."""

import re

import numpy as np
import pyarrow as pa
import pytest
import torch
from support import DATA

import shardrec
from shardrec.config.ledger import Ledger
from shardrec.config.verdicts import UNSUPPORTED
from shardrec.errors import ConfigError
from shardrec.layers.contrastive import SequenceAugmentation
from shardrec.models.model import Model

CMBF, UNITER = "model_config.cmbf.config", "model_config.uniter.config"
BACKBONE = "model_config.backbone"
BST = f"{BACKBONE}.blocks[1].keras_layer.bst"


@pytest.fixture
def ledger_of(monkeypatch):
    def load(case, edits=None):
        monkeypatch.chdir(DATA / "models" / case)
        return Ledger(shardrec.load_config("pipeline.config", edits))

    return load


def logits(model, **columns):
    batch = model.plan.transform(pa.record_batch(columns), labelled=False)
    with torch.no_grad():
        return model.forward(batch).raw.numpy()


@pytest.mark.parametrize(
    ("case", "field", "value", "message"),
    [
        ("autoint", "model_config.autoint.multi_head_size", 0, "from 1 to"),
        ("autoint", "feature_config.features[1].embedding_dim", 8, "need one embedding_dim"),
        ("multi_tower_bst", "model_config.multi_tower.bst_towers[0].seq_len", 0, "from 1 to"),
        ("cmbf", f"{CMBF}.multi_head_num", 3, "3 heads cannot share a width of 4"),
        ("cmbf", f"{CMBF}.max_position_embeddings", 3, "title has up to 4 steps"),
        ("cmbf", f"{CMBF}.image_feature_patch_num", 4, "do not make 4 equal patches"),
        ("cmbf", f"{CMBF}.hidden_dropout_prob", 1, "not a chance below 1"),
        ("cmbf_patches", "model_config.feature_groups[0].group_name", "photo", "Add a group"),
        ("uniter", f"{UNITER}.hidden_size", 10**9, "from 1 to 16,384"),
        ("uniter", f"{UNITER}.hidden_act", "dice", "with no weights"),
        ("backbone_bst", f"{BST}.target_item_position", "first", '"head" or "tail"'),
        ("backbone_bst", "feature_config.features[0].embedding_dim", 8, "target that is 4 wide"),
        ("backbone_text_encoder", f"{BACKBONE}.blocks[0].input_layer", "", "raw_input block"),
    ],
)
def test_a_mistake_is_named(ledger_of, case, field, value, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        Model(ledger_of(case, {field: value}).root)


@pytest.mark.parametrize("case", ["cmbf_patches", "cmbf_frames"])
def test_cmbf_says_which_settings_its_groups_leave_idle(ledger_of, case):
    edits = {f"{CMBF}.use_token_type": True, f"{CMBF}.image_feature_dim": 9}
    Model((ledger := ledger_of(case, edits)).root)
    findings = [finding for finding in ledger.findings() if finding.path.startswith(CMBF)]
    assert edits.keys() <= {finding.path for finding in findings}
    assert UNSUPPORTED not in {finding.kind for finding in findings}


@pytest.mark.parametrize("place", ["head", "tail"])
def test_a_bst_score_does_not_depend_on_the_longest_history_in_the_batch(ledger_of, place):
    edits = {
        f"{BST}.output_all_token_embeddings": False,
        f"{BST}.target_item_position": place,
        f"{BACKBONE}.concat_blocks": ["head"],
    }
    model = Model(ledger_of("backbone_bst", edits).root)
    together = logits(model, item=["i1", "i2"], title=["a", "a|b|c|d"])
    np.testing.assert_allclose(logits(model, item=["i1"], title=["a"]), together[:1], atol=1e-6)
    assert abs(together[0] - together[1]) > 1e-3


def test_steps_past_the_last_position_are_cut(ledger_of):
    edits = {
        f"{UNITER}.use_position_embeddings": True,
        f"{UNITER}.max_position_embeddings": 2,
        "feature_config.features[0].max_seq_len": 0,
    }
    found = logits(Model(ledger_of("uniter_one_text", edits).root), title=["a|b|c", "a|b", "a|c"])
    assert found[0] == found[1] != found[2]


def augmented(crop=1.0, mask=0.0, reorder=0.0, training=True):
    """Views of rows that count from 1 to their length, and those lengths. The mask is -1."""
    lengths = torch.arange(11).repeat(40)
    steps = torch.arange(1.0, 11) * (torch.arange(10) < lengths[:, None])
    layer = SequenceAugmentation(torch.nn.Parameter(-torch.ones(1)), crop, mask, reorder)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        values, kept = layer.train(training)(steps.unsqueeze(-1), lengths)
    rows = values.squeeze(-1).int().tolist()
    assert not any(any(row[size:]) for row, size in zip(rows, kept, strict=True))
    return [(row[:k], n) for row, k, n in zip(rows, kept, lengths.tolist(), strict=True)]


def test_a_crop_keeps_a_run():
    for view, length in (views := augmented(crop=0.5)):
        assert len(view) == length // 2
        assert all(np.diff(view) == 1)
    assert {view[0] for view, length in views if length == 10} == {1, 2, 3, 4, 5}


def test_a_mask_replaces_a_share_of_the_steps():
    for view, length in (views := augmented(mask=0.5)):
        assert (len(view), view.count(-1)) == (length, length // 2)
        assert all(value in (-1, place) for place, value in enumerate(view, 1))
    assert len({tuple(view) for view, length in views if length == 10}) > 20


def test_a_reordering_shuffles_a_run():
    for view, length in (views := augmented(reorder=0.5)):
        moved = [place for place, value in enumerate(view, 1) if value != place]
        assert sorted(view) == list(range(1, length + 1))
        assert not moved or moved[-1] - moved[0] < length // 2
    assert len({tuple(view) for view, length in views if length == 10}) > 20


def test_each_row_draws_its_own_method_and_only_in_training():
    views = [view for view, length in augmented(0.5, 0.5, 0.5) if length == 10]
    assert {(len(view), -1 in view) for view in views} == {(5, False), (10, True), (10, False)}
    assert augmented(0.5, 0.5, 0.5, training=False) == augmented()


def text_model(ledger_of, *layers):
    """Gives what the layers, one after another, make of the columns `query` and `doc`."""
    stages = " ".join(f"layers {{ keras_layer {{ {layer} }} }}" for layer in layers)
    backbone = (
        'blocks { name: "raw" inputs { feature_group_name: "texts" } raw_input {} }'
        f'blocks {{ name: "text" inputs {{ block_name: "raw" }} {stages} }}'
    )
    model = Model(ledger_of("backbone_text_encoder", {BACKBONE: backbone}).root)
    seen = []
    for module in model.network.modules():
        if vars(module).get("_scope") == f"backbone/text_l{len(layers) - 1}":
            module.register_forward_hook(lambda _, __, output: seen.append(output))

    def run(*pairs):
        query, doc = map(list, zip(*pairs, strict=True))
        logits(model, query=query, doc=doc)
        return seen[-1].tolist()

    return run, {name: value.tolist() for name, value in model.variables.items()}


def test_normalized_texts_overlap(ledger_of):
    run, _ = text_model(
        ledger_of,
        'class_name: "TextNormalize"',
        'class_name: "OverlapFeature" overlap { separator: " " normalize_fn: "lambda x: 2 * x"'
        ' methods: ["title_common_ratio", "is_contain"] }',
    )
    assert run(("Red, HAT", "a red hat box"), ("!", "a")) == [[1, 2], [-2, -2]]


def test_each_overlap_has_its_own_rows_for_its_buckets(ledger_of):
    run, variables = text_model(
        ledger_of,
        'class_name: "OverlapFeature" overlap { separator: " " boundaries: [0.5, 1]'
        ' embedding_dim: 2 methods: ["query_common_ratio", "is_equal"] }',
    )
    rows = variables["text_l0/overlap_emb_table"]
    assert run(("a b", "a"), ("a", "a")) == [rows[1] + rows[3], rows[2] + rows[5]]


def test_a_dot_product_is_normalized_before_it_is_bucketed(ledger_of):
    run, variables = text_model(
        ledger_of,
        'class_name: "MappedDotProduct" dot_product { normalize_fn: "lambda x: x / 10"'
        " boundaries: [0.5, 2] embedding_dim: 3 }",
    )
    rows = variables["text_l0/dot_product_emb_table"]
    assert run(("a:2\035b:1", "b:4\035a:3"), ("a", "a")) == [rows[1], rows[0]]


def test_edit_distances_past_the_table_share_its_last_row(ledger_of):
    size = 'fields { key: "embedding_size" value { number_value: 5 } }'
    run, variables = text_model(ledger_of, f'class_name: "EditDistance" st_params {{ {size} }}')
    rows = variables["text_l0/embedding_table"]
    assert run(("kitten", "sitting"), ("", "a long text")) == [rows[3], rows[4]]
