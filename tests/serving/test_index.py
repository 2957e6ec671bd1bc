"""`shardrec index`."""

from pathlib import Path

import market
import numpy as np
import pytest
from support import ROOT

import shardrec
from shardrec.errors import DataError
from shardrec.serving.indexing import IndexResult

pytestmark = pytest.mark.usefixtures("in_market")


def index(model, text, **options):
    Path("new.csv").write_text(text)
    return shardrec.index(model, "new.csv", threads=1, **options)


def offered(model, user="u1"):
    found = shardrec.load(model, threads=1).recommend(user, k=999)
    return dict(zip(found.items, found.scores, strict=True))


@pytest.mark.parametrize("kind", ["model_dir", "bundle", "versions"])
def test_items_are_added_changed_and_withdrawn(kind):
    path = "retriever" if kind == "model_dir" else "export"
    if kind != "model_dir":
        shardrec.export("retriever", path, versioned=kind == "versions")
    if kind == "versions":
        shardrec.promote(path)
    before, old = offered(path), shardrec.load(path)
    folk = max(before.values())
    done = index(path, market.items_file(range(6, 128, 2), "1,folk,0\n4,folk,0\n"))
    assert done == IndexResult(items=63, added=1, withdrawn=2)
    kept = {item: score for item, score in before.items() if item > 4}
    assert offered(path) == pytest.approx(kept | {1: folk, 4: folk}, abs=1e-5)
    assert shardrec.load(path).version == old.version and 1 not in old.recommend("u1", 99).items
    shardrec.export(path, "again")
    assert offered("again") == offered(path)


def test_new_ids_leave_histories_and_held_out_rows_as_they_were():
    before = shardrec.evaluate("retriever")
    done = index("retriever", "item,genre,available\n1,folk,false\n-5,rock,0\n", add=True)
    assert done == IndexResult(items=64, added=2)
    assert shardrec.evaluate("retriever") == before


def test_a_withdrawn_item_keeps_its_attributes_for_histories():
    index("retriever", "item,genre\n1,soul\n", add=True)
    index("retriever", market.items_file())
    model = shardrec.load("retriever")
    assert 1 not in offered("retriever")
    assert model.recommend(recent=[1], include_seen=True) == model.recommend(
        recent=[6], include_seen=True
    )


def test_wals_takes_availability_but_no_new_item(caplog):
    config = shardrec.load_config(ROOT / "examples/retrieval/wals.config")
    config.model_dir, config.train_input_path = "wals", "ratings.csv"
    Path("ratings.csv").write_text(
        "userId,movieId,rating,timestamp\n" + "".join(f"{n % 3},{n % 7},1,{n}\n" for n in range(12))
    )
    shardrec.train(config, threads=1)
    done = index("wals", "movieId\n1\n2\n9\n")
    assert done == IndexResult(items=2, added=0, withdrawn=5, without_vector=1)
    assert "such as 9, are not recommended" in caplog.text
    assert sorted(shardrec.load("wals").recommend(0, include_seen=True).items) == [1, 2]


@pytest.mark.parametrize("path", ["ranker", "bundle"])
def test_a_ranking_model_takes_new_attributes(path):
    shardrec.export("ranker", "bundle")
    rows = [{"user": "u1", "item": item, "recent": "2"} for item in (1, 2, 4)]
    told = [rows[0] | {"genre": "rock", "price": 0.1}, rows[1] | {"price": 0.9}, rows[2]]
    expected = shardrec.load(path).predict(told)["probs"]
    assert index(path, "item,genre,price\n1,rock,0.1\n2,folk,0.9\n") == IndexResult(65, 1)
    np.testing.assert_array_equal(shardrec.load(path).predict(rows)["probs"], expected)


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("retriever", "item\n1\n", "no column genre"),
        ("retriever", "item,genre,available\n1,a,soon\n", "item 1: available is true"),
        ("retriever/export/final", "item,genre,available\n2,a,0\n", "leaves no item"),
        ("ranker", "item,genre,price\n1,a,inf\n", "item 1.*price"),
    ],
)
def test_a_faulty_file_changes_nothing(path, text, cause):
    def files():
        return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}

    before = files()
    with pytest.raises(DataError, match=cause):
        index(path, text)
    assert files() == before
