import errno

import farmhash
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import shardrec
from shardrec.config import parse_config
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError, DataError
from shardrec.features import Bags, Entries, FeaturePlan
from shardrec.sources import Layout, conform

IDENTITY = "input_names: 'a' num_buckets: 10"


def config_of(feature):
    fields = "input_fields { input_name: 'a' } input_fields { input_name: 'b' }"
    return parse_config(
        f"data_config {{ {fields} }} feature_configs {{ feature_name: 'f' {feature} }}"
    )


def batch_of(feature, columns, numbers=False, **options):
    root = Ledger(config_of(feature)).root
    layout = Layout.from_config(root.data_config)
    plan = FeaturePlan(root, layout)
    plan.request_numbers([plan.feature("f")]) if numbers else plan.request_ids(plan.feature("f"))
    table = conform(layout, columns, plan.columns(labelled=False))
    return plan.transform(table, labelled=False, **options)


def ids_of(feature, **columns):
    return shardrec.feature_ids(config_of(feature), columns)["f"]


def numbers_of(feature, **columns):
    return batch_of(feature, columns, numbers=True).numbers[0].tolist()


def hashed(*words):
    return [farmhash.fingerprint64(word) % 1000 for word in words]


def test_an_id_of_19_digits_is_read_beside_an_empty_cell():
    whole, largest = "input_names: 'a' ev_params {}", 2**63 - 2
    assert ids_of(whole, a=[str(largest), "", " +7.0"]) == [[largest], [], [7]]
    with pytest.raises(DataError, match=r"(?s)row 2.*does not fit 64 bits"):
        ids_of(whole, a=["1", str(2**63)])


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, lambda c: pa.table(c).to_pylist()])
def test_feature_ids_takes_arrow_pandas_and_dicts(make):
    found = shardrec.feature_ids(
        config_of("input_names: 'a' hash_bucket_size: 1000"), make({"a": ["x", None]})
    )
    assert found == {"f": [hashed("x"), []]}


def test_a_sequence_keeps_empty_steps_and_cuts_at_the_whole_separator():
    feature = (
        "input_names: 'a' feature_type: SequenceFeature hash_bucket_size: 1000 separator: '|;'"
    )
    assert ids_of(feature, a=["x|;|;y|z", ""]) == [hashed("x", "", "y|z"), hashed("")]


def test_steps_that_are_bags_end_at_the_last_one_with_an_id():
    feature = f"{IDENTITY} feature_type: SequenceFeature seq_multi_sep: ';'"
    batch = batch_of(feature, {"a": ["1;2||3|", "", "4"]})
    assert batch.entries.bags(0).steps.tolist() == [0, 0, 2, 0]
    assert batch.lengths[0].tolist() == [3, 0, 1]


@pytest.mark.parametrize("kind", ["TagFeature", "SequenceFeature"])
def test_list_columns_give_the_ids_of_their_text(kind):
    feature = f"input_names: 'a' feature_type: {kind} hash_bucket_size: 1000"
    assert ids_of(feature, a=pa.array([["x", "y"], ["z"]])) == ids_of(feature, a=["x|y", "z"])


def test_a_lookup_gives_every_value_under_the_key():
    feature = "input_names: ['a', 'b'] feature_type: LookupFeature"
    feature += " hash_bucket_size: 1000 kv_separator: ':'"
    found = ids_of(feature, a=["k", "k", "j"], b=["k:1|j:2|k:3", "", "k:1"])
    assert found == [hashed("1", "3"), [], []]


def test_a_vocabulary_file_may_come_from_windows(tmp_path):
    (tmp_path / "words").write_bytes(b"\xef\xbb\xbfred\r\ngreen\r\nblue\r\n")
    feature = f"input_names: 'a' vocab_file: '{tmp_path / 'words'}'"
    assert ids_of(feature, a=["blue", "green", "pink", ""]) == [[2], [1], [0], []]


def test_a_vocabulary_on_a_failing_disk_is_not_the_configs_fault(monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("shardrec.stores.local_file", fail)
    with pytest.raises(OSError, match="Input/output"):
        ids_of("input_names: 'a' vocab_file: 'words'", a=["red"])


def test_numbers_in_text_may_be_spelt_loosely():
    assert ids_of(IDENTITY, a=[" 3", "+4", "5.0", "NULL"]) == [[3], [4], [5], []]
    found = numbers_of("input_names: 'a' feature_type: RawFeature", a=["1e1 ", "NA", "null", ""])
    assert found == [[10], [0], [0], [0]]


@pytest.mark.parametrize(
    ("how", "expected"), [("sum", [4, 6]), ("mean", [2, 3]), ("max", [3, 4]), ("min", [1, 2])]
)
def test_several_vectors_in_a_cell_are_reduced(how, expected):
    feature = "input_names: 'a' feature_type: RawFeature raw_input_dim: 2"
    feature += f" seq_multi_sep: ';' combiner: '{how}'"
    assert numbers_of(feature, a=["", "1|4;3|2", "7"]) == [[0, 0], expected, [7, 0]]


@pytest.mark.parametrize("function", ["tf.math.log1p", "lambda x: tf.math.log(x + 1.0)"])
def test_the_normalizer_follows_scaling(function):
    feature = f"input_names: 'a' feature_type: RawFeature max_val: 10 normalizer_fn: '{function}'"
    np.testing.assert_allclose(numbers_of(feature, a=["20"]), [[np.log(3)]], rtol=1e-6)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a + b * 2 - -1", [8, 14]),
        ("a - b - 1", [-3, 0]),
        ("a / (b + 1)", [0.25, 1]),
        ("a<(b+1)", [1, 0]),
        ("(a>=b) | (a==1) & (b>3)", [0, 1]),
        ("(a==1) | (a>=b) & (b>3)", [0, 1]),
        ("2", [2, 2]),
    ],
)
def test_expressions(expression, expected):
    feature = f"input_names: ['a', 'b'] feature_type: ExprFeature expression: '{expression}'"
    assert numbers_of(feature, a=["1", "5"], b=["3", "4"]) == [[value] for value in expected]


@pytest.mark.parametrize(
    "expression", ["__import__(a)", "a +", "a b", "c", "(a", "(" * 199, "a+" * 999 + "a"]
)
def test_an_expression_is_never_run_as_python(expression):
    with pytest.raises(ConfigError, match=r"feature_configs\[0\].expression"):
        numbers_of(
            f"input_names: 'a' feature_type: ExprFeature expression: '{expression}'", a=["1"]
        )


@pytest.mark.parametrize(
    ("feature", "cell", "cause"),
    [
        (f"{IDENTITY} feature_type: TagFeature", "1|2|x", "'x' is not a whole number"),
        (f"{IDENTITY} feature_type: SequenceFeature seq_multi_sep: ';'", "1;2|x", "'x' is not"),
        ("input_names: 'a' feature_type: RawFeature embedding_dim: 2", "inf", "comes out as inf"),
        (
            "input_names: 'a' feature_type: RawFeature raw_input_dim: 2",
            "1|2|3",
            "raw_input_dim is 2",
        ),
        (f"{IDENTITY} feature_type: SequenceFeature", "1|" * 100_000, "100001 steps"),
    ],
)
def test_a_bad_cell_is_named_by_row_and_feature(feature, cell, cause):
    with pytest.raises(DataError, match=f'line 2: feature "f"\n.*{cause}'):
        batch_of(feature, {"a": ["1", "1", cell, "1"]}, locate=lambda row: f"line {row}")


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ("input_names: 'aa' num_buckets: 2", "Did you mean a"),
        ("input_names: 'a'", "Set hash_bucket_size"),
        ("input_names: 'a' vocab_list: ['x', 'y', 'x']", "Word 3, 'x', is a repeat"),
        ("input_names: 'a' vocab_file: 'absent.txt'", "Cannot read absent.txt"),
        ("input_names: 'a' feature_type: ComboFeature hash_bucket_size: 5", "at least 2"),
    ],
)
def test_a_bad_feature_is_named(feature, message):
    with pytest.raises(ConfigError, match=rf'(?s)feature_configs\[0\].* \("f"\).*{message}'):
        ids_of(feature, a=["1"])


@pytest.mark.parametrize(
    ("combiner", "expected"), [("mean", [3 / 7, 4 / 7, 0, 1]), ("sqrtn", [0.6, 0.8, 0, 1])]
)
def test_combiners_leave_out_weights_that_are_not_positive(combiner, expected):
    bags = Bags(np.arange(4), np.array([0, 3, 3, 4]), np.array([3, 4, -1, 9], np.float32))
    weighted = bags.weighted_for(combiner)
    np.testing.assert_allclose(weighted.weights, expected, rtol=1e-6)
    assert weighted.ids.tolist() == [0, 1, -1, 3]


def test_rows_follow_the_given_order_through_slices():
    feature = f"{IDENTITY} feature_type: TagFeature kv_separator: ':'"
    batch = batch_of(feature, {"a": ["1:1", "", "2:2|3:3", "4:4"]}, order=np.array([3, 2, 1, 0]))
    bags = Entries.pack([batch.slice(1, 9).entries.bags(0)]).bags(0)
    assert (bags.ids.tolist(), bags.offsets.tolist()) == ([2, 3, 1], [0, 2, 2, 3])
    assert bags.weights.tolist() == [2, 3, 1]


@pytest.mark.parametrize(("tags", "rows", "cause"), [(317, 1, "100,489"), (300, 50, "on average")])
def test_too_many_combinations_are_refused(tags, rows, cause):
    feature = "input_names: ['a', 'b'] feature_type: ComboFeature hash_bucket_size: 9"
    with pytest.raises(DataError, match=cause):
        ids_of(
            f"{feature} combo_input_seps: ['|', '|']", **dict.fromkeys("ab", ["x|" * tags] * rows)
        )


@pytest.mark.parametrize("least", [-2, 10**12, -(2**63), 2**63 - 4])
def test_integers_of_a_short_range_hash_as_their_text(least):
    values = [least + step for step in (3, 0, 0, 1, 3, 3)]
    config = config_of("input_names: 'a' hash_bucket_size: 1000")
    config.data_config.input_fields[0].input_type = config.data_config.INT64
    found = shardrec.feature_ids(config, {"a": values})["f"]
    assert found == [hashed(str(value)) for value in values]
