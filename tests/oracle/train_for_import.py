"""Train one small model with each optimizer, for the tests of import-checkpoint and --expect.

Run it under EasyRec's interpreter, in tests/data/imports. For each optimizer it keeps the
checkpoint of step 4, and the variables two steps later. It also exports the first model, and
scores the rows with EasyRec's own predictor.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from easy_rec.python import main
from easy_rec.python.inference.csv_predictor import CSVPredictor
from easy_rec.python.utils import config_util
from google.protobuf import text_format

RATE = "learning_rate { constant_learning_rate { learning_rate: 0.05 } }"
OPTIMIZERS = ("adam", "lazy_adam", "adamw", "adagrad", "momentum", "momentumw", "rms_prop", "ftrl")


def train(kind, scratch):
    config = config_util.get_configs_from_pipeline_file("pipeline.config")
    config.model_dir = scratch
    choice = config.train_config.optimizer_config[0]
    choice.Clear()
    text_format.Merge(f"{kind}_optimizer {{ {RATE} }}", choice)
    estimator, _ = main._create_estimator(config)
    features = config_util.get_compatible_feature_configs(config)
    rows = main._get_input_fn(config.data_config, features, "rows.csv", pipeline_config=config)
    estimator.train(rows, max_steps=6)
    Path(kind).mkdir(exist_ok=True)
    for pattern in ("model.ckpt-4.index", "model.ckpt-4.data-*"):
        for file in Path(scratch).glob(pattern):
            shutil.copy(file, kind)
    later = tf.train.load_checkpoint(f"{scratch}/model.ckpt-6")
    names = later.get_variable_to_shape_map()
    weights = [name for name in names if name.rpartition("/")[0] not in names and "/" in name]
    np.savez_compressed(f"{kind}/step_6.npz", **{name: later.get_tensor(name) for name in weights})
    return config


def export_and_score(config, scratch):
    config_util.save_pipeline_config(config, scratch)
    saved = main.export(f"{scratch}/export", config, f"{scratch}/model.ckpt-4")
    saved = saved.decode() if isinstance(saved, bytes) else saved
    shutil.copytree(f"{saved}/variables", "saved_model/variables", dirs_exist_ok=True)
    for folder, separator, workers in (("scores", "\x01", 2), ("scores_with_commas", ",", 1)):
        predictor = CSVPredictor(saved, config.data_config, output_sep=separator)
        for worker in range(workers):
            predictor.predict_impl(
                "rows.csv", folder, "ALL_COLUMNS", slice_id=worker, slice_num=workers
            )


for optimizer in OPTIMIZERS:
    with tempfile.TemporaryDirectory() as folder:
        trained = train(optimizer, folder)
        if optimizer == OPTIMIZERS[0]:
            export_and_score(trained, folder)
