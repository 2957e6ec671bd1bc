import numpy as np
import pytest
import torch
from google.protobuf import text_format
from support import golden
from whole_tables import states

from shardrec.config import schema
from shardrec.config.ledger import Ledger
from shardrec.embedding.hardware import HOST
from shardrec.embedding.optimizers import Adam
from shardrec.embedding.spec import Column, Initializer, Output, Table
from shardrec.embedding.state import TableState
from shardrec.embedding.tables import Tables
from shardrec.errors import ConfigError
from shardrec.features import Bags, Batch, Entries
from shardrec.kernels.threads import Sharding
from shardrec.training.dense import DenseUpdater
from shardrec.training.optimizers import build_optimizer

CASES = golden("optimizers")


def make_tables(optimizer, state, step=0, hardware=HOST):
    table = Table("t", 1000, state.rows.shape[1], Initializer("constant", constants=(0.0,)))
    output = Output(width=table.width, columns=[Column(table, 0, 0, 0.0)])
    tables = Tables([output], lambda _: optimizer, 0, Sharding(), hardware)
    tables.step = step
    tables.load("t", state)
    return tables


def whole(rows):
    return TableState(np.arange(len(rows)), np.array(rows, np.float32))


def update(tables, ids, gradients):
    lookup = tables.lookup(Batch(len(ids), Entries.pack([Bags(np.array(ids))]), {}, {}))
    lookup.values(0).backward(lookup.values(0).new_tensor(gradients))
    tables.apply(tables.gradients(lookup))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["optimizer"])
def test_tables_and_dense_weights_move_as_in_easyrec(case, hardware):
    ledger = Ledger(text_format.Parse(case["config"], schema.Optimizer()))
    optimizer = build_optimizer(ledger.root)
    if "error" in case:  # Only Alibaba's TensorFlow has it.
        assert optimizer.lazy
        assert [finding.kind for finding in ledger.findings()] == ["approximated"]
        return
    tables = make_tables(optimizer, whole(case["table"]), hardware=hardware)
    dense = torch.tensor(case["dense"], device=hardware.device)
    updater = DenseUpdater({"dense": dense}, optimizer)
    for step, (given, after) in enumerate(zip(case["steps"], case["after"], strict=True)):
        update(tables, given["indices"], given["values"])
        dense.grad = dense.new_tensor(given["dense_grad"])
        updater.collect()
        updater.apply(step)
        np.testing.assert_allclose(tables.rows("t", np.arange(4)), after["table"], 1e-5, 2e-6)
        np.testing.assert_allclose(dense.cpu(), after["dense"], 1e-5, 2e-6)


def test_ftrl_refuses_a_rate_of_zero_and_leaves_the_rows_as_they_were():
    schedule = "cosine_decay_learning_rate { total_steps: 2 warmup_steps: 0 }"
    text = f"ftrl_optimizer {{ learning_rate {{ {schedule} }} }}"
    ftrl = build_optimizer(Ledger(text_format.Parse(text, schema.Optimizer())).root)
    tables = trained(ftrl, zipf_steps(2))
    before = tables.rows("t", np.arange(300))
    with pytest.raises(ConfigError, match=r"(?s)ftrl_optimizer\.learning_rate.*0 at step 3"):
        trained(ftrl, zipf_steps(1), tables)
    np.testing.assert_array_equal(tables.rows("t", np.arange(300)), before)


def halving(steps):
    return 0.01 * 0.5 ** (steps // 100)


def zipf_steps(count, rows=300):
    rng = np.random.default_rng(0)
    return [(rng.zipf(1.3, 20) % rows, rng.normal(size=(20, 3))) for _ in range(count)]


def dense_adam(steps, beta1, beta2, schedule, rows=300):
    """TensorFlow's Adam, which moves every row at every step."""
    w, m, v = np.zeros((3, rows, 3))
    for step, (ids, gradients) in enumerate(steps):
        g = np.zeros_like(w)
        np.add.at(g, ids, gradients)
        m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g * g
        rate = schedule(step) * np.sqrt(1 - beta2 ** (step + 1)) / (1 - beta1 ** (step + 1))
        w -= rate * m / (np.sqrt(v) + 1e-8)
    return w


def trained(optimizer, steps, tables=None):
    tables = tables or make_tables(optimizer, whole(np.empty((0, 3))))
    for ids, gradients in steps:
        update(tables, ids, gradients)
    return tables


def distance(tables, expected):
    return np.linalg.norm(tables.rows("t", np.arange(300)) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("betas", [(0.9, 0.999), (0.0, 0.9), (0.99, 0.999), (0.95, 0.9)], ids=str)
def test_sparse_adam_ends_where_dense_adam_does(betas):
    steps = zipf_steps(400 if betas[0] < betas[1] else 60)
    assert (
        distance(trained(Adam(halving, *betas), steps), dense_adam(steps, *betas, halving)) < 1e-4
    )


def test_lazy_adam_is_no_substitute():
    steps = zipf_steps(400)
    lazy = trained(Adam(halving, 0.9, 0.999, lazy=True), steps)
    assert distance(lazy, dense_adam(steps, 0.9, 0.999, halving)) > 0.3


def test_a_stored_table_scores_and_trains_on_as_the_live_one():
    adam, steps = Adam(halving, 0.9, 0.999), zipf_steps(80)
    live = trained(adam, steps[:50])
    state, ids = states(live)["t"], np.arange(300)
    frozen = make_tables(None, state, step=50)
    np.testing.assert_allclose(frozen.rows("t", ids), live.rows("t", ids), atol=1e-7)
    resumed = trained(adam, steps[50:], make_tables(adam, state, step=50))
    np.testing.assert_array_equal(
        resumed.rows("t", ids), trained(adam, steps[50:], live).rows("t", ids)
    )


def test_coasting_is_settled_when_the_schedule_changes():
    def changed(steps):
        return np.where(steps < 50, halving(steps), 0.1)

    steps = zipf_steps(80)
    state = states(trained(Adam(halving, 0.9, 0.999), steps[:50]))["t"]
    adam = Adam(changed, 0.9, 0.999)
    resumed = trained(adam, steps[50:], make_tables(adam, state, step=50))
    assert distance(resumed, dense_adam(steps, 0.9, 0.999, changed)) < 1e-4
