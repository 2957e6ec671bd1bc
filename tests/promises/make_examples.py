"""Store one small example of each format, as this release writes it, from made-up rows.

    python tests/promises/make_examples.py

Run it once for a release that changes a format. The examples of a release are never made again:
they stand for the files that its users have.
"""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import chdir, closing, suppress
from importlib import metadata
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

from promises.examples import EXAMPLES, SPACE, outcomes

import shardrec
from shardrec import records
from shardrec.artifacts.rule_tables import Machine, write_tables
from shardrec.cli import main
from shardrec.sharding import RuleTable

# Bundles and checkpoints note absolute paths, so they are made under one that tells nothing.
WORKSHOP = Path("/tmp/shardrec-examples")
EVENTS = """
train_input_path: "events.csv"
data_config {
  with_header: true
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" }
  input_fields { input_name: "item" input_type: INT64 }
  input_fields { input_name: "time" input_type: INT64 }
  input_fields { input_name: "tags" }
}
"""
ITEMS = """
data_config {
  batch_size: 20
  input_fields { input_name: "price" input_type: FLOAT }
  side_tables { input_path: "items.csv" key: "item" fields: "price" }
}
feature_config {
  features { input_names: "user" hash_bucket_size: 1000 embedding_dim: 4 }
  features { input_names: "item" num_buckets: 40 embedding_dim: 4 }
  features { input_names: "price" feature_type: RawFeature embedding_dim: 4 }
}
train_config {
  num_steps: 4
  keep_checkpoint_max: 1
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.05 } } }
  }
}
export_config { exporter_type: "none" }
"""
RETRIEVAL = 'retrieval { user_field: "user" item_field: "item" time_field: "time" k: 3 }'
RANKER = """
eval_input_path: "events.csv"
data_config { label_fields: "click" }
feature_config {
  features {
    input_names: "tags" feature_type: TagFeature vocab_list: ["a", "b", "c"] embedding_dim: 4
  }
  features {
    feature_name: "keyed" input_names: "user" hash_bucket_size: 1 embedding_dim: 4
    ev_params { filter_freq: 4 steps_to_live: 100 }
  }
}
model_config {
  model_class: "DeepFM"
  feature_groups { group_name: "wide" feature_names: ["user", "item"] wide_deep: WIDE }
  feature_groups { group_name: "deep" feature_names: ["user", "item", "price", "tags", "keyed"] }
  deepfm { dnn { hidden_units: 4 use_bn: false } }
}
eval_config { metrics_set { auc {} } }
"""
RETRIEVER = """
model_config {
  model_class: "DSSM"
  feature_groups { group_name: "user" feature_names: "user" }
  feature_groups { group_name: "item" feature_names: ["item", "price"] }
  dssm { user_tower { dnn { hidden_units: 4 } } item_tower { dnn { hidden_units: 4 } } }
  loss_type: SOFTMAX_CROSS_ENTROPY
}
"""
WALS = (
    'data_config { num_epochs: 2 } model_config { model_class: "WALS" wals { embedding_dim: 4 } }'
)


def write_inputs():
    random = np.random.default_rng(0)
    rows = []
    for time in range(200):
        user = int(random.integers(16))
        item = int(user % 2 * 12 + random.integers(14))
        click = int(random.random() < (0.8 if item % 3 else 0.1))
        rows.append([click, f"u{user}", item, time, str(random.choice(["a", "b|c", ""]))])
    write_csv("events.csv", "click,user,item,time,tags", rows)
    write_csv("items.csv", "item,price", [[item, item % 3 / 2] for item in range(26)])
    write_csv("new_items.csv", "item,price", [[30, 0.25], [2, 0.75]])
    texts = {
        "ranker": ITEMS + RANKER,
        "retriever": ITEMS + RETRIEVAL + RETRIEVER,
        "wals": RETRIEVAL + WALS,
    }
    for name, text in texts.items():
        Path(f"{name}.config").write_text(f'model_dir: "{name}"{EVENTS}{text}\n')


def write_csv(name, header, rows):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows), ""]))


def write_models():
    """The first version is from step 4. An update takes it to step 7, and so does the second."""
    edits = {"train_config.incr_save_config.fs.relative": True}
    for steps, precision in (4, "fp32"), (7, "int8"):
        config = shardrec.load_config("ranker.config", edits | {"train_config.num_steps": steps})
        shardrec.train(config, continue_train=True, threads=1, progress=False)
        shardrec.export("ranker", "versions", versioned=True, precision=precision)
        shardrec.promote("versions")
    shardrec.train("wals.config", threads=1, progress=False)
    shardrec.train("retriever.config", threads=1, progress=False)
    shardrec.export("retriever", "bundle", precision="fp16")
    shardrec.index("bundle", "new_items.csv", add=True)
    shutil.rmtree("retriever")


def write_study():
    with suppress(SystemExit):
        main(["tune", "ranker.config", "--model_dir=study", "--trials=2", "--space", SPACE])
    with closing(sqlite3.connect(next(Path("study").glob("*.db")))) as database:
        database.executescript("PRAGMA page_size = 512; VACUUM")


def write_records():
    rows = [
        {"id": n, "name": f"row {n}", "weight": n / 4, "ids": [n] * (n % 3 + 1), "raw": bytes([n])}
        for n in range(6)
    ]
    Path("records").mkdir()
    sizes = {"header_size": 1 << 14, "page_size": 1 << 15}
    with records.Writer("records/rows.mindrecord", index=["id"], **sizes) as writer:
        writer.write(rows)


def write_rule_tables():
    tables = {"pool": RuleTable([[1000, 8, 0.125], [0, 0, 1]]), "als": RuleTable(0.25)}
    write_tables(Path("rule_tables.json"), {Machine("Example CPU", 2): tables})


if __name__ == "__main__":
    if (folder := EXAMPLES / metadata.version("shardrec")).exists():
        sys.exit(f"{folder} exists. Raise the release's version first.")
    os.environ["SHARDREC_RULE_TABLES"] = "off"
    WORKSHOP.mkdir()
    try:
        with chdir(WORKSHOP):
            for write in write_inputs, write_models, write_study, write_records, write_rule_tables:
                write()
        # TensorBoard's files are not ours, and have the host in their names.
        left_out = shutil.ignore_patterns("events.out.*", "eval_val", ".*")
        shutil.copytree(WORKSHOP, folder, ignore=left_out)
        with chdir(WORKSHOP):
            recorded = {name: outcome() for name, outcome in outcomes.items()}
        (folder / "expected.json").write_text(json.dumps(recorded, indent=1) + "\n")
    finally:
        shutil.rmtree(WORKSHOP)
