import pytest

from shardrec import load_config
from shardrec.config.ledger import Ledger
from shardrec.training.feed import Feed
from shardrec.training.learner import Learner

CONFIG = """
train_config {
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.02 } } }
  }
}
data_config {
  input_type: CSVInput
  batch_size: 40
  label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "item" input_type: STRING }
  input_fields { input_name: "city" input_type: STRING }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "seen" input_type: STRING }
}
feature_config {
  features { input_names: "user" feature_type: IdFeature hash_bucket_size: 50 embedding_dim: 4 }
  features { input_names: "item" feature_type: IdFeature hash_bucket_size: 50 embedding_dim: 4 }
  features { input_names: "city" feature_type: IdFeature hash_bucket_size: 50 embedding_dim: 2 }
  features { input_names: "price" feature_type: RawFeature }
  features { input_names: "seen" feature_type: SequenceFeature
             hash_bucket_size: 50 embedding_dim: 4 }
}
model_config {
  model_class: "RankModel"
  feature_groups { group_name: "ids" feature_names: ["user", "item"] }
  feature_groups { group_name: "uneven" feature_names: ["user", "city", "item"] }
  feature_groups { group_name: "numbers" feature_names: "price" }
  feature_groups { group_name: "history" feature_names: ["item", "seen"] }
  backbone { BLOCKS }
}
"""


class Built:
    """A model with the given backbone, and one batch of 40 rows."""

    def __init__(self, folder, blocks, edits=None):
        rows = [f"{i % 2},u{i % 6},i{i % 5},c{i % 3},{i},i{i % 4}|i{i % 7}\n" for i in range(40)]
        (folder / "rows.csv").write_text("".join(rows))
        (folder / "model.config").write_text(CONFIG.replace("BLOCKS", blocks))
        self.ledger = Ledger(load_config(folder / "model.config", edits))
        self.learner = Learner(self.ledger.root)
        self.model = self.learner.model
        self.batch = next(iter(Feed(self.model, str(folder / "rows.csv"), threads=1)))

    def output(self, training=False):
        """What the backbone gives for the batch."""
        network, lookup = self.model.network.train(training), self.model.tables.lookup(self.batch)
        return network.body.bottom(*(read(lookup) for read in network.readers)).detach()

    def losses(self, steps):
        return [self.learner.step(self.batch, report=True)["total_loss"] for _ in range(steps)]


@pytest.fixture
def build(tmp_path):
    return lambda blocks, edits=None: Built(tmp_path, blocks, edits)
