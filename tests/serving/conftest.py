import shutil

import market
import pytest


@pytest.fixture(scope="session")
def trained_market(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("market"))
        market.write_tables()
        market.train(market.RETRIEVER, "retriever")
        market.train(market.RANKER, "ranker")
    return folder


@pytest.fixture
def in_market(trained_market, tmp_path, monkeypatch):
    """The working folder: the market's files, and the models `retriever` and `ranker`."""
    monkeypatch.chdir(shutil.copytree(trained_market, tmp_path / "market"))
