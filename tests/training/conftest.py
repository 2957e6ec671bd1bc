"""A small click model and its rows, to train many times over."""

import numpy as np
import pytest

import shardrec
from shardrec.artifacts.model_dir import ModelDir, find_checkpoint, load_model, step_of
from shardrec.config import edit
from shardrec.training.learner import Learner

CONFIG = """
train_input_path: "train.csv"
eval_input_path: "eval.csv"
train_config {
  num_steps: 30
  save_checkpoints_steps: 10
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.02 } } }
  }
}
eval_config { metrics_set { auc {} } }
data_config {
  input_type: CSVInput
  label_fields: "click"
  batch_size: 32
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "item" input_type: INT32 }
  input_fields { input_name: "price" input_type: FLOAT }
}
feature_config {
  features { input_names: "user" feature_type: IdFeature hash_bucket_size: 5000 embedding_dim: 4 }
  features { input_names: "item" feature_type: IdFeature num_buckets: 40 embedding_dim: 4 }
  features { input_names: "price" feature_type: RawFeature }
}
model_config {
  model_class: "MultiTower"
  feature_groups { group_name: "all" feature_names: ["user", "item", "price"] wide_deep: DEEP }
  multi_tower {
    towers { input: "all" dnn { hidden_units: 8 dropout_ratio: 0.2 } }
    final_dnn { hidden_units: 4 }
  }
}
"""


def write_rows(path, count, seed):
    """Even items are clicked more. Users are noise, and most evaluation users are new."""
    random = np.random.default_rng(seed)
    users, items = random.integers(1000, size=count), random.integers(20, size=count)
    clicks = random.random(count) < np.where(items % 2, 0.15, 0.85)
    rows = zip(clicks, users, items, random.random(count), strict=True)
    path.write_text("".join(f"{c:d},u{u},{i},{p:.3f}\n" for c, u, i, p in rows))


class Project:
    """Works in the current folder. An edit's path may leave out `train_config.`."""

    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch

    def config(self, model_dir, edits=None):
        tops = ("train_", "eval_", "export_config", "data_config", "feature_config", "model_")
        edits = {
            path if path.startswith(tops) else f"train_config.{path}": value
            for path, value in (edits or {}).items()
        }
        config = shardrec.load_config("model.config", {"model_dir": model_dir})
        optimizers = config.train_config.optimizer_config
        while f"train_config.optimizer_config[{len(optimizers)}]" in edits:
            optimizers.add()
        return edit(config, edits)

    def train(self, model_dir, edits=None, **options):
        return shardrec.train(self.config(model_dir, edits), threads=1, **options)

    def crash(self, step, model_dir, edits=None, **options):
        """Train until the power fails, in the step after this one."""
        real = Learner.step

        def failing(learner, *arguments, **keywords):
            if learner.steps == step:
                raise SystemError("the power failed")
            return real(learner, *arguments, **keywords)

        with self._monkeypatch.context() as patch, pytest.raises(SystemError, match="power"):
            patch.setattr(Learner, "step", failing)
            self.train(model_dir, edits, **options)

    def steps(self, model_dir):
        return [step_of(path) for path in ModelDir(model_dir).checkpoints()]

    def weights(self, path):
        model = load_model(find_checkpoint(path))
        weights = {name: value.detach().numpy() for name, value in model.variables.items()}
        for name, table in model.tables.tables.items():
            weights[name] = model.tables.rows(name, np.arange(table.buckets))
        return weights

    def differing(self, one, other):
        """The variables whose values differ between two models."""
        first, second = self.weights(one), self.weights(other)
        return {name for name in first if not np.array_equal(first[name], second[name])}

    def stored(self, path):
        """The bytes of every array in a checkpoint, optimizer state included."""
        files = find_checkpoint(path).path.glob("*.safetensors")
        return {file.name: file.read_bytes() for file in files}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.config").write_text(CONFIG)
    write_rows(tmp_path / "train.csv", 500, seed=1)
    write_rows(tmp_path / "eval.csv", 200, seed=2)
    return Project(monkeypatch)
