"""Made-up clicks in a shop, in which it is known what matters, and a model of them."""

import csv
from pathlib import Path

import numpy as np

CONFIG = """
train_input_path: "train.csv"
eval_input_path: "eval.csv"
model_dir: "run"
train_config {
  save_checkpoints_steps: 1000
  save_summary_steps: 10
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.02 } } }
  }
}
eval_config { metrics_set { auc {} } }
data_config {
  input_type: CSVInput
  with_header: true
  label_fields: "click"
  batch_size: 128
  num_epochs: 2
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "item" input_type: INT32 }
  input_fields { input_name: "city" input_type: STRING default_val: "unknown" }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "seen" input_type: STRING }
}
feature_config {
  features { input_names: "user" feature_type: IdFeature hash_bucket_size: 50000 embedding_dim: 4 }
  features { input_names: "item" feature_type: IdFeature num_buckets: 40 embedding_dim: 4 }
  features { input_names: "city" feature_type: IdFeature hash_bucket_size: 9000 embedding_dim: 4 }
  features { input_names: "price" feature_type: RawFeature }
  features {
    input_names: "seen" feature_type: SequenceFeature separator: "|"
    hash_bucket_size: 9000 embedding_dim: 4
  }
}
model_config {
  model_class: "MultiTowerDIN"
  feature_groups {
    group_name: "all" feature_names: ["user", "item", "city", "price"] wide_deep: DEEP
  }
  seq_att_groups { group_name: "din" seq_att_map { key: "item" hist_seq: "seen" } }
  multi_tower {
    towers { input: "all" dnn { hidden_units: 16 use_bn: false } }
    din_towers { input: "din" dnn { hidden_units: [4, 1] use_bn: false } }
    final_dnn { hidden_units: 8 use_bn: false }
  }
}
"""


def columns(count, seed):
    """Items matter most, then prices, then whether "sale" was seen. Users and cities do not."""
    random = np.random.default_rng(seed)
    item, price = random.integers(20, size=count), random.random(count).round(3)
    sale = random.random(count) < 0.5
    logit = np.where(item % 2, -1.6, 1.6) - 4 * (price - 0.5) + np.where(sale, 0.8, -0.8)
    return {
        "click": (random.random(count) < 1 / (1 + np.exp(-logit))).astype(int),
        "spend": (logit + random.normal(size=count)).round(3),
        "kind": item % 3,
        "user": [f"u{user}" for user in random.integers(100, size=count)],
        "item": item,
        "city": random.choice(["Oslo", "Rome", "Lima", "Pune"], count),
        "price": price,
        "seen": [f"p{random.integers(5)}|{'sale' if on else 'home'}" for on in sale],
    }


def write(path, count=4000, seed=1, **changes):
    """Each change is a function from the columns to one of them."""
    made = columns(count, seed)
    made |= {name: change(made) for name, change in changes.items()}
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([list(made), *zip(*made.values(), strict=True)])
    return made


def lay_out(folder):
    (folder / "shop.config").write_text(CONFIG)
    write(folder / "train.csv")
    write(folder / "eval.csv", 1500, seed=2)
