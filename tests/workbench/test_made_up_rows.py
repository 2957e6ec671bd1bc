import pytest

from shardrec.config import parse_config
from shardrec.workbench.checking.made_up_rows import made_up_rows


def rows_for(features="", model="", data="", columns="a b", seed=0):
    fields = "".join(f'input_fields {{ input_name: "{name}" }}' for name in columns.split())
    text = f"data_config {{ {fields} {data} }} feature_config {{ {features} }}"
    return made_up_rows(parse_config(f"{text} model_config {{ {model} }}"), 50, seed)


def test_rows_follow_from_the_seed():
    assert rows_for(seed=1) == rows_for(seed=1) != rows_for(seed=2)


def test_each_task_gets_every_class_of_its_own():
    towers = 'task_towers { label_name: "b" num_class: 4 } task_towers { label_name: "a" }'
    rows = rows_for(model=f"mmoe {{ {towers} }}", data='label_fields: ["a", "b"]')
    assert (set(rows["a"]), set(rows["b"])) == (set("01"), set("0123"))


def test_a_teachers_probabilities_add_up_to_one():
    rows = rows_for(
        model='kd { soft_label_name: "b" label_is_logits: false }',
        data='label_fields: ["a", "b"] label_dim: [1, 3] label_sep: ["", ";"]',
    )
    sums = [sum(map(float, cell.split(";"))) for cell in rows["b"]]
    assert sums == pytest.approx([1] * 50, abs=1e-3)


def test_histories_of_one_attention_have_equal_lengths():
    sequences = "".join(
        f'features {{ input_names: "{name}" feature_type: SequenceFeature }}' for name in "abc"
    )
    maps = 'seq_att_groups { seq_att_map { hist_seq: "a" } seq_att_map { hist_seq: "b" } }'
    rows = rows_for(sequences, maps, columns="a b c")
    a, b, c = ([cell.count("|") for cell in rows[name]] for name in "abc")
    assert a == b != c


def test_most_lookups_match():
    rows = rows_for(
        'features { input_names: ["a", "b"] feature_type: LookupFeature kv_separator: ":" }'
    )
    assert 25 < sum(f"|{key}:" in cell for key, cell in zip(*rows.values(), strict=True)) < 50


def test_vectors_have_their_width_and_range():
    rows = rows_for(
        'features { input_names: "a" feature_type: RawFeature raw_input_dim: 3'
        " min_val: 10 max_val: 20 }"
    )
    vectors = [list(map(float, cell.split("|"))) for cell in rows["a"]]
    assert all(len(vector) == 3 and 10 <= min(vector) <= max(vector) <= 20 for vector in vectors)


def test_sessions_repeat():
    rows = rows_for(model='losses { jrc_loss { session_name: "a" } }')
    assert len(set(rows["a"])) == 5
