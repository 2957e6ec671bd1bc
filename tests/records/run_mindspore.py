"""Run by MindSpore's interpreter: reads each set named on standard input, then appends to it."""

import base64
import json
import sys

import mindspore.dataset as ds
import numpy as np
from mindspore.mindrecord import FileReader, FileWriter, MindPage


def as_json(value):
    if isinstance(value, np.ndarray) and value.dtype.kind == "S":
        value = value.item()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value.tolist()


def examine(path):
    rows = list(FileReader(path).get_next())
    dataset = ds.MindDataset(path, shuffle=False, num_parallel_workers=1)
    found = {
        "reader": rows,
        "dataset": list(dataset.create_dict_iterator(num_epochs=1, output_numpy=True)),
    }
    if "label" in rows[0]:
        pages = MindPage(path)
        pages.category_field = "label"
        found["categories"] = json.loads(pages.read_category_info())["categories"]
    floats = [
        name for name, f in FileReader(path).schema().items() if f["type"].startswith("float")
    ]
    row = {n: float(v) if n in floats and np.ndim(v) == 0 else v for n, v in rows[-1].items()}
    writer = FileWriter.open_for_append(path)
    writer.write_raw_data([row])
    writer.commit()
    return found


print(json.dumps({path: examine(path) for path in json.load(sys.stdin)}, default=as_json))
