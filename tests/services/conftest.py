import os
from types import SimpleNamespace

import pytest
from services import clicks, servers


@pytest.fixture(scope="session")
def from_file(tmp_path_factory):
    """What training and evaluating on a local file gives."""
    folder = tmp_path_factory.mktemp("from_file")
    (file := folder / "rows.tsv").write_text(clicks.text(), encoding="utf-8")
    result = clicks.train(
        folder / "run", {"train_input_path": str(file), "eval_input_path": str(file)}
    )
    scores = clicks.scores(folder / "run")
    assert len(set(scores)) > len(scores) // 2  # Or equal scores would prove little.
    return SimpleNamespace(file=file, run=folder / "run", scores=scores, metrics=result.metrics)


@pytest.fixture(scope="session")
def broker():
    if address := os.environ.get(servers.REAL_KAFKA):
        yield address
        return
    with servers.mock_kafka() as (address, _):
        yield address


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    with servers.seaweedfs(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def hive_port(tmp_path_factory):
    with servers.hive_server(tmp_path_factory.mktemp("hive")) as port:
        yield port
