"""Writes `partitioned/` and `export/` beside this file. Needs TensorFlow 2.12.

Every variable counts up from 0. `deepfm/` is a tiny EasyRec model trained on synthetic rows.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

os.chdir(Path(__file__).parent)
tf.disable_v2_behavior()


def counting(shape, dtype=np.float32):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def sliced(name, shape, parts, axis, dtype=np.float32):
    variable = tf.get_variable(
        name,
        shape,
        tf.as_dtype(dtype),
        tf.zeros_initializer(),
        partitioner=tf.fixed_size_partitioner(parts, axis),
    )
    values = np.array_split(counting(shape, dtype), parts, axis)
    return [part.assign(value) for part, value in zip(variable, values, strict=True)]


with tf.device("/cpu:0"):
    fill = sliced("table/embedding_weights", (200, 2), 3, 0)
    fill += sliced("long", (17000,), 2, 0, np.int8)
    tf.Variable(np.int64(7), name="global_step")
    tf.Variable("not a number", name="note")
with tf.device("/cpu:1"):
    fill += sliced("columns", (2, 5), 2, 1)
    tf.Variable(counting((3,), np.float16), name="half")
    tf.Variable(tf.cast(counting((3,)), tf.bfloat16), name="brain")
    for number, rows in enumerate(np.array_split(counting((23, 2)), 11)):
        tf.Variable(rows, name=f"by_name/part_{number}")

for folder in ("partitioned", "export"):
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir()
with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
    session.run(tf.global_variables_initializer())
    session.run(fill)
    saver = tf.train.Saver(sharded=True, save_relative_paths=True)
    saver.save(session, "partitioned/model.ckpt", 7, write_meta_graph=False)

with tf.Graph().as_default(), tf.Session() as session:
    rows = tf.placeholder(tf.float32, (None, 2))
    logits = rows @ tf.Variable(counting((2, 3)), name="output/kernel")
    session.run(tf.global_variables_initializer())
    tf.saved_model.simple_save(session, "export/1700000000", {"rows": rows}, {"logits": logits})
