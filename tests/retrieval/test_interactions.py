import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from retrieval_support import interactions_of, wals_config, write_rows

from shardrec.errors import ConfigError, DataError

ROWS = [
    ("b", 7, 30, 1),
    ("a", 9, 20, 2),
    ("a", 7, 10, 3),
    ("b", 5, 30, 4),
    ("c", 5, 99, 5),
    ("a", 8, 40, 6),
    ("b", 9, 5, 7),
]
BY_TIME = {"retrieval.holdout": "BY_TIME"}
TEXT_TIME = {"data_config.input_fields[2].input_type": "STRING"}


def histories(seen):
    items = seen.items.ids.to_pylist()
    users = enumerate(seen.users.ids.to_pylist())
    return {user: [items[item] for item in seen.history.at(number)] for number, user in users}


def to_find(seen):
    users, items = [*seen.users.ids.to_pylist(), None], [*seen.items.ids.to_pylist(), None]
    numbers, lists = seen.held_out
    return [(users[user], [items[i] for i in lists.at(n)]) for n, user in enumerate(numbers)]


def test_the_last_row_is_by_time_and_then_by_file_order(tmp_path):
    seen = interactions_of(wals_config(tmp_path, ROWS))
    assert histories(seen) == {"a": [7, 9], "b": [9, 7], "c": [5]}
    assert to_find(seen) == [("a", [None]), ("b", [5])]
    assert seen.items.ids.to_pylist() == [5, 7, 9]
    assert seen.popularity.tolist() == [1, 2, 2]


def test_a_copy_of_the_last_row_is_held_out_with_it(tmp_path):
    rows = [("a", 1, 1, 1), ("a", 2, 5, 1), ("a", 2, 5, 1), ("b", 2, 1, 1), ("b", 2, 1, 1)]
    assert histories(interactions_of(wals_config(tmp_path, rows))) == {"a": [1], "b": [2, 2]}


@pytest.mark.parametrize("cut", [{"holdout_from": "30"}, {"holdout_share": 0.5}], ids=str)
def test_a_split_by_time_keeps_nothing_from_the_cut_on(tmp_path, cut):
    edits = BY_TIME | {f"retrieval.{name}": value for name, value in cut.items()}
    seen = interactions_of(wals_config(tmp_path, ROWS, edits))
    assert histories(seen) == {"a": [7, 9], "b": [9]}
    assert to_find(seen) == [("a", [None]), ("b", [None, 7]), (None, [None])]


@pytest.mark.parametrize(
    ("time_format", "times", "cut"),
    [
        ("%Y%m%d", ["20240130", "20240131", "20240201"], "20240201"),
        ("%d/%m/%Y", ["30/01/2024", "31/01/2024", "01/02/2024"], "01/02/2024"),
        ("%d/%m/%Y", ["30/01/2024", "31/01/2024", "01/02/2024"], "2024-02-01"),
        ("ms", ["1000", "2000", "3000"], "2500"),
    ],
)
def test_the_cut_may_be_written_as_the_times_are(tmp_path, time_format, times, cut):
    edits = {"data_config.input_fields[2].time_format": time_format, "retrieval.holdout_from": cut}
    rows = [("a", item, time, 1) for item, time in enumerate(times)]
    config = wals_config(tmp_path, rows, BY_TIME | TEXT_TIME | edits)
    assert histories(interactions_of(config)) == {"a": [0, 1]}


def test_dates_are_ordered_as_times_and_not_as_text(tmp_path):
    times = ["2024-01-02T01:00:00+09:00", "2024-01-01T20:00:00Z", "2024-01-03T00:00:00Z"]
    rows = [("a", item, time, 1) for item, time in enumerate(times)]
    assert histories(interactions_of(wals_config(tmp_path, rows, TEXT_TIME))) == {"a": [0, 1]}


def test_large_ids_stay_exact(tmp_path):
    rows = [("007", 2**62 + 1, 1, 1), ("7", 2**62, 1, 1)]
    seen = interactions_of(wals_config(tmp_path, rows, {"retrieval.holdout": "NONE"}))
    assert histories(seen) == {"007": [2**62 + 1], "7": [2**62]}


@settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 4), st.integers(0, 3)), max_size=20),
    st.sampled_from([{}, BY_TIME | {"retrieval.holdout_from": "2"}]),
)
def test_no_training_row_is_later_than_a_held_out_one(tmp_path, rows, edits):
    rows = [("a", 1, 0), ("a", 2, 3), *rows]
    seen = interactions_of(wals_config(tmp_path, [(*row, 1) for row in rows], edits))
    kept = [rows[place] for place in seen.rows]
    held = [row for place, row in enumerate(rows) if place not in seen.rows]
    assert [item for _, item, _ in kept] == seen.items.ids.take(seen.history.values).to_pylist()
    assert len({row[:2] for row in held}) == len(seen.held_out.items.values) > 0
    for user, item, time in held:
        assert (user, item, time) not in kept
        assert all(then <= time for who, _, then in kept if edits or who == user)


def test_side_columns_come_from_the_last_training_rows(tmp_path):
    seen = interactions_of(wals_config(tmp_path, ROWS))
    assert seen.user_rows(["plays"])["plays"].to_pylist() == [2, 1, 5]
    assert seen.item_rows(["plays"])["plays"].to_pylist() == [5, 1, 2]


def test_an_items_file_says_what_is_available(tmp_path):
    items = write_rows(tmp_path / "items.csv", [("x", 8), ("y", 7)], "title,item")
    config = wals_config(tmp_path, ROWS)
    config.data_config.side_tables.add(input_path=items, key="item")
    seen = interactions_of(config)
    assert seen.items.ids.filter(seen.available).to_pylist() == [7, 8]
    assert to_find(seen)[0] == ("a", [8])


@pytest.mark.parametrize(
    ("row", "edits", "cause"),
    [
        (("", 1, 1, 1), {}, "user is empty"),
        (("a", "", 1, 1), {}, "item is empty"),
        (("a", 1, "", 1), {}, "time is empty"),
        (("a", 1, "03/04/2024", 1), TEXT_TIME, "'03/04/2024' is not a time"),
        (("a", 1, 1, -2), {"retrieval.weight_field": "plays"}, "plays is -2"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, row, edits, cause):
    with pytest.raises(DataError, match=rf"rows.csv\D+4\b.*{cause}"):
        interactions_of(wals_config(tmp_path, [*ROWS[:2], row, *ROWS[2:]], edits))


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"retrieval.user_field": "usr"}, "Did you mean user"),
        ({"retrieval.time_field": "plays"}, "as INT64"),
        ({"retrieval.holdout_share": 0.2}, "needs holdout: BY_TIME"),
        (BY_TIME | {"retrieval.holdout_from": "0"}, "every row"),
        (BY_TIME | {"retrieval.holdout_from": "100"}, "no row is that late"),
        ({"eval_input_path": "other.csv"}, "eval_input_path too"),
    ],
)
def test_a_faulty_setting_is_named(tmp_path, edits, cause):
    with pytest.raises(ConfigError, match=cause):
        interactions_of(wals_config(tmp_path, ROWS, edits))
