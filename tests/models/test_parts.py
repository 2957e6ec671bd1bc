"""A part of a model gives, from only its own columns, what the whole model gives."""

import pytest
import torch
from models.test_matching import TWO_TOWERS, first_batch, ledger_of, rows_of  # noqa: F401

from shardrec.models.model import Model
from shardrec.sources import conform


def alone(model, part):
    table = conform(model.layout, rows_of(model).select(part.columns), part.columns)
    return part.read(part.plan.transform(table, labelled=False))


@pytest.mark.parametrize("name", TWO_TOWERS)
@pytest.mark.parametrize("side", ["user", "item"])
def test_a_tower_needs_only_its_own_columns(ledger_of, name, side):  # noqa: F811
    model = Model(ledger_of(name).root)
    part, batch = model.part([model.network.towers[side]]), first_batch(model)
    whole = getattr(model.forward(batch).raw, side).vectors
    assert set(part.columns) < set(model.plan.columns(labelled=False))
    torch.testing.assert_close(alone(model, part)[0].vectors[: batch.size], whole)
    torch.testing.assert_close(part.read(batch)[0].vectors, whole)


def test_the_body_of_any_network_takes_its_parts(ledger_of):  # noqa: F811
    model = Model(ledger_of("multi_tower_recall").root)
    inputs = [alone(model, model.part([reader]))[0] for reader in model.network.readers]
    whole = model.forward(first_batch(model)).raw
    torch.testing.assert_close(model.network.body(*inputs)[: len(whole)], whole)
