"""The half of record.py that runs under EasyRec's interpreter, on TensorFlow 2.12.

The graphs are put together as EasyRec's estimator does it. The variables are not trained but
drawn, away from their first values, so that a wrong formula shows in the results.
"""

import argparse
import contextlib
import io
import json
import logging
import os
import sys
import traceback
import zlib
from pathlib import Path

import numpy as np
import tensorflow
import tensorflow.compat.v1 as tf

# Some of EasyRec's modules use these without going through tf.compat.v1.
TF1_NAMES = (
    *("layers", "variable_scope", "get_variable", "AUTO_REUSE", "GraphKeys", "get_collection"),
    *("add_to_collection", "log", "to_float", "to_int32", "to_int64", "random_uniform"),
    *("random_normal", "truncated_normal", "truncated_normal_initializer", "diag", "diag_part"),
    *("glorot_uniform_initializer", "assert_less_equal", "logging", "gfile", "div"),
    *("is_numeric_tensor", "string_to_hash_bucket_fast", "Dimension", "matrix_diag_part"),
)


def drawn(name, shape):
    """A value for the variable that depends only on its name and shape."""
    random = np.random.RandomState(zlib.crc32(name.encode()))
    last = name.rpartition("/")[2]
    if "variance" in last or "gamma" in last or last.endswith("scale") or last == "sim_w":
        return random.uniform(0.6, 1.4, shape)
    if last == "embedding_weights":
        return random.normal(0, 0.4, shape)
    if len(shape) > 1:
        return random.normal(0, 1 / np.sqrt(np.prod(shape[:-1])), shape)
    return random.normal(0, 0.2, shape)


class Graph:
    """EasyRec's input and model in one mode, over the rows in file order."""

    def __init__(self, mode):
        from easy_rec.python import main
        from easy_rec.python.model.easy_rec_model import EasyRecModel
        from easy_rec.python.utils import config_util

        os.environ["tf.estimator.mode"] = mode  # noqa: SIM112  EasyRec reads this name.
        tf.keras.backend.clear_session()
        tf.reset_default_graph()
        tf.keras.backend.set_learning_phase(int(mode == "train"))
        tf.train.get_or_create_global_step()
        self.config = config = config_util.get_configs_from_pipeline_file("pipeline.config")
        config.data_config.shuffle = False
        features = config_util.get_compatible_feature_configs(config)
        read = main._get_input_fn(config.data_config, features, "rows.csv", pipeline_config=config)
        self.rows = tf.data.make_initializable_iterator(read(mode))
        batch = self.rows.get_next()
        inputs, labels = (batch, None) if mode == "infer" else batch
        self.model = EasyRecModel.create_class(config.model_config.model_class)(
            config.model_config, features, inputs, labels, is_training=mode == "train"
        )
        self.model.build_predict_graph()

    def start(self, values):
        """A session with the variables set. Those that `values` lacks are drawn, and added."""
        # Optimizing a graph takes longer than running it twice.
        options = tf.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
        options.graph_options.rewrite_options.disable_meta_optimizer = True
        session, feed, setters = tf.Session(config=options), {}, []
        for variable in tf.global_variables():
            setters.append(variable.initializer)
            if variable.dtype.is_floating:
                name, shape, part = whole_of(variable)
                if name not in values:
                    values[name] = np.asarray(drawn(name, shape), np.float32)
                feed[variable.initializer.inputs[1]] = values[name][part]
        session.run(setters, feed)
        session.run([tf.local_variables_initializer(), tf.tables_initializer()])
        session.run(self.rows.initializer)
        return session


def whole_of(variable):
    """The name and shape of what a checkpoint holds, and where in it this variable lies."""
    if info := variable._save_slice_info:
        part = tuple(slice(at, at + n) for at, n in zip(info.var_offset, info.var_shape))  # noqa: B905
        return info.full_name, tuple(info.full_shape), part
    return variable.op.name, tuple(variable.shape.as_list()), ()


def each_batch(session, fetches):
    with contextlib.suppress(tf.errors.OutOfRangeError):
        while True:
            yield session.run(fetches)


def plain(value):
    """For JSON, with a float32 in the fewest digits that name it."""
    if isinstance(value, dict):
        return {key: plain(value[key]) for key in sorted(value)}
    if isinstance(value, bytes):
        return value.decode()
    if np.ndim(value) if isinstance(value, np.ndarray) else isinstance(value, list):
        return [plain(item) for item in value]
    value = np.asarray(value)[()]
    return float(str(value)) if value.dtype.kind == "f" else value.item()


def outputs(values):
    graph = Graph("infer")
    fetches = graph.model.build_output_dict()
    with graph.start(values) as session:
        batches = list(each_batch(session, fetches))
    rows = {name: [row for b in batches for row in np.atleast_1d(b[name])] for name in fetches}
    return plain(rows), graph.config


def evaluation(values):
    graph = Graph("eval")
    losses = dict(graph.model.build_loss_graph())
    losses["total_loss"] = tf.add_n(list(losses.values()))
    metrics = dict(graph.model.build_metric_graph(graph.config.eval_config))
    metrics.update({f"loss/loss/{name}": tf.metrics.mean(loss) for name, loss in losses.items()})
    metrics["loss"] = metrics["loss/loss/total_loss"]
    with graph.start(values) as session:
        list(each_batch(session, [update for _, update in metrics.values()]))
        return plain(session.run({name: value for name, (value, _) in metrics.items()}))


def first_training_batch(values):
    """The losses and gradient norms, or None if two runs differ."""
    graph = Graph("train")
    losses = dict(graph.model.build_loss_graph())
    for name, collection in [
        ("regularization_loss", tf.GraphKeys.REGULARIZATION_LOSSES),
        ("variational_dropout_loss", "variational_dropout_loss"),
    ]:
        if terms := tf.get_collection(collection):
            losses[name] = tf.add_n([t.get() if hasattr(t, "get") else t for t in terms])
    losses["total_loss"] = tf.add_n(list(losses.values()))
    variables, squares = tf.trainable_variables(), {}
    for variable, gradient in zip(variables, tf.gradients(losses["total_loss"], variables)):  # noqa: B905
        name = whole_of(variable)[0]
        dense = tf.zeros(()) if gradient is None else tf.convert_to_tensor(gradient)
        squares[name] = squares.get(name, 0.0) + tf.reduce_sum(tf.square(dense))
    norms = {name: tf.sqrt(square) for name, square in squares.items()}
    fetches = {"losses": losses, "gradient_norms": norms}
    with graph.start(values) as session:
        first = plain(session.run(fetches))
        session.run(graph.rows.initializer)
        second = plain(session.run(fetches))
    for part in fetches:
        pair = [list(run[part].values()) for run in (first, second)]
        if not np.allclose(*pair, rtol=1e-6, atol=1e-7, equal_nan=True):
            return None
    return first


def record(implementation, keep_variables):
    import easy_rec

    values = dict(np.load("variables.npz")) if keep_variables else {}
    predicted, config = outputs(values)
    expected = {
        "easyrec_version": easy_rec.__version__,
        "implementation": implementation,
        "tensorflow_version": tf.__version__,
        "rows": max(map(len, predicted.values())),
        "batch_size": config.data_config.batch_size,
        "eval": evaluation(values),
        "outputs": predicted,
    }
    if training := first_training_batch(values):
        expected["train_first_batch"] = training
    lines = [f" {json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in expected.items()]
    np.savez_compressed("variables.npz", **values)
    Path("expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return "" if training else " (training is random, so it is left out)"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--source")
    parser.add_argument("--keep_variables", action="store_true")
    options = parser.parse_args()
    if options.source:
        sys.path.insert(0, options.source)
    tf.disable_eager_execution()
    for name in TF1_NAMES:
        if not hasattr(tensorflow, name):
            setattr(tensorflow, name, getattr(tf, name))
    tensorflow.strings.split = tf.strings.split
    logging.disable(logging.ERROR)
    implementation = "alibaba/EasyRec" if options.source else "easy-cs-rec-custommodel"
    failures = 0
    for folder in options.folders:
        try:
            with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
                remark = record(implementation, options.keep_variables)
            print(f"recorded {folder}{remark}", flush=True)
        except Exception as error:
            failures += 1
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if "easy_rec" in frame.filename] or frames
            print(f"FAILED {folder}\n{''.join(traceback.format_list(own[-3:]))}", end="")
            print(f"{type(error).__name__}: {error!s:.1500}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
