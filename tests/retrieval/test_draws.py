"""The kernels of sampling and packing, against plain references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardrec.kernels.sampling import fill_alias_table
from shardrec.retrieval.draws import AliasTable, Positives, generator
from shardrec.retrieval.histories import earlier, latest, packed, stretches
from shardrec.retrieval.ids import Lists

quick = settings(derandomize=True, max_examples=60, deadline=None)
lists_of_items = st.lists(st.lists(st.integers(0, 9), max_size=12), min_size=1, max_size=6)


def as_lists(lists):
    return Lists.of([np.array(one, np.int32) for one in lists])


@quick
@given(st.lists(st.sampled_from([0, 1e-6, 0.3, 1, 7, 1e4]), min_size=1, max_size=30).filter(any))
def test_an_alias_table_gives_each_item_its_share(weights):
    shares = np.array(weights) / sum(weights)
    chances, aliases = shares * len(shares), np.empty(len(shares), np.int64)
    fill_alias_table(chances, aliases)
    kept = chances.clip(0, 1)
    given_out = (kept + np.bincount(aliases, 1 - kept, len(shares))) / len(shares)
    np.testing.assert_allclose(given_out, shares, atol=1e-12)
    assert not given_out[shares == 0].any()


@pytest.mark.parametrize("excluded", [[], [1], [4], [1, 4]], ids=str)
def test_draws_follow_the_weights_of_what_is_not_excluded(excluded):
    weights = np.array([1, 3, 0, 2, 500.0])
    drawn = AliasTable(weights).draw_without(generator(0, "a", 0), 40_000, np.array(excluded, int))
    weights[excluded] = 0
    found = np.bincount(drawn, minlength=5) / 40_000
    np.testing.assert_allclose(found, weights / weights.sum(), atol=0.01)
    assert not found[weights == 0].any()


def test_nothing_is_drawn_when_all_is_excluded():
    table = AliasTable(np.array([1, 0, 2.0]))
    assert table.draw_without(generator(0, "a", 0), 5, np.array([0, 2])).size == 0


@quick
@given(lists_of_items, st.lists(st.integers(-1, 9), max_size=8), st.data())
def test_a_users_items_are_found_among_candidates(lists, candidates, data):
    users = data.draw(st.lists(st.integers(-1, len(lists) - 1), min_size=1, max_size=8))
    positives = Positives(as_lists(lists), 10)
    positives.among(np.array(users), np.arange(10))  # It must leave nothing behind.
    expected = [[user >= 0 and item in lists[user] for item in candidates] for user in users]
    assert positives.among(np.array(users), np.array(candidates)).tolist() == expected


@quick
@given(lists_of_items, st.integers(1, 5))
def test_spans_of_histories(lists, most):
    def texts(spans):
        return [history.values[start : start + n].tolist() for start, n in zip(*spans, strict=True)]

    history = as_lists(lists)
    assert texts(latest(history, most)) == [one[-most:] for one in lists]
    before = [one[:at][-most:] for one in lists for at in range(len(one))]
    assert texts(earlier(history, most)) == before
    owners, spans = stretches(history, most)
    with_next = np.delete(
        np.arange(len(history.values)), history.offsets[1:][history.lengths > 0] - 1
    )
    assert sorted(spans.places()) == with_next.tolist()
    assert (history.owners()[spans.places()] == owners.repeat(spans.lengths)).all()
    assert ((spans.lengths >= 1) & (spans.lengths <= most)).all()


@quick
@given(st.lists(st.integers(1, 9), min_size=1, max_size=12))
def test_packing_keeps_each_sequence_whole_in_one_row(lengths):
    sources = np.arange(sum(lengths)) + 1
    packing = packed(sources, np.array(lengths))
    wanted, places = packing["wanted"], [place for n in lengths for place in range(n)]
    assert packing["sources"].ravel()[wanted].tolist() == sources.tolist()
    assert packing["places"].ravel()[wanted].tolist() == places
    assert (wanted % max(lengths) >= places).all()
    assert packing["places"].size < 2 * sum(lengths)
