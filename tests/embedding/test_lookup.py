"""The gather and merge kernels against a Python loop over whole tables, under autograd."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from whole_tables import states

from shardrec.embedding.hardware import HOST
from shardrec.embedding.optimizers import Momentum
from shardrec.embedding.spec import Column, Initializer, Numbers, Output, Table
from shardrec.embedding.state import TableState
from shardrec.embedding.tables import Tables
from shardrec.features import Bags, Batch, Entries
from shardrec.kernels.threads import DEFAULT_RULES, Sharding
from shardrec.layers.deferred_group import DeferredGroup
from shardrec.layers.group import Group
from shardrec.sharding import RuleTable

NORMAL = Initializer("normal", 0.0, 1.0)
DESCENT = Momentum(lambda steps: np.ones(len(steps)), 0.0)
ROWS, BUCKETS = 23, 9


def random_bags(rng, ragged, weighted, stepped):
    counts = rng.integers(0, 5, ROWS) if ragged else np.ones(ROWS, int)
    steps = np.concatenate([np.sort(rng.integers(0, 4, count)) for count in counts])
    return Bags(
        rng.integers(-1, BUCKETS, counts.sum()),
        np.concatenate([[0], counts.cumsum()]) if ragged else None,
        rng.normal(size=counts.sum()).astype(np.float32) if weighted else None,
        steps.astype(np.int32) if stepped else None,
    )


def make_case(seed, width):
    rng = np.random.default_rng(seed)
    kinds = [(0, 0, 0), (0, 1, 0), (1, 0, 0), (1, 1, 0), (1, 0, 0), (1, 1, 1)]
    bags = [random_bags(rng, *kind) for kind in kinds]
    shared, own, other = (
        Table(n, BUCKETS, w, NORMAL) for n, w in (("a", width), ("b", width), ("c", 3))
    )
    plain = [(shared, 0, 0, 0.1), (other, 1, width, 0.2), (own, 2, width + 5, 0.3)]
    plain.append((shared, 3, 2 * width + 5, 0.4))
    steps = [Column(shared, 4, 0, 0.5), Column(other, 5, width, 0.6)]
    outputs = [
        Output(False, None, 3 * width + 5, [Column(*c) for c in plain], [Numbers(0, width + 3, 2)]),
        Output(True, None, width + 3, steps),
        Output(True, 2, width + 3, steps),
    ]
    lengths = {index: bags[index].lengths() for index in (4, 5)}
    numbers = {0: rng.normal(size=(ROWS, 2)).astype(np.float32)}
    return outputs, Batch(ROWS, Entries.pack(bags), lengths, numbers).slice(3, 20)


def reference(output, batch, weights, shape):
    """The output, and its penalty."""
    values, penalty = torch.zeros(shape).view(batch.size, -1, output.width), 0
    for table, entries, place, strength, *_ in output.columns:
        bags = batch.entries.bags(entries)
        offsets = np.arange(batch.size + 1) if bags.offsets is None else bags.offsets
        pooled = torch.zeros(*values.shape[:2], table.width)
        for row in range(batch.size):
            for at in range(offsets[row], offsets[row + 1]):
                step = at - offsets[row] if bags.steps is None else bags.steps[at]
                step = step if output.is_sequence else 0
                if bags.ids[at] >= 0 and step < (output.max_steps or 99):
                    scale = 1.0 if bags.weights is None else float(bags.weights[at])
                    pooled[row, step] += scale * weights[table.name][bags.ids[at]]
        values[:, :, place : place + table.width] = pooled
        penalty += strength / 2 * pooled.square().sum()
    for key, place, width in output.numbers:
        values[:, 0, place : place + width] = torch.from_numpy(batch.numbers[key])
    return values.view(shape), penalty


def all_rows(tables):
    return {name: torch.tensor(tables.rows(name, np.arange(BUCKETS))) for name in tables.tables}


def descend(outputs, batch, sharding, hardware=HOST):
    tables = Tables(outputs, lambda _: DESCENT, 0, sharding, hardware)
    before, lookup = all_rows(tables), tables.lookup(batch)
    sum(values.sin().sum() for values in lookup.outputs).backward()
    tables.apply(tables.gradients(lookup))
    return before, lookup, tables


@pytest.mark.parametrize("width", [1, 8, 19, 131])
@pytest.mark.parametrize("seed", range(2))
def test_outputs_and_gradients_match_a_plain_loop(seed, width, hardware):
    outputs, batch = make_case(seed, width)
    weights, lookup, tables = descend(outputs, batch, Sharding(), hardware)
    weights = {name: rows.requires_grad_() for name, rows in weights.items()}
    loss = penalties = 0
    for output, found in zip(outputs, lookup.outputs, strict=True):
        values, penalty = reference(output, batch, weights, found.shape)
        torch.testing.assert_close(found.cpu(), values)
        loss, penalties = loss + values.sin().sum() + penalty, penalties + penalty.item()
    loss.backward()
    assert tables.penalty(lookup) == pytest.approx(penalties, rel=1e-5)
    for name, after in all_rows(tables).items():
        torch.testing.assert_close(weights[name] - after, weights[name].grad, rtol=1e-4, atol=1e-4)


def test_results_do_not_depend_on_the_rule_tables():
    found = []
    for fraction in (1.0, 0.4, 0.01):
        sharding = Sharding(dict.fromkeys(DEFAULT_RULES, RuleTable(fraction)))
        found.append(torch.cat(list(all_rows(descend(*make_case(0, 8), sharding)[2]).values()), 1))
    assert torch.equal(found[0], found[1])
    assert torch.equal(found[0], found[2])


def one_table(initializer=NORMAL, seed=0, name="t", buckets=2**63 - 1):
    output = Output(width=4, columns=[Column(Table(name, buckets, 4, initializer), 0, 0, 0.0)])
    return Tables([output], lambda _: DESCENT, seed, Sharding())


def test_a_first_value_depends_on_seed_table_and_id_alone():
    ids = np.array([5, 2**62, 0])
    rows = one_table().rows("t", ids)
    np.testing.assert_array_equal(one_table().rows("t", ids[::-1]), rows[::-1])
    assert not np.isin(one_table(seed=1).rows("t", ids), rows).any()
    assert not np.isin(one_table(name="u").rows("u", ids), rows).any()


def test_first_values_never_change_since_checkpoints_leave_them_out():
    assert one_table().rows("t", np.array([7]))[0].tolist() == pytest.approx(
        [-1.6763257, 0.9470183, -1.2232573, 0.7018289], abs=1e-6
    )


@pytest.mark.parametrize(
    ("kind", "spread", "reach"), [("truncated_normal", 0.8796, 2), ("normal", 1, 4)]
)
def test_first_values_follow_their_initializer(kind, spread, reach):
    values = (one_table(Initializer(kind, 3.0, 0.5)).rows("t", np.arange(50_000)) - 3) / 0.5
    assert values.mean() == pytest.approx(0, abs=0.01)
    assert values.std() == pytest.approx(spread, abs=0.01)
    assert reach - 0.5 < np.abs(values).max() <= reach + 1e-5
    assert np.abs(np.corrcoef(values.T) - np.eye(4)).max() < 0.02


def test_constants_fill_the_table_row_by_row():
    rows = one_table(Initializer("constant", constants=(1, 2, 3, 4, 5, 6))).rows("t", np.arange(3))
    assert rows.tolist() == [[1, 2, 3, 4], [5, 6, 6, 6], [6, 6, 6, 6]]


def test_rows_survive_the_growth_of_their_store(monkeypatch):
    monkeypatch.setattr("shardrec.embedding.records._RESERVED_FLOATS", 64)
    tables, ids = one_table(), np.random.default_rng(0).choice(2**62, 9000, replace=False)
    expected = tables.rows("t", ids) - 1
    for part in np.split(ids, 9):
        lookup = tables.lookup(Batch(len(part), Entries.pack([Bags(part)]), {}, {}))
        lookup.values(0).sum().backward()
        tables.apply(tables.gradients(lookup))
    np.testing.assert_array_equal(tables.rows("t", ids), expected)
    state, again = states(tables)["t"], one_table(seed=9)
    np.testing.assert_array_equal(state.ids, np.sort(ids))
    again.load("t", TableState(state.ids, state.rows))
    np.testing.assert_array_equal(again.rows("t", ids), expected)


@pytest.mark.parametrize("also_read", [False, True])
@pytest.mark.parametrize("fraction", [1.0, 0.3])
@pytest.mark.parametrize("width", [5, 16, 19])
def test_projecting_distinct_rows_equals_the_plain_product(monkeypatch, width, fraction, also_read):
    monkeypatch.setattr("shardrec.layers.projection.MIN_SPARED", 0)
    monkeypatch.setattr("shardrec.layers.projection.MIN_REPEATS", 1)
    outputs, batch = make_case(0, width)
    shared = outputs[0].columns[0].table  # Twice more, weighted and not, at the end.
    for entries in (1, 0):
        outputs[0].columns.append(Column(shared, entries, outputs[0].width, 0.1))
        outputs[0].width += width
    # And three columns that use one row alone, as projected numbers do.
    bags = [batch.entries.bags(index) for index in range(6)]
    for index, like in enumerate((bags[1], bags[0], bags[1])):
        lone = Table(f"lone {index}", BUCKETS, width, NORMAL)
        outputs[0].columns.append(Column(lone, len(bags), outputs[0].width, 0.1))
        outputs[0].width += width
        bags.append(replace(like, ids=np.where(like.ids < index, -1, 4)))
    batch = replace(batch, entries=Entries.pack(bags))
    kernel = torch.linspace(-1, 1, outputs[0].width * 77).sin().view(-1, 77)

    def use(group):
        own = kernel.clone().requires_grad_()
        with Sharding({"project": RuleTable(fraction)}).in_force():
            product = group @ own
        (product.sin().sum() + (group.joined.cos().sum() if also_read else 0)).backward()
        if isinstance(group, DeferredGroup):
            assert type(product.grad_fn).__name__ == "_SpreadBackward"
        return product, own.grad

    assert_deferring_changes_nothing(monkeypatch, outputs, batch, use)


def assert_deferring_changes_nothing(monkeypatch, outputs, batch, use):
    found, widths = [], [column.table.width for column in outputs[0].columns]
    apart = replace(DESCENT)  # A table with another optimizer is in another store.
    for limit, kind in ((0, DeferredGroup), (10**9, Group)):
        monkeypatch.setattr("shardrec.embedding.deferred.MIN_NUMBERS", limit)
        tables = Tables(
            outputs, lambda table: apart if table.name == "b" else DESCENT, 0, Sharding()
        )
        lookup = tables.lookup(batch)
        results = use(kind(lookup.outputs[0], widths, None))
        tables.apply(tables.gradients(lookup))
        found.append([results, tables.penalty(lookup), all_rows(tables)])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


USES = {
    "total": lambda group: group.total(1),
    "pairs": lambda group: group.pairs(),
    "both": lambda group: group.pairs() * group.total(group.widths[0]),
    "pairs and all": lambda group: group.pairs() + group.joined[:, -1:],
    "nothing": lambda group: torch.ones(1, requires_grad=True),
}


@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize("width", [1, 19])
@pytest.mark.parametrize("name", USES)
def test_sums_over_features_need_no_output(monkeypatch, name, width, ragged):
    def use(group):
        (result := USES[name](group)).sin().sum().backward()
        if isinstance(group, DeferredGroup):
            assert bool(group._output._pieces) == (name != "nothing" and (ragged or "all" in name))
        return result

    _, batch = make_case(0, width)
    tables = [Table(own, BUCKETS, width, Initializer("normal", 0.0, 0.3)) for own in "aab"]
    features = zip(tables, (0, 1, 3 if ragged else 1), strict=True)
    columns = [Column(*own, index * width, 0.1 * index) for index, own in enumerate(features)]
    assert_deferring_changes_nothing(
        monkeypatch, [Output(False, None, 3 * width, columns)], batch, use
    )


def test_a_store_that_cannot_reserve_all_it_would_like_takes_less(monkeypatch):
    monkeypatch.setattr("shardrec.embedding.records._RESERVED_FLOATS", 2**58)
    tables, rows = one_table(), np.arange(400, dtype=np.float32).reshape(100, 4)
    for ids in np.split(np.arange(100), 5):
        tables.load("t", TableState(ids, rows[ids]))
    np.testing.assert_array_equal(tables.rows("t", np.arange(100)), rows)
