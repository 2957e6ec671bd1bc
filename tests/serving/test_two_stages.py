"""A retriever's candidates, in a ranker's order."""

import json
from pathlib import Path

import market
import pandas as pd
import pytest
from market import RANKER, RETRIEVER
from support import status_of

import shardrec
from shardrec.errors import InputError

pytestmark = pytest.mark.usefixtures("in_market")


def stages(ranker="ranker", retriever="retriever", **options):
    return shardrec.TwoStages(shardrec.load(retriever), shardrec.load(ranker), **options)


@pytest.mark.parametrize(
    ("user", "given"),
    [
        ("u1", {}),
        ("u1", {"recent": [4, 999, "6"]}),
        ("u2", {"features": {"likes": "soul"}, "deny": [6]}),
        ("stranger", {}),
    ],
)
def test_it_equals_predicting_for_the_candidates(user, given):
    both = stages(candidates=20, score="probs * 2 + retrieval_score / 1000")
    first = both.retriever.recommend(user, 20, **given)
    stored = pd.read_csv("events.csv").query("user == @user").item.tolist()[:-1]
    recent = (stored + [4, 6] * ("recent" in given))[-3:]
    common = {"user": user, "recent": recent} | given.get("features", {})
    probs = both.ranker.predict([common | {"item": item} for item in first.items])["probs"]
    scores = [2 * p.as_py() + own / 1000 for p, own in zip(probs, first.scores, strict=True)]
    expected = sorted(zip(scores, first.items, strict=True), reverse=True)[:5]
    found = both.recommend(user, 5, **given)
    assert found.items == [item for _, item in expected] and found.basis == first.basis
    assert found.scores == pytest.approx([score for score, _ in expected], abs=1e-5)


def test_the_ranker_sees_indexed_columns_that_the_retriever_does_not_read():
    Path("new.csv").write_text(market.items_file(more="1,folk,-1\n3,folk,2\n").replace("pr", "PR"))
    shardrec.index("retriever", "new.csv")
    found = stages(score="logits").recommend("u1", 99)
    assert (found.items[0], found.items[-1]) == (1, 3)


def test_the_ranker_sees_items_that_only_a_newer_retriever_has(caplog):
    Path("items.csv").write_text(market.items_file(more="1,folk,0\n"))
    market.train(RETRIEVER, "newer", {"data_config.num_epochs": 1})
    both = stages(retriever="newer")
    row = {"user": "u48", "item": 1, "recent": [], "genre": "folk"}
    expected = both.ranker.predict([row])["probs"].to_pylist()
    assert both.recommend("u48", allow=[1]).scores == pytest.approx(expected, rel=1e-4)
    assert "no price for 1 items, such as 1," in caplog.text


def test_several_tasks_multiply_and_context_comes_from_the_request():
    clicks = pd.read_csv("clicks.csv")
    clicks.assign(buy=clicks.click, hour=clicks.index % 2).to_csv("clicks.csv", index=False)
    towers = "".join(
        f'task_towers {{ tower_name: "{name}" label_name: "{label}" dnn {{ hidden_units: 4 }} }}'
        for name, label in (("ctr", "click"), ("cvr", "buy"))
    )
    text = RANKER.partition("eval_config")[0].replace(
        'label_fields: "click"',
        """label_fields: ["click", "buy"] input_fields { input_name: "hour" input_type: INT32 }
        input_fields { input_name: "buy" input_type: INT32 }""",
    )
    text = text.replace(
        "  features {",
        'features { input_names: "hour" num_buckets: 2 embedding_dim: 2 } features {',
        1,
    )
    text += f"""model_config {{
      model_class: "SimpleMultiTask" simple_multi_task {{ {towers} }}
      feature_groups {{ group_name: "all" feature_names: ["hour", "price", "recent_genres"] }}
    }}"""
    market.train(text, "tasks", {"data_config.num_epochs": 1})
    both = stages("tasks")
    assert (both.score, both.features) == ("probs_ctr*probs_cvr", ["hour"])
    [row] = both.ranker.predict([{"item": 2, "hour": 1, "recent": []}]).to_pylist()
    found = both.recommend(features={"hour": 1}, allow=[2])
    assert found.scores == pytest.approx([row["probs_ctr"] * row["probs_cvr"]])
    with pytest.raises(InputError, match="also needs hour"):
        both.recommend("u1")


@pytest.mark.parametrize(
    ("score", "cause"),
    [("prob", "Did you mean probs"), ("__import__('os')", "not an allowed function"), ("", "ends")],
)
def test_a_faulty_score_is_refused(score, cause):
    with pytest.raises(InputError, match=f"--score.*{cause}"):
        stages(score=score)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('key: "item"', 'key: "click" key_column: "item"', 'does not read "item"'),
        ('history { input_name: "recent" max_len: 3 }', "", "is a history to the retriever"),
        ('"user" input_type: STRING', '"user" input_type: INT64', "field user: 'u0'"),
    ],
)
def test_models_that_do_not_fit_are_refused(old, new, cause):
    if "INT64" in new:
        for file in map(Path, ("users.csv", "clicks.csv")):
            file.write_text(file.read_text().replace("\nu", "\n"))
    market.train(RANKER.replace(old, new), "other", {"data_config.num_epochs": 1})
    with pytest.raises(InputError, match=cause):
        stages("other")


def test_the_command_ranks_for_a_user_and_for_a_file(capsys):
    def run(*flags):
        command = ["recommend", "retriever", "--ranker=ranker", "--candidates=9", "--k=3"]
        assert status_of([*command, *flags]) == 0
        return capsys.readouterr().out

    both = stages(candidates=9)
    assert json.loads(run("--user=u1", "--json"))["items"] == both.recommend("u1", 3).items
    Path("some.csv").write_text("user,likes\nu1,soul\nu2,rock\n")
    run("--input_path=some.csv", "--output_path=top.csv")
    top = pd.read_csv("top.csv")
    assert top["rank"].tolist() == [1, 2, 3] * 2
    assert top.item[:3].tolist() == both.recommend("u1", 3, features={"likes": "soul"}).items
    assert "48 users" in run("--output_path=all.parquet")


def test_a_request_with_no_user_takes_nobodys_attributes():
    for file in map(Path, ("users.csv", "clicks.csv", "events.csv")):
        file.write_text(file.read_text().replace("\nu", "\n") + ",\n" * (file.stem == "users"))
    edits = {"data_config.num_epochs": 1, "data_config.input_fields[0].input_type": "INT64"}
    market.train(RETRIEVER, "first", edits)
    market.train(RANKER, "second", edits)
    both = stages("second", "first", score="probs + retrieval_score")
    assert (
        both.recommend(recent=[2])
        == both.recommend(999, recent=[2])
        == both.recommend("x", recent=[2])
    )
