import json
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from retrieval_support import clubs, wals_config, write_rows
from support import status_of

import shardrec
from shardrec.errors import InputError

SEEN = [item for user, item, *_ in clubs() if user == "u1"]
UNSEEN = set(range(200, 215)) - set(SEEN)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    edits = {"retrieval.holdout": "NONE", "data_config.num_epochs": 60}
    edits |= {"model_config.wals.recency_boost": 2, "model_config.wals.regularization": 0.05}
    config = wals_config(tmp_path_factory.mktemp("clubs"), clubs(), edits)
    shardrec.train(config)
    return config.model_dir


@pytest.fixture(scope="module")
def model(folder):
    return shardrec.load(folder)


@pytest.fixture
def run(folder, capsys):
    def run(command, *arguments, status=0):
        assert status_of([command, folder, *arguments, "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


def test_a_user_gets_the_unseen_items_of_its_club_with_the_scores_of_predict(model):
    found = model.recommend("u1", 5)
    assert (set(found.items), found.basis) == (UNSEEN, "user")
    scored = model.predict([{"user": "u1", "item": item} for item in [*found.items, 999]])
    assert scored["score"].to_pylist() == pytest.approx([*found.scores, 0], abs=1e-6)
    assert scored["known"].to_pylist() == [True] * 5 + [False]


def test_seen_allowed_and_denied_items(model):
    assert set(model.recommend("u1", 15, include_seen=True).items) == set(range(200, 215))
    first, second, *_ = model.recommend("u1").items
    assert model.recommend("u1", 1, deny=[first]).items == [second]
    assert model.recommend("u1", allow=["100", second, SEEN[0], 999]).items == [second, 100]
    assert model.recommend("u1", allow=[]).items == []
    assert len(model.recommend("u1", 1000).items) == 50


def test_folding_in_a_users_history_gives_what_training_gave(model):
    trained, folded = model.recommend("u1", 5), model.recommend("new", 5, recent=[*SEEN, "zz"])
    assert (folded.basis, folded.unknown_items, folded.items) == ("recent", ["zz"], trained.items)
    assert folded.scores == pytest.approx(trained.scores, abs=5e-3)


def test_recent_items_are_added_to_a_known_users_history(model):
    found = model.recommend("u1", 20, recent=[300, 301])
    assert found == model.recommend(k=20, recent=[*SEEN, 300, 301])
    assert {item // 100 for item in found.items[:15]} == {2, 3}


def test_an_unknown_user_gets_the_popular_items_and_is_told(model):
    counts = Counter(item for _, item, *_ in clubs())
    expected = sorted(counts, key=lambda item: (-counts[item], item))
    found = model.recommend("nobody", 4, recent=[999], deny=expected[:1])
    assert (found.items, found.basis) == (expected[1:5], "popular")
    assert found.scores == [counts[item] for item in found.items]


def test_similar_items_are_the_others_of_the_club(model):
    assert set(model.similar_items(300, 14).items) == set(range(301, 315))


@pytest.mark.parametrize(
    "options",
    [{"k": 0}, {"k": 1.5}, {"recent": "200"}, {"deny": [None]}, {"features": [1]}],
    ids=str,
)
def test_a_faulty_request_is_refused(model, options):
    with pytest.raises(InputError):
        model.recommend("u1", **options)


def test_the_command_gives_what_python_gives(model, run, tmp_path):
    first, *rest = model.recommend("u1", 4).items
    denied = write_rows(tmp_path / "deny.csv", [[first]], "item")
    assert run("recommend", "--user", "u1", "--k", 3, "--deny", f"@{denied}")["items"] == rest
    assert (
        run("recommend", "--recent", "200, 201")["items"]
        == model.recommend(recent=[200, 201]).items
    )
    assert run("recommend", "--similar-to", 300)["items"] == model.similar_items(300).items
    assert "not in the catalogue" in run("recommend", "--similar_to", 9, status=2)["error"]
    assert "Give one of" in run("recommend", status=2)["error"]


def test_a_file_of_users_gets_each_ones_list_in_order(model, run, tmp_path):
    users, output = ["u7", "nobody", "u1", "u7"], tmp_path / "top.jsonl"
    path = write_rows(tmp_path / "users.csv", [(1, user) for user in users], "age,User")
    summary = run("recommend", "--input_path", path, "--output_path", output, "--k", 3)
    assert summary["basis"] == {"user": 3, "popular": 1}
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    assert [(row["user"], row["rank"], row["item"], row["basis"]) for row in rows] == [
        (user, rank, item, found.basis)
        for user, found in ((user, model.recommend(user, 3)) for user in users)
        for rank, item in enumerate(found.items, 1)
    ]
    assert run("recommend", "--output_path", tmp_path / "all.csv")["users"] == 80
    bare = write_rows(tmp_path / "bare.csv", [["u2"]], "u1")
    refusal = run("recommend", "--input_path", bare, "--output_path", output, status=2)
    assert "first line must name its columns" in refusal["error"]


def test_exported_vectors_give_the_models_scores(model, run, tmp_path):
    users = write_rows(tmp_path / "users.csv", [["u1"]], "user")
    run("vectors", "--side", "user", "--input_path", users, "--output_path", tmp_path / "u.parquet")
    run("vectors", "--side", "item", "--output_path", tmp_path / "i.parquet")
    user, items = (pq.read_table(tmp_path / f"{side}.parquet").to_pydict() for side in "ui")
    scores = dict(zip(items["item"], np.array(items["vector"]) @ user["vector"][0], strict=True))
    found = model.recommend("u1")
    assert found.scores == pytest.approx([scores[item] for item in found.items], abs=1e-6)
    with pytest.raises(InputError, match="'who' was not in training"):
        model.export_vectors(
            "user", tmp_path / "x.csv", write_rows(tmp_path / "w.csv", [["who"]], "user")
        )
    assert not (tmp_path / "x.csv").exists()


def test_a_bundle_recommends_as_its_model_does(model, folder, tmp_path):
    shardrec.export(folder, tmp_path / "bundle")
    assert shardrec.load(tmp_path / "bundle").recommend("u1") == model.recommend("u1")


def test_eval_takes_other_pairs_and_another_k(model, run, tmp_path):
    pairs = write_rows(
        tmp_path / "pairs.csv", [("u1", model.recommend("u1").items[1])], "user,item"
    )
    metrics = run("eval", "--eval_input_path", pairs, "--retrieval.k=[1,2]")["metrics"]
    assert (metrics["recall@1"], metrics["mrr@2"]) == (0, 0.5)
    assert "no rows were held out" in run("eval", status=2)["error"]
