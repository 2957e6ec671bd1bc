"""Every recorded model gives over HTTP what `predict` gives, however its rows are sent."""

import numpy as np
import pyarrow as pa
import pytest
from support import DATA

import shardrec
from shardrec.sources import open_source, windows

CASES = sorted(file.parent for file in (DATA / "models").glob("*/variables.npz"))


@pytest.fixture(scope="module")
def versions(clicks, tmp_path_factory):
    shardrec.export(clicks, folder := tmp_path_factory.mktemp("all"), versioned=True)
    shardrec.promote(folder)
    return folder


@pytest.fixture(scope="module")
def server(serving, versions):
    with serving(versions) as server:
        yield server


def numbers_in(value):
    """Text outputs hold numbers, joined and rounded."""
    if not isinstance(value, str):
        return value
    return [float(word) for word in value.replace("|", ",").replace(";", ",").split(",") if word]


def assert_same(found, expected, echoes):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        if name in echoes:
            assert found[name] == values
            continue
        for mine, theirs in zip(found[name], values, strict=True):
            np.testing.assert_allclose(numbers_in(mine), numbers_in(theirs), 1e-5, 1e-5, True, name)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_http_agrees_with_predict(case, server, versions, tmp_path, monkeypatch):
    monkeypatch.chdir(case)
    shardrec.import_checkpoint("pipeline.config", "variables.npz", tmp_path / "run")
    version = shardrec.export(tmp_path / "run", versions, versioned=True, threads=1).version
    shardrec.promote(versions)
    predictor = shardrec.load(tmp_path / "run", threads=1)
    model, names = predictor._model, predictor.input_names
    source = open_source(model.layout, "rows.csv", names)
    tables = [window.table for window in windows(source, batch_size=64, threads=1)]
    rows, echoes = pa.Table.from_batches(tables).to_pylist()[:24], model.network.head.echoes
    server.until_health(version=version)

    # Sent together, each request must still score as it would alone.
    requests = [[row] for row in rows[:8]] + [rows]
    replies = server.at_once([{"rows": some} for some in requests])
    for some, (_, reply) in zip(requests, replies, strict=True):
        assert_same(reply["outputs"], predictor.predict(some).to_pydict(), echoes)

    towers = getattr(model.network, "towers", None)
    shared = model.part([towers["user"]]).columns if towers else names[: len(names) // 3 + 1]
    common = {name: rows[1][name] for name in shared}
    own = [{name: row[name] for name in names if name not in common} for row in rows]
    expected = predictor.predict([row | common for row in own]).to_pydict()
    assert_same(server.outputs(own, common=common), expected, echoes)
