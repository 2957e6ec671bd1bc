"""A real server with side tables, and with two stages."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import market
import pytest

import shardrec

pytestmark = pytest.mark.usefixtures("in_market")


def test_a_request_sends_only_ids_and_may_override(serving):
    model, user = shardrec.load("ranker"), {"user": "u1", "recent": "0|2"}
    with serving("ranker") as server:
        schema = server.get("/schema").json()
        assert [it["name"] for it in schema["inputs"] if it["required"]] == [
            "user",
            "item",
            "recent",
        ]
        assert server.post("/predict", json=schema["example"]).status_code == 200
        for rows, common in [
            ([user | {"item": 2}, user | {"item": 7}], {}),
            ([{"item": 2}, {"item": 100}], user),
            ([{"item": 2, "price": 0.5}, {"item": 100, "price": None}], user),
            ([{"item": 60, "likes": "new"}, {"item": 60}], user),
            ([{"item": 2}, {"item": 100}], user | {"price": 0.5, "likes": None}),
            ([{}, {}], user | {"item": 60}),
        ]:
            expected = model.predict([row | common for row in rows])["logits"].to_pylist()
            found = server.outputs(rows, common=common)["logits"]
            assert found == pytest.approx(expected, abs=1e-5)
        columns = {name: [value] for name, value in (user | {"item": 2, "price": 0.9}).items()}
        reply = server.post("/v1/models/m:predict", json={"inputs": columns}).json()
        assert reply["outputs"]["logits"] == pytest.approx(
            model.predict(columns)["logits"].to_pylist()
        )


def test_items_and_both_models_are_swapped_with_no_failed_request(serving):
    first = shardrec.export("retriever", "live").version
    second = shardrec.export("ranker", "second").version
    market.train(market.RANKER.replace("history {", "# {"), "misfit", {"data_config.num_epochs": 1})
    done = Event()
    with (
        serving("live", "--ranker=second", "--candidates=30") as server,
        ThreadPoolExecutor() as pool,
    ):

        def ask():
            reply = server.post("/recommend", json={"user": "u1", "recent": [10], "k": 30})
            assert reply.status_code == 200, reply.text
            return reply.json()

        def keep_asking():
            while not done.wait(0.01):
                ask()

        client = pool.submit(keep_asking)
        try:
            before = ask()
            assert (before["version"], before["ranker_version"]) == (first, second)
            assert server.get("/schema").json()["ranker"]["score"] == "probs"
            gone = before["items"][0]
            kept = set(range(0, 128, 2)) - {gone}
            Path("new.csv").write_text(market.items_file(kept, "1,folk,-1\n"))
            shardrec.index("live", "new.csv")
            server.until(lambda: ask()["indexed_at"])
            assert ask()["items"][0] == 1 and gone not in ask()["items"]

            shardrec.export("misfit", "second")
            server.until_health(fresh=False, ranker_version=second)
            assert "is a history to the retriever" in server.log
            second = shardrec.export("ranker", "second").version
            server.until_health(fresh=True, ranker_version=second)
            assert ask()["items"][0] == 1

            first = shardrec.export("retriever", "live").version
            server.until(lambda: ask()["version"] == first)
            assert ask() == before | {"version": first, "ranker_version": second}
        finally:
            done.set()
        client.result()
