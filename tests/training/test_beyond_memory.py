"""Tables of twice the memory that a process is allowed.

The cap is RLIMIT_DATA, which any user can set. It counts all private memory and no shared mapping
of a file, whose pages the system can take back.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shardrec
from shardrec.artifacts.model_dir import find_checkpoint

WIDTH, ROOM = 128, 280 << 20
# Threads' stacks and the arenas of Arrow's allocator count against the cap, used or not.
LEAN = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
IMPORTED = "import shardrec.training.train; print(open('/proc/self/status').read())"
CONFIG = f"""
train_input_path: "rows.csv"
train_config {{
  optimizer_config {{
    adam_optimizer {{ learning_rate {{ constant_learning_rate {{ learning_rate: 0.02 }} }} }}
  }}
}}
export_config {{ exporter_type: "none" }}
eval_config {{ metrics_set {{ auc {{}} }} }}
data_config {{
  input_type: CSVInput label_fields: "click" batch_size: 250 num_epochs: 1
  auto_expand_input_fields: true
  input_fields {{ input_name: "click" input_type: INT32 }}
  input_fields {{ input_name: "c[1-26]" input_type: INT32 }}
}}
feature_config {{
  features {{
    input_names: "c1" shared_names: "c[2-26]" feature_type: IdFeature
    hash_bucket_size: 100000000 embedding_dim: {WIDTH}
  }}
}}
model_config {{
  model_class: "MultiTower"
  feature_groups {{ group_name: "all" feature_names: "c[1-26]" wide_deep: DEEP }}
  multi_tower {{
    towers {{ input: "all" dnn {{ hidden_units: 4 }} }} final_dnn {{ hidden_units: 4 }}
  }}
}}
"""
# It stops once, so that a checkpoint is also resumed under the cap.
CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, [int(sys.argv[1])] * 2)
import shardrec
from shardrec.errors import ConfigError

def train(edits, **options):
    config = shardrec.load_config("model.config", {"model_dir": "capped"} | edits)
    return shardrec.train(config, threads=1, **options)

try:
    train({})
except ConfigError as error:
    print(json.dumps(str(error)))
in_files = {"model_config.table_dir": "tables"}
train(in_files | {"train_config.num_steps": 10})
train(in_files, continue_train=True)
shardrec.export("capped", "bundle", threads=1)
print(json.dumps(shardrec.evaluate("bundle", eval_input_path="few.csv", threads=1)))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    shutil.rmtree(tmp_path)  # It holds gigabytes.


def python(*arguments):
    command = [sys.executable, "-c", *arguments]
    child = subprocess.run(command, env=os.environ | LEAN, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return child.stdout


def fingerprints(path):
    """For each table, a sum that any changed bit alters, and the order of rows does not."""
    sums = {}
    for name, part in find_checkpoint(path).table_parts():
        bits = np.hstack([part.rows, part.state["m"], part.state["v"]]).view(np.uint32)
        own = bits @ np.arange(1, 2 * bits.shape[1], 2, dtype=np.uint64)
        sums[name] = (sums.get(name, 0) + int(own @ (2 * part.ids + 1).view(np.uint64))) % 2**64
    return sums


@pytest.mark.usefixtures("folder")
def test_tables_in_files_train_to_the_same_weights_under_a_cap_of_half_their_size():
    cap = ROOM + 1024 * int(python(IMPORTED).partition("VmData:")[2].split()[0])
    random, count = np.random.default_rng(0), int(2.15 * cap / (26 * 3 * 4 * WIDTH))
    rows = pd.DataFrame(random.integers(20 * count, size=(count, 27)))
    rows[0] %= 2
    rows.to_csv("rows.csv", header=False, index=False)
    rows[:500].to_csv("few.csv", header=False, index=False)
    Path("model.config").write_text(CONFIG)
    shardrec.train(shardrec.load_config("model.config", {"model_dir": "free"}), threads=1)
    refusal, metrics = map(json.loads, python(CAPPED, str(cap)).splitlines())

    assert "This run cannot fit" in refusal
    free, capped = find_checkpoint("free"), find_checkpoint("capped")
    assert sum(capped.table_rows().values()) * 3 * 4 * WIDTH > 2 * cap
    assert fingerprints("capped") == fingerprints("free")
    assert all((capped.dense()[name] == values).all() for name, values in free.dense().items())
    assert metrics == pytest.approx(shardrec.evaluate("free", eval_input_path="few.csv", threads=1))
    assert not Path("tables").exists()
