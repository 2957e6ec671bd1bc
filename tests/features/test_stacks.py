"""Few rows take a shorter way through the transform, which must end at the same batch."""

from dataclasses import asdict

import numpy as np
import pytest

from shardrec.config import parse_config
from shardrec.config.ledger import Ledger
from shardrec.errors import DataError
from shardrec.features import FeaturePlan, jobs
from shardrec.features.plan import Common
from shardrec.sources import Layout, conform

FEATURES = {
    "h1": ("STRING", "IdFeature hash_bucket_size: 1000"),
    "h2": ("STRING default_val: 'x'", "IdFeature hash_bucket_size: 9223372036854775807"),
    "h3": ("STRING", "IdFeature hash_bucket_size: 7"),
    "n1": ("INT64", "IdFeature num_buckets: 5"),
    "n2": ("INT64 default_val: '-1'", "IdFeature num_buckets: 50"),
    "r1": ("FLOAT", "RawFeature min_val: 0.1 max_val: 7.3"),
    "r2": ("FLOAT default_val: '2'", "RawFeature"),
    "b1": ("DOUBLE", "RawFeature num_buckets: 9 max_val: 30"),
    "b2": ("DOUBLE", "RawFeature num_buckets: 9 min_val: 4 max_val: 11"),
    "l1": ("FLOAT", "RawFeature normalizer_fn: 'tf.math.log1p' max_val: 3"),
    "l2": ("FLOAT", "RawFeature normalizer_fn: 'tf.math.log1p'"),
    "tags": ("STRING", "TagFeature hash_bucket_size: 100"),
}
FIELDS = [f"input_fields {{ input_name: '{n}' input_type: {t} }}" for n, (t, _) in FEATURES.items()]
CONFIGS = [f"features {{ input_names: '{n}' feature_type: {f} }}" for n, (_, f) in FEATURES.items()]
CROSS = "feature_name: 'cross' input_names: ['h1', 'h2'] feature_type: ComboFeature"


@pytest.fixture
def model():
    text = f"data_config {{ {' '.join(FIELDS)} }} feature_config {{ {' '.join(CONFIGS)} "
    root = Ledger(parse_config(f"{text} features {{ {CROSS} hash_bucket_size: 99 }} }}")).root
    layout = Layout.from_config(root.data_config)
    plan = FeaturePlan(root, layout)
    for name in plan.configs:
        plan.request_ids(plan.feature(name), "mean" if name == "r2" else "sum")
    plan.request_numbers([plan.feature(name) for name in ("l2", "r1", "r2", "l1")])
    return layout, plan


def rows_of(count):
    random = np.random.default_rng(0)
    cell = {"S": lambda n: "a|b" * (n % 3) + "c" * (n % 5), "I": int}
    return [
        {
            name: None if n % 7 == 0 else cell.get(kind[0], lambda n: n / 3)(n)
            for (name, (kind, _)), n in zip(
                FEATURES.items(), random.integers(60, size=len(FEATURES)).tolist(), strict=True
            )
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize(("count", "order"), [(0, None), (1, None), (40, None), (40, [7, 7, 0])])
def test_stacked_features_give_the_bits_that_each_gives_alone(model, count, order, monkeypatch):
    layout, plan = model
    table, order = conform(layout, rows_of(count), FEATURES), order and np.array(order)
    alone, run = [], jobs.Job.run
    monkeypatch.setattr(jobs.Job, "run", lambda job, *rest: alone.append(job) or run(job, *rest))
    stacked = plan.transform(table, labelled=False, order=order)
    assert [job.subject for job in alone] == ['feature "tags"', 'feature "cross"']
    monkeypatch.setattr(jobs.Stack, "run", lambda *_: {})
    expected = plan.transform(table, labelled=False, order=order)
    np.testing.assert_equal(asdict(stacked), asdict(expected))


def test_joined_columns_are_typed_as_each_is_alone(model):
    layout, rows = model[0], rows_of(40)
    table = conform(layout, rows, FEATURES)
    assert all(table[name] == conform(layout, rows, [name])[name] for name in FEATURES)
    assert set(table["h2"].to_pylist()) == {row["h2"] or "x" for row in rows}


@pytest.mark.parametrize("shared", [["h1", "h3", "r1", "tags"], ["h1", "h2"], list(FEATURES), []])
def test_common_columns_give_the_batch_of_rows_that_repeat_them(model, shared):
    (layout, plan), owners = model, np.array([0, 0, 2, 1, 2])
    users, rows = rows_of(8)[:3], rows_of(8)[3:]
    whole = [row | {n: users[at][n] for n in shared} for row, at in zip(rows, owners, strict=True)]
    table = conform(layout, rows, [name for name in FEATURES if name not in shared])
    found = plan.transform_beside(table, Common(conform(layout, users, shared), owners, str))
    expected = plan.transform(conform(layout, whole, FEATURES), labelled=False)
    np.testing.assert_equal(asdict(found), asdict(expected))


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [("l2", -1.0, 'row 3: feature "l2"'), ("h3", ["a"], "row 3: field h3: found a list")],
)
def test_a_fault_in_a_stack_names_its_own_row_and_feature(model, name, cell, message):
    (layout, plan), rows = model, [row | {"h3": "a"} for row in rows_of(5)]
    rows[2][name] = cell
    with pytest.raises(DataError, match=message):
        plan.transform(conform(layout, rows, FEATURES), labelled=False)
