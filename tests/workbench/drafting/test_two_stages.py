"""From events to a served retriever and ranker, with no edit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared

import shardrec as library

FLAGS = "--user=user", "--item=item", "--time=at"
SERVE = "serve", "recommender/retriever", "--ranker", "recommender/ranker"


@pytest.fixture
def events():
    """User uN mostly likes the 30 items of genre N % 4, and of all items the low numbers."""
    random = np.random.default_rng(0)
    numbers, rows = np.arange(120), []
    for user in range(200):
        weights = np.where(numbers % 4 == user % 4, 30, 1) / (numbers + 40)
        for item in random.choice(120, 12, replace=False, p=weights / weights.sum()):
            stars = 5 if item % 4 == user % 4 else 1
            rows.append((f"u{user}", item, stars, 1_700_000_000 + 86_400 * random.integers(100)))
    events = pd.DataFrame(rows, columns=["user", "item", "stars", "at"])
    days = pd.to_datetime(events["at"], unit="s").dt.strftime("%d/%m/%Y")
    events.assign(at=days).to_csv("events.csv", index=False)
    pd.DataFrame({"id": numbers, "genre": [*"abcd"] * 30}).to_csv("items.csv", sep=";", index=False)
    users = {"user": [f"u{user}" for user in range(200)], "age": np.arange(200) % 4 * 10 + 20}
    pd.DataFrame(users).to_parquet("users.parquet")
    return events


def precisions(recommend, events):
    """Of the served top 10 and of the most popular, among each user's items of the latest tenth."""
    is_late = events["at"] >= events["at"].quantile(0.9, interpolation="higher")
    past, hits = events[~is_late], []
    popular = past["item"].value_counts().index
    for user, items in events[is_late].groupby("user")["item"]:
        unseen = popular[~popular.isin(past["item"][past["user"] == user])]
        hits.append([items.isin(top).sum() for top in (recommend(user=user), unseen[:10])])
    return np.mean(hits, axis=0) / 10


def recommending(client):
    return lambda **request: client.post("/recommend", json=request).json()["items"]


def test_five_commands_beat_most_popular_and_offer_a_new_item(
    events, init, train, shardrec, serving
):
    found = init("events.csv", *FLAGS, "--users=users.parquet", "--items=items.csv")
    assert found["columns"] == {"age": "number", "genre": "category"}
    for config in found["configs"]:
        train(config)
    Path("items.csv").write_text(Path("items.csv").read_text() + "500;b\n")
    assert shardrec("index", "recommender/retriever", "--items=items.csv").status == 0
    with serving(*SERVE) as client:
        recommend = recommending(client)
        ours, popular = precisions(recommend, events)
        assert ours > 2 * popular
        assert 500 in recommend(user="u1", k=30) and 500 not in recommend(user="u2", k=30)


def test_the_rankers_rows_know_nothing_of_the_future(events, init):
    init("events.csv", *FLAGS)
    events["at"] -= events["at"] % 86_400
    past, late = (pd.read_parquet(f"recommender/ranker_{it}.parquet") for it in ("train", "eval"))
    assert past["at"].max() < late["at"].min() == events["at"].quantile(0.9, interpolation="higher")
    rows = pd.concat([past, late])
    assert rows["chosen"].sum() == len(events) < len(rows) / 3
    debuts = events.groupby("item")["at"].min()
    by_user = dict(list(events.sort_values("at", kind="stable").groupby("user")))
    for row in rows.sample(400, random_state=0).itertuples():
        own = by_user[row.user]
        assert list(row.recent) == own["item"][own["at"] < row.at].astype(str).tolist()[-10:]
        assert debuts[row.item] <= row.at
        assert row.chosen == (row.item in own["item"][own["at"] <= row.at].values)


def test_labelled_events_need_no_negatives_and_only_the_liked_make_a_history(events, init, train):
    others = events.assign(item=(events["item"] + events.index % 3 + 1) % 120)
    events = pd.concat([events, others])
    events["stars"] = np.where(events["item"] % 4 == events["user"].str[1:].astype(int) % 4, 5, 1)
    events.to_csv("events.csv", index=False)
    found = init("events.csv", *FLAGS, "--label=stars>3", "--items=items.csv")
    rows = pd.read_parquet("recommender/ranker_train.parquet")
    assert len(rows) < len(events) and set(rows["stars"]) == {0, 1}
    assert all(
        int(it) % 4 == int(row.user[1:]) % 4 for row in rows.itertuples() for it in row.recent
    )
    first, second = map(train, found["configs"])
    assert first["recall@10"] > 2 * first["popular/recall@10"] and second["auc"] > 0.9
    stages = library.TwoStages(*map(library.load, found["configs"].values()))
    assert {item % 4 for item in stages.recommend("u3").items} == {3}


def test_an_event_with_no_item_is_named_by_its_line(events, shardrec):
    Path("events.csv").write_text(Path("events.csv").read_text() + "u1,,5,20/01/2024\n")
    assert "line 2402: field item is empty" in shardrec("init", "events.csv", *FLAGS).err
    assert not Path("recommender").exists()


@needs_shared
def test_movielens_in_five_commands(init, train, shardrec, serving):
    ratings, movies = (SHARED / f"data/ml-latest-small/{it}.csv" for it in ("ratings", "movies"))
    flags = "--user=userId", "--item=movieId", "--time=timestamp", f"--items={movies}"
    for config in init(ratings, *flags)["configs"]:
        train(config)
    new = "900001,Star Wars: Episode VIII - The Last Jedi (2017),Action|Adventure|Sci-Fi\n"
    Path("movies.csv").write_bytes(movies.read_bytes() + new.encode())
    assert shardrec("index", "recommender/retriever", "--items=movies.csv").status == 0
    events = pd.read_csv(ratings).set_axis(["user", "item", "stars", "at"], axis=1)
    with serving(*SERVE) as client:
        recommend = recommending(client)
        ours, popular = precisions(recommend, events)
        print(f"precision@10: {ours:.3f}; most popular: {popular:.3f}")
        assert ours > popular
        assert 900001 in recommend(recent=[260, 1196, 1210], k=10)
