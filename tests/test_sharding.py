import math

import numpy as np
import pytest

from shardrec.sharding import (
    RuleTable,
    linear_bucket,
    lookup_integer,
    power_bucket,
    validate_matrix_rules,
    validate_quantity_rules,
)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (
            [[60, 50, 0.41], [30, 20, 0.1], [0, 0, 0.7]],
            {(60, 50): 0.41, (70, 40): 0.1, (50, 60): 0.1, (20, 30): 0.7, (30, 10): 0.7},
        ),
        ([[60, 0.41], [50, 0.14], [0, 0.7]], {(70,): 0.41, (60,): 0.41, (50,): 0.14, (49,): 0.7}),
        ([[60, 0.41], [50, 0.14]], {(3,): 0.14}),
        ([[1, 0.2], [50, 0.3], [0, 1]], {(99,): 0.2, (0,): 1.0}),
        ([[2**60 + 1, 0.1], [0, 0.5]], {(2**60,): 0.5, (2**60 + 1,): 0.1}),
        (np.array([[9, 0.25], [0, 0.5]]), {(9,): 0.25, (8,): 0.5}),
        (0.5, {(): 0.5, (7,): 0.5, (7, 8): 0.5}),
    ],
)
def test_first_matching_row_wins_and_the_last_is_the_fallback(rules, expected):
    assert {key: RuleTable(rules).lookup(*key) for key in expected} == expected


def test_width_is_the_number_of_keys():
    assert [RuleTable(rules).width for rules in (1, [[0, 1]], [[0, 0, 1]])] == [0, 1, 2]
    with pytest.raises(ValueError, match="keyed by 2 sizes, not 1"):
        RuleTable([[0, 0, 1]]).lookup(5)


@pytest.mark.parametrize(
    "rules",
    [
        *(0, -0.5, 1.2, math.nan, True, "0.5", None, [], [[]], [60, 0.5], [[60]], [[60, 50]]),
        *([[1, 2, 3, 0.5]], [[1, 0.5], [1, 1, 0.5]], [[math.nan, 0.5]], [[[1, 2], [1, 1]]]),
    ],
    ids=repr,
)
def test_bad_table_is_refused(rules):
    with pytest.raises(ValueError):
        RuleTable(rules)


def test_bad_cell_is_reported_with_row_column_and_value():
    with pytest.raises(ValueError, match="row 1, column 1 is -40"):
        RuleTable([[60, 50, 0.4], [30, -40, 0.7]])
    with pytest.raises(ValueError, match=r"row 0, column 2 is 10\.7"):
        RuleTable([[60, 50, 10.7], [30, -40, 0.7]])


def test_each_validator_refuses_the_others_width():
    assert validate_matrix_rules(0.7).lookup(1, 2) == validate_quantity_rules(0.7).lookup(1) == 0.7
    assert validate_matrix_rules([[30, 20, 1]]).width == 2
    assert validate_quantity_rules([[30, 1]]).width == 1
    with pytest.raises(ValueError, match="2 columns"):
        validate_matrix_rules([[30, 1]])
    with pytest.raises(ValueError, match="3 columns"):
        validate_quantity_rules([[30, 20, 1]])


def test_integer_lookup_takes_values_outside_the_unit_range():
    rules = [[1000, 16], [10, 4], [5, -1]]
    assert [lookup_integer(rules, size) for size in (1000, 999, 0)] == [16, 4, -1]
    with pytest.raises(ValueError, match="not an integer"):
        lookup_integer([[0, 0.5]], 1)


def test_linear_bucket_is_its_smallest_member():
    assert [linear_bucket(size, 5) for size in (1, 4, 5, 6, 10, 11, 12)] == [1, 1, 1, 6, 6, 11, 11]
    assert linear_bucket(7, 1) == 7


@pytest.mark.parametrize("base", [2, 3, 10, 17])
def test_power_bucket_is_exact_on_both_sides_of_every_power(base):
    for exponent in range(1, 70):
        assert power_bucket(base**exponent, base) == base ** (exponent - 1) + 1
        assert power_bucket(base**exponent + 1, base) == base**exponent + 1
    assert power_bucket(1, base) == power_bucket(base, 1) == 1


@pytest.mark.parametrize("bucket", [linear_bucket, power_bucket])
@pytest.mark.parametrize("arguments", [(0, 2), (2, 0), (-1, 2), (2.5, 2)])
def test_buckets_need_positive_integers(bucket, arguments):
    with pytest.raises(ValueError, match="integer of 1 or more"):
        bucket(*arguments)
