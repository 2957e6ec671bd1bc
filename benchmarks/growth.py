"""How CPU time and peak memory grow with ten times the rows, features or items.

Each size has a process of its own, which first runs a tiny job, so that imports and loading kernels
are not counted. Memory is the peak of the resident set, above where the stage began.
"""

import argparse
import contextlib
import ctypes
import gc
import io
import json
import logging
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import shardrec
from shardrec.cli.app import main as command_line

TINY = {"rows": 2000, "features": 10, "items": 200}
USUAL = {"rows": 100_000, "features": 100, "items": 10_000}

RANKER = """
train_input_path: "rows.csv" eval_input_path: "few.csv" model_dir: "run"
train_config {{
  save_checkpoints_steps: 1000000
  optimizer_config {{ adam_optimizer {{ learning_rate {{ constant_learning_rate {{}} }} }} }}
}}
eval_config {{ metrics_set {{ auc {{}} }} }}
export_config {{ exporter_type: "none" }}
data_config {{
  input_type: CSVInput with_header: true label_fields: "y" batch_size: 512 num_epochs: 1
  input_fields {{ input_name: "y" input_type: INT32 }} {fields}
}}
feature_config {{ {features} }}
model_config {{
  model_class: "DeepFM"
  feature_groups {{ group_name: "wide" wide_deep: WIDE feature_names: {names} }}
  feature_groups {{ group_name: "deep" wide_deep: DEEP feature_names: {names} }}
  deepfm {{ dnn {{ hidden_units: [32, 16] }} }}
}}
"""
RETRIEVER = """
train_input_path: "rows.csv" model_dir: "run"
data_config {
  input_type: CSVInput with_header: true num_epochs: 2
  input_fields { input_name: "user" input_type: INT64 }
  input_fields { input_name: "item" input_type: INT64 }
}
retrieval { user_field: "user" item_field: "item" holdout: LAST }
model_config { model_class: "WALS" wals { embedding_dim: 64 } }
"""
USERS = 2000


def ranking_stages(rows, features):
    """Half of the features are ids, of which there are more as there are more rows."""
    random, names = np.random.default_rng(0), [f"f{number}" for number in range(features)]
    table = pa.table(
        {"y": random.integers(2, size=rows)}
        | {name: random.integers(rows // 10, size=rows) for name in names[::2]}
        | {name: random.random(rows).round(3) for name in names[1::2]}
    ).select(["y", *names])
    pyarrow.csv.write_csv(table, "rows.csv")
    pyarrow.csv.write_csv(table[:1000], "few.csv")
    kinds = ("STRING", "IdFeature hash_bucket_size: 1000000"), ("FLOAT", "RawFeature")
    fields, declared = "", ""
    for number, name in enumerate(names):
        input_type, kind = kinds[number % 2]
        fields += f'input_fields {{ input_name: "{name}" input_type: {input_type} }}\n'
        declared += f'features {{ input_names: "{name}" embedding_dim: 4 feature_type: {kind} }}\n'
    Path("job.config").write_text(RANKER.format(fields=fields, features=declared, names=names))
    edits = {f"feature_config.features[input_names[0]={n}].embedding_dim": 4 for n in names}
    return {
        "load and edit": lambda: shardrec.load_config("job.config", edits),
        "init": lambda: run("init rows.csv --label y --output drafted.config"),
        "check": lambda: run("check job.config --threads 1"),
        "train": lambda: run("train job.config --threads 1"),
        "predict": lambda: run(
            "predict run --input_path rows.csv --output_path scores.parquet --threads 1"
        ),
        "export": lambda: run("export run --export_dir bundle --threads 1"),
    }


def retrieval_stages(items):
    """The users stay the same, and each item is chosen five times."""
    random = np.random.default_rng(0)
    chosen = random.permutation(np.arange(items).repeat(5))
    table = pa.table({"user": random.integers(USERS, size=len(chosen)), "item": chosen})
    pyarrow.csv.write_csv(table, "rows.csv")
    Path("job.config").write_text(RETRIEVER)

    def recommend():
        model = shardrec.load("run", threads=1)
        for user in range(200):
            model.recommend(user, k=10)

    return {
        "train": lambda: run("train job.config --threads 1"),
        "export": lambda: run("export run --export_dir bundle --threads 1"),
        "recommend": recommend,
    }


STAGES = {
    "rows": lambda rows: ranking_stages(rows, 6),
    "features": lambda features: ranking_stages(2000, features),
    "items": retrieval_stages,
}


def run(command):
    try:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            command_line(command.split())
    except SystemExit as ended:
        if ended.code:
            sys.exit(f"{command} failed.\n{output.getvalue()}")


def megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(axis, size):
    """Each stage's CPU seconds and megabytes."""
    found = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, stage in STAGES[axis](size).items():
            gc.collect()
            pa.default_memory_pool().release_unused()
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
            start, before = time.process_time(), megabytes("VmRSS")
            stage()
            found[name] = time.process_time() - start, megabytes("VmHWM") - before
    return found


def in_own_process(axis, size):
    command = [sys.executable, __file__, "--measure", axis, str(size)]
    return json.loads(subprocess.check_output(command))


def main(axes):
    print("| ten times the | stage | CPU seconds | times | MB | times |\n" + "|---" * 6 + "|")
    for axis in axes:
        usual, larger = (in_own_process(axis, USUAL[axis] * times) for times in (1, 10))
        for name in usual:
            pairs = zip(usual[name], larger[name], (2, 0), strict=True)
            cells = [f"{a:.{n}f} to {b:.{n}f} | {b / max(a, 10**-n):.1f}" for a, b, n in pairs]
            print(f"| {axis} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("axes", nargs="*", default=list(STAGES), help=", ".join(STAGES))
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.axes) - set(STAGES):
        parser.error(f"there is no axis {unknown.pop()}")
    if options.measure:
        axis, size = options.measure
        logging.disable()
        measure(axis, TINY[axis])
        print(json.dumps(measure(axis, int(size))))
    else:
        main(options.axes)
