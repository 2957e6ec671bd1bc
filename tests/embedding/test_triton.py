"""Triton's kernels against the CPU's. The plain references are in the files beside this one."""

import numpy as np
import pytest
from whole_tables import states

from shardrec.embedding.hardware import HOST
from shardrec.embedding.optimizers import Adagrad, Adam, Ftrl, Momentum, RmsProp
from shardrec.embedding.spec import Column, Initializer, Output, Table
from shardrec.embedding.tables import Tables
from shardrec.features import Bags, Batch, Entries
from shardrec.kernels.threads import Sharding

NORMAL = Initializer("normal", 0.5, 2.0)
WIDTH = 5


def falling(steps):
    return 0.1 / (1 + steps)


OPTIMIZERS = {
    "adam": Adam(falling, 0.9, 0.999, weight_decay=0.01),
    "adam that forgets": Adam(falling, 0.0, 0.5),
    "adam that moves every row": Adam(falling, 0.95, 0.9),
    "lazy adam": Adam(falling, 0.9, 0.999, lazy=True),
    "momentum": Momentum(falling, 0.9, 0.01),
    "adagrad": Adagrad(falling, 0.1),
    "rms_prop": RmsProp(falling, 0.9, 0.8, 1e-3),
    "ftrl": Ftrl(falling, 0.1, -0.4, 0.01, 0.02, 0.03),
}


def make_tables(hardware, optimizer=None, initializer=NORMAL):
    table = Table("t", 2**63 - 1, WIDTH, initializer)
    output = Output(width=WIDTH, columns=[Column(table, 0, 0, 0.01)])
    return Tables([output], lambda _: optimizer, 7, Sharding(), hardware)


def train(tables, steps, rows=12):
    for step in steps:
        ids = np.random.default_rng(step).zipf(1.3, rows) % 20
        lookup = tables.lookup(Batch(rows, Entries.pack([Bags(ids)]), {}, {}))
        lookup.values(0).sin().sum().backward()
        tables.apply(tables.gradients(lookup))
    return tables.rows("t", np.arange(20))


@pytest.mark.parametrize(
    "initializer",
    [NORMAL, Initializer("truncated_normal", 0, 1), Initializer("constant", constants=(1, 2) * 4)],
    ids=lambda initializer: initializer.kind,
)
def test_first_values_are_the_cpus(triton, initializer):
    ids = np.array([0, 1, 2, 2**31, 2**63 - 2, *range(1000, 1300)])
    found, expected = (make_tables(own, None, initializer).rows("t", ids) for own in (triton, HOST))
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_rows_train_as_on_the_cpu_while_their_memory_grows(triton, name, monkeypatch):
    monkeypatch.setattr("shardrec.embedding.gpu.records._FIRST_FLOATS", 50)
    found, expected = (
        train(make_tables(own, OPTIMIZERS[name]), range(6)) for own in (triton, HOST)
    )
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_an_id_with_many_entries_gets_all_their_gradients(triton):
    tables = (make_tables(own, OPTIMIZERS["momentum"]) for own in (triton, HOST))
    np.testing.assert_allclose(*(train(own, [0], rows=1500) for own in tables), rtol=1e-4)


def test_a_table_moves_between_devices_and_resumes_exactly(triton):
    unbroken = make_tables(triton, OPTIMIZERS["adam"])
    train(unbroken, range(3))
    resumed = [make_tables(own, OPTIMIZERS["adam"]) for own in (triton, HOST)]
    for tables in resumed:
        tables.step = 3
        tables.load("t", states(unbroken)["t"])
    expected, same, near = (train(tables, range(3, 6)) for tables in (unbroken, *resumed))
    np.testing.assert_array_equal(same, expected)
    np.testing.assert_allclose(near, expected, rtol=1e-4, atol=1e-5)


def test_a_batch_with_no_ids_gives_zeros_and_trains_nothing(triton):
    tables = make_tables(triton, OPTIMIZERS["adam"])
    lookup = tables.lookup(Batch(2, Entries.pack([Bags(np.array([-1, -1]))]), {}, {}))
    lookup.values(0).sum().backward()
    tables.apply(tables.gradients(lookup))
    assert not lookup.values(0).any()
    assert tables.stores[0].size == 0
