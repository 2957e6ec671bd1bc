"""One set of rows with every feature type, and the model that each service must arrive at."""

import numpy as np

import shardrec
from shardrec.config import edit, parse_config

BATCH = 16
FIELDS = {
    "click": "INT32",
    "user": "STRING",
    "item": "INT64",
    "price": "FLOAT",
    "vector": "STRING",
    "tags": "STRING",
    "history": "STRING",
    "likes": "STRING",
    "day": "STRING",
}
_DECLARED = "".join(
    f'input_fields {{ input_name: "{n}" input_type: {t} }}' for n, t in FIELDS.items()
)
_HASHED = "hash_bucket_size: 100 embedding_dim: 4"
_SETTINGS = {
    "user": f'input_names: "user" feature_type: IdFeature {_HASHED}',
    "item": 'input_names: "item" feature_type: IdFeature num_buckets: 20 embedding_dim: 4',
    "price": 'input_names: "price" feature_type: RawFeature boundaries: 0.4 embedding_dim: 4',
    "day": 'input_names: "day" feature_type: IdFeature embedding_dim: 4 '
    'vocab_list: ["0101", "0102"]',
    "vector": 'input_names: "vector" feature_type: RawFeature raw_input_dim: 2',
    "tags": f'input_names: "tags" feature_type: TagFeature {_HASHED}',
    "history": f'input_names: "history" feature_type: SequenceFeature {_HASHED} '
    "sequence_combiner { attention {} }",
    "pair": f'input_names: ["user", "day"] feature_type: ComboFeature {_HASHED}',
    "liked": f'input_names: ["day", "likes"] feature_type: LookupFeature {_HASHED} '
    'kv_separator: ":"',
    "dear": 'input_names: "price" feature_type: ExprFeature expression: "price>0.5"',
}
_FEATURES = "".join(f'features {{ feature_name: "{n}" {own} }}' for n, own in _SETTINGS.items())
CONFIG = f"""
train_config {{
  optimizer_config {{
    adam_optimizer {{ learning_rate {{ constant_learning_rate {{ learning_rate: 0.02 }} }} }}
  }}
}}
eval_config {{ metrics_set {{ auc {{}} }} }}
export_config {{ exporter_type: "none" }}
data_config {{
  input_type: CSVInputEx separator: "\\t" label_fields: "click" batch_size: {BATCH} shuffle: false
  {_DECLARED}
}}
feature_config {{ {_FEATURES} }}
model_config {{
  model_class: "MultiTower"
  feature_groups {{
    group_name: "all" wide_deep: DEEP
    feature_names: {list(_SETTINGS)}
  }}
  multi_tower {{
    towers {{ input: "all" dnn {{ hidden_units: 8 }} }}
    final_dnn {{ hidden_units: 4 }}
  }}
}}
"""


def _rows(count):
    random, users = np.random.default_rng(0), ["007", "7", 'say "hi"', "it's", "用户", "NA", None]

    def words(letter):
        return "|".join(f"{letter}{n}" for n in random.integers(9, size=random.integers(4))) or None

    return [
        {
            "click": int(random.random() < (0.2 if item % 2 else 0.8)),
            "user": users[random.integers(len(users))],
            "item": item,
            "price": None if row % 11 == 0 else int(random.integers(64)) / 64,
            "vector": f"{row % 5}|0.5",
            "tags": words("t"),
            "history": words("h"),
            "likes": f"0101:{row % 3}|0102:{row % 4}",
            "day": "0101" if row < count // 2 else "0102",
        }
        for row, item in enumerate(random.integers(20, size=count).tolist())
    ]


ROWS = _rows(20 * BATCH)
STEPS = len(ROWS) // BATCH


def line(row, separator="\t"):
    return separator.join("" if value is None else str(value) for value in row.values())


def text(rows=ROWS):
    return "".join(line(row) + "\n" for row in rows)


def config(model_dir, edits):
    usual = {"model_dir": str(model_dir), "train_config.num_steps": STEPS}
    return edit(parse_config(CONFIG), usual | edits)


def train(model_dir, edits, **options):
    return shardrec.train(config(model_dir, edits), threads=1, progress=False, **options)


def scores(model):
    return shardrec.load(model, threads=1).predict(ROWS)["logits"].to_pylist()
