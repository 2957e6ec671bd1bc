"""Train a config in EasyRec, from its text file, and print one JSON object.

    EASYREC_PYTHON real_easyrec.py CONFIG THREADS SECONDS

It stops after that many seconds of steps. With 0 it trains to the end and evaluates. Otherwise it
writes no checkpoint, which spares it writing every table before its first step.
"""

import json
import os
import sys
import time

import tensorflow.compat.v1 as tf
from easy_rec.python import main
from easy_rec.python.utils import config_util, estimator_utils

WARM_UP_STEPS = 2


class Stopwatch(tf.train.SessionRunHook):
    def __init__(self, seconds):
        self.seconds, self.times = seconds, []

    def after_run(self, context, values):
        self.times.append(time.perf_counter())
        if len(self.times) == 1:
            print("first step", file=sys.stderr, flush=True)
        timed = self.times[WARM_UP_STEPS - 1 :]
        if timed and 0 < self.seconds <= timed[-1] - timed[0]:
            context.request_stop()

    def steps_per_second(self):
        timed = self.times[WARM_UP_STEPS - 1 :]
        return (len(timed) - 1) / (timed[-1] - timed[0])


def run(path, threads, seconds):
    config = config_util.get_configs_from_pipeline_file(path)
    config.train_config.intra_op_parallelism_threads = threads
    config.train_config.inter_op_parallelism_threads = threads
    if seconds:
        for event in ("after_create_session", "before_run", "after_run", "end"):
            setattr(estimator_utils.CheckpointSaverHook, event, lambda *_: None)
    features = config_util.get_compatible_feature_configs(config)

    def reader(files):
        return main._get_input_fn(config.data_config, features, files, pipeline_config=config)

    estimator, watch = main._create_estimator(config)[0], Stopwatch(seconds)
    steps = config.train_config.num_steps or None
    estimator.train(reader(config.train_input_path), hooks=[watch], max_steps=steps)
    result = {"samples_per_second": watch.steps_per_second() * config.data_config.batch_size}
    if not seconds:
        metrics = estimator.evaluate(reader(config.eval_input_path))
        if aucs := [float(value) for name, value in metrics.items() if name.startswith("auc")]:
            result["auc_moving"] = sum(aucs) / len(aucs)
    return result


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))), flush=True)
    os._exit(0)  # Its readers' threads may never end.
