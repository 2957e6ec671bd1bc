"""Recommending with two towers that read features, and no history."""

import pyarrow.parquet as pq
import pytest
from retrieval_support import clubs, write_rows

import shardrec
from shardrec.config import parse_config
from shardrec.errors import DataError

CONFIG = """
data_config {
  input_type: CSVInput with_header: true batch_size: 64 num_epochs: 8
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "item" input_type: INT64 }
  input_fields { input_name: "town" input_type: STRING }
  input_fields { input_name: "age" input_type: INT32 }
  input_fields { input_name: "club" input_type: INT32 }
  negative_sampler_from_data { num_sample: 32 }
}
retrieval { user_field: "user" item_field: "item" }
feature_config {
  features { input_names: "town" hash_bucket_size: 100000 embedding_dim: 8 }
  features { input_names: "age" num_buckets: 3 embedding_dim: 2 }
  features { input_names: "club" num_buckets: 5 embedding_dim: 8 }
}
model_config {
  model_class: "DSSM" loss_type: SOFTMAX_CROSS_ENTROPY
  feature_groups { group_name: "user" feature_names: ["town", "age"] }
  feature_groups { group_name: "item" feature_names: "club" }
  dssm {
    user_tower { dnn { hidden_units: 8 } } item_tower { dnn { hidden_units: 8 } }
    simi_func: INNER_PRODUCT scale_simi: false
  }
}
train_config {
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.03 } } }
  }
}
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("towns"), parse_config(CONFIG)
    rows = [(user, item, f"t{item // 100}", 1, item // 100) for user, item, *_ in clubs()]
    config.train_input_path = write_rows(folder / "rows.csv", rows, "user,item,town,age,club")
    config.model_dir = str(folder / "model")
    shardrec.train(config, threads=1)
    return shardrec.load(config.model_dir, threads=1)


def clubs_of(items):
    return {item // 100 for item in items}


def test_given_features_take_the_place_of_the_stored_ones(model):
    stored, moved = (model.recommend("u1", 5, features=f) for f in (None, {"town": "t4", "age": 1}))
    assert (stored.basis, clubs_of(stored.items)) == ("user", {2})
    assert (moved.basis, clubs_of(moved.items)) == ("features", {4})
    with pytest.raises(DataError, match="age"):
        model.recommend(features={"town": "t4"})


def test_with_no_history_in_the_model_recent_items_stand_for_an_unknown_user(model):
    found = model.recommend("new", 14, recent=[300])
    assert (found.basis, set(found.items)) == ("recent", set(range(301, 315)))
    assert model.recommend("u1", recent=[300]).basis == "user"


def test_a_file_of_users_may_give_their_features(model, tmp_path):
    users = write_rows(tmp_path / "users.csv", [("a", "t3", 1), ("u1", "t1", 1)], "user,town,age")
    assert model.recommend_files(users, tmp_path / "top.parquet", 2) == {"features": 2}
    assert [
        item // 100 for item in pq.read_table(tmp_path / "top.parquet")["item"].to_pylist()
    ] == [3, 3, 1, 1]


@pytest.mark.parametrize(
    ("side", "header", "row"),
    [("user", "user,town,age", ("a", "t3", 1)), ("item", "item,club", (9, 2))],
)
def test_vectors_need_only_their_own_towers_columns(model, tmp_path, side, header, row):
    model.export_vectors(
        side, tmp_path / "v.parquet", write_rows(tmp_path / "in.csv", [row], header)
    )
    expected = model.predict([{"item": 9, "town": "t3", "age": 1, "club": 2}])[f"{side}_tower_emb"]
    (found,) = pq.read_table(tmp_path / "v.parquet").to_pylist()
    assert found == {side: row[0], "vector": pytest.approx(expected[0].as_py(), abs=1e-6)}
