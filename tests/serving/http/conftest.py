"""A small click model, and servers for it."""

import numpy as np
import pytest
from services.model_server import served

import shardrec

CONFIG = """
train_config {
  save_checkpoints_steps: 5
  keep_checkpoint_max: 0
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.02 } } }
  }
}
data_config {
  input_type: CSVInput
  label_fields: "click"
  batch_size: 32
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "item" input_type: INT32 }
  input_fields { input_name: "price" input_type: FLOAT default_val: "0.5" }
  input_fields { input_name: "seen" input_type: STRING }
}
feature_config {
  features { input_names: "user" feature_type: IdFeature hash_bucket_size: 5000 embedding_dim: 4 }
  features { input_names: "item" feature_type: IdFeature num_buckets: 40 embedding_dim: 4 }
  features { input_names: "price" feature_type: RawFeature normalizer_fn: "tf.math.log1p" }
  features { input_names: "seen" feature_type: TagFeature num_buckets: 40 embedding_dim: 4 }
}
model_config {
  model_class: "MultiTower"
  feature_groups { group_name: "all" feature_names: ["user", "item", "price", "seen"] }
  multi_tower { towers { input: "all" dnn { hidden_units: 16 } } final_dnn { hidden_units: 8 } }
}
"""


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    return lambda *given, **named: served(tmp_path_factory.mktemp("server"), *given, **named)


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("clicks"), np.random.default_rng(0)
    (folder / "model.config").write_text(CONFIG)
    lines = [
        f"{item % 2},u{user},{item},{user / 40},{item}|{user}\n"
        for user, item in random.integers(40, size=(500, 2))
    ]
    (folder / "train.csv").write_text("".join(lines))

    def train(model_dir, steps, edits=None):
        paths = {"model_dir": str(model_dir), "train_input_path": str(folder / "train.csv")}
        edits = paths | {"train_config.num_steps": steps} | (edits or {})
        config = shardrec.load_config(folder / "model.config", edits)
        shardrec.train(config, threads=1, continue_train=True)
        return model_dir

    return train


@pytest.fixture(scope="session")
def clicks(train, tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), 10)


@pytest.fixture
def rows():
    return [
        {"user": f"u{n * 7}", "item": n * 5, "price": n / 4, "seen": f"{n}|3"} for n in range(12)
    ]
