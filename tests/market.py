"""A small market in three tables, where each user chooses items of the genre that it likes."""

from pathlib import Path

import numpy as np

import shardrec
from shardrec.config import edit, parse_config

USERS, ITEMS, GENRES = 48, 64, ["jazz", "folk", "rock", "soul"]

COMMON = """
train_config {
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.03 } } }
  }
}
data_config {
  input_type: CSVInput
  with_header: true
  batch_size: 64
  num_epochs: 6
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "item" input_type: INT64 }
  input_fields { input_name: "likes" }
  input_fields { input_name: "genre" default_val: "none" }
  input_fields { input_name: "recent" }
  input_fields { input_name: "recent_genres" }
  history { input_name: "recent" max_len: 3 }
  side_tables { input_path: "users.csv" key: "user" key_column: "id" fields: "likes" }
  side_tables {
    input_path: "items.csv" key: "item" fields: "genre"
    lists { input_name: "recent_genres" keys: "recent" field: "genre" }
  }
  DATA
}
feature_config {
  features { input_names: "likes" hash_bucket_size: 1000 embedding_dim: 4 }
  features { input_names: "genre" hash_bucket_size: 1000 embedding_dim: 4 }
  features {
    input_names: "recent_genres" feature_type: TagFeature hash_bucket_size: 1000 embedding_dim: 4
  }
  FEATURES
}
"""
RETRIEVER = (
    COMMON.replace(
        "DATA", "negative_sampler_from_data { num_sample: 16 log_q_correction: false }"
    ).replace("FEATURES", "")
    + """
train_input_path: "events.csv"
retrieval { user_field: "user" item_field: "item" holdout: LAST }
model_config {
  model_class: "DSSM"
  feature_groups { group_name: "user" feature_names: ["likes", "recent_genres"] }
  feature_groups { group_name: "item" feature_names: "genre" }
  dssm {
    user_tower { dnn { hidden_units: 8 } }
    item_tower { dnn { hidden_units: 8 } }
    simi_func: INNER_PRODUCT
    scale_simi: false
  }
  loss_type: SOFTMAX_CROSS_ENTROPY
}
"""
)
RANKER = (
    COMMON.replace(
        "DATA",
        """label_fields: "click"
        input_fields { input_name: "click" input_type: INT32 }
        input_fields { input_name: "price" input_type: FLOAT default_val: "0.5" }""",
    )
    .replace("FEATURES", 'features { input_names: "price" feature_type: RawFeature }')
    .replace('fields: "genre"\n', 'fields: ["genre", "price"]\n')
    + """
train_input_path: "clicks.csv"
eval_input_path: "clicks.csv"
eval_config { metrics_set { auc {} } }
model_config {
  model_class: "MultiTower"
  feature_groups { group_name: "all" feature_names: ["likes", "recent_genres", "genre", "price"] }
  multi_tower {
    towers { input: "all" dnn { hidden_units: 8 use_bn: false } }
    final_dnn { hidden_units: 8 use_bn: false }
  }
}
"""
)


def genre_of(number):
    return GENRES[number % len(GENRES)]


def price_of(item):
    return item / 128


def items_file(items=range(0, 2 * ITEMS, 2), more=""):
    """Ids are even, which leaves room for new ones between them."""
    rows = (f"{item},{genre_of(item // 2)},{price_of(item)}\n" for item in items)
    return "item,genre,price\n" + "".join(rows) + more


def write_tables():
    """The user u48 has no events. Cheap items are the ones that are clicked."""
    random = np.random.default_rng(0)
    users = (f"u{user},{genre_of(user)}\n" for user in range(USERS + 1))
    Path("users.csv").write_text("id,likes\n" + "".join(users))
    Path("items.csv").write_text(items_file())
    events = (
        f"u{user},{2 * (4 * place + user % 4)}\n"
        for user in range(USERS)
        for place in random.permutation(ITEMS // 4)[:6]
    )
    Path("events.csv").write_text("user,item\n" + "".join(events))
    clicks = (
        f"u{user % USERS},{2 * item},{2 * a}|{2 * b},{int(item < ITEMS // 2)}\n"
        for user, item, a, b in random.integers(ITEMS, size=(512, 4))
    )
    Path("clicks.csv").write_text("user,item,recent,click\n" + "".join(clicks))


def config_of(text, model_dir, edits=None):
    return edit(parse_config(text), {"model_dir": model_dir} | (edits or {}))


def train(text, model_dir, edits=None):
    return shardrec.train(config_of(text, model_dir, edits), threads=1, progress=False)
