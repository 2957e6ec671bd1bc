"""A small interactions file with a structure to learn, and a WALS config for it."""

import numpy as np

from shardrec.config import edit, parse_config
from shardrec.config.ledger import Ledger
from shardrec.retrieval.interactions import Interactions
from shardrec.retrieval.task import Task
from shardrec.sources import Layout

WIDTH = 6
CONFIG = f"""
data_config {{
  input_type: CSVInput with_header: true num_epochs: 6
  input_fields {{ input_name: "user" input_type: STRING }}
  input_fields {{ input_name: "item" input_type: INT64 }}
  input_fields {{ input_name: "time" input_type: INT64 }}
  input_fields {{ input_name: "plays" input_type: FLOAT }}
}}
retrieval {{ user_field: "user" item_field: "item" time_field: "time" holdout: LAST }}
model_config {{ model_class: "WALS" wals {{ embedding_dim: {WIDTH} }} }}
"""


def write_rows(path, rows, header="user,item,time,plays"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return str(path)


def clubs():
    """User uN chooses 10 of the 15 items of club N % 4. Club C's items are 100 * (C + 1) and on."""
    random = np.random.default_rng(0)
    return [
        (f"u{user}", 100 * (user % 4 + 1) + item, time, 1 + time % 3)
        for user in range(80)
        for time, item in enumerate(random.permutation(15)[:10].tolist())
    ]


def wals_config(folder, rows, edits=None):
    config = parse_config(CONFIG)
    config.model_dir = str(folder / "model")
    config.train_input_path = write_rows(folder / "rows.csv", rows)
    return edit(config, edits or {})


def interactions_of(config):
    root = Ledger(config).root
    task = Task(root, Layout.from_config(root.data_config))
    return Interactions(task, config.train_input_path, config.eval_input_path)
