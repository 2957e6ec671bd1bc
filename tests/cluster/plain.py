"""A model without batch norm or dropout, which any number of ranks must train alike."""

import numpy as np
from services import clicks
from whole_tables import states

from shardrec.artifacts.model_dir import find_checkpoint, load_model
from shardrec.config import save

GLOBAL = 24
RATE = "learning_rate { constant_learning_rate { learning_rate: 0.02 } }"
ADAGRAD = {"train_config.optimizer_config[0]": f"adagrad_optimizer {{ {RATE} }}"}
PLAIN = {
    "train_input_path": "rows.tsv",
    "data_config.shuffle": True,
    "data_config.num_epochs": 1,
    "train_config.num_steps": 0,
    "train_config.replicated_rows": 50,  # Items and days are replicated, and users sharded.
    "train_config.gradient_clipping_by_norm": 0.5,
    "model_config.embedding_regularization": 0.001,
    "model_config.model_class": "DCN",
    "model_config.dcn": """
        deep_tower { input: "all" dnn { hidden_units: 8 use_bn: false } }
        cross_tower { input: "all" cross_num: 1 }
        final_dnn { hidden_units: 8 use_bn: false }
        l2_regularization: 0.001""",
}


def write_config(ranks, edits=None):
    """To `model.config`, for so many ranks."""
    edits = PLAIN | {"data_config.batch_size": GLOBAL // ranks} | (edits or {})
    save(clicks.config("model", edits), "model.config")


def weights(path):
    checkpoint = find_checkpoint(path)
    model, found = load_model(checkpoint), checkpoint.dense() | checkpoint.training().arrays
    for name, state in states(model.tables).items():
        found |= {name: state.rows, f"{name}/ids": state.ids}
    return found


def assert_same_weights(one, other):
    first, second = weights(one), weights(other)
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], rtol=0, atol=1e-5, err_msg=name)
