"""A small trained model, and random changes to the kinds of file that models are stored in."""

import io
import json

import numpy as np
from fuzz.mutations import EDGES, mutated_bytes, mutated_json, mutated_text
from safetensors.numpy import load, save

import shardrec
from shardrec.config import parse_config
from shardrec.embedding import records

CONFIG = """
train_input_path: "rows.csv"
model_dir: "run"
train_config {
  num_steps: 6 save_checkpoints_steps: 1000
  optimizer_config {
    adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.02 } } }
    use_moving_average: true
  }
  incr_save_config { sparse_save_steps: 2 fs { incr_save_dir: "updates" relative: false } }
}
export_config { exporter_type: "none" }
data_config {
  input_type: CSVInput label_fields: "click" batch_size: 8
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "item" input_type: INT32 }
  input_fields { input_name: "city" input_type: STRING }
  input_fields { input_name: "kind" input_type: STRING }
  side_tables { input_path: "items.csv" key: "item" fields: "kind" }
}
feature_config {
  features {
    input_names: "user" feature_type: IdFeature hash_bucket_size: 500 embedding_dim: 4
    ev_params { filter_freq: 2 steps_to_live: 17 }
  }
  features { input_names: "item" feature_type: IdFeature num_buckets: 40 embedding_dim: 4 }
  features { input_names: "city" feature_type: IdFeature vocab_file: "cities.txt" embedding_dim: 2 }
  features { input_names: "kind" feature_type: IdFeature hash_bucket_size: 9 embedding_dim: 4 }
}
model_config {
  model_class: "MultiTower"
  feature_groups { group_name: "all" feature_names: ["user", "item", "city", "kind"] }
  multi_tower { towers { input: "all" dnn { hidden_units: 4 } } final_dnn { hidden_units: 2 } }
}
"""
ROWS = [{"user": f"u{n * n % 61}", "item": n % 40, "city": "abc"[n % 3]} for n in range(64)]
TYPES = ["f2", "f4", "f8", "i1", "i4", "i8", "u4", "u8", "?"]


def work_in(folder, patch):
    patch.chdir(folder)
    # Room that is reserved would count as memory, and would hide an overrun.
    patch.setattr(records, "_RESERVED_FLOATS", 1024)


def train(folder, steps, **options):
    (folder / "cities.txt").write_text("a\nb\nc\n")
    (folder / "items.csv").write_text("item,kind\n" + "".join(f"{n},k{n % 5}\n" for n in range(40)))
    lines = (f"{row['item'] % 2},{row['user']},{row['item']},{row['city']}\n" for row in ROWS)
    (folder / "rows.csv").write_text("".join(lines))
    config = parse_config(CONFIG)
    config.train_config.num_steps = steps
    return shardrec.train(config, threads=1, device="cpu", progress=False, **options)


def scores(predictor):
    return predictor.predict(ROWS)["logits"].to_pylist()


def mutated_array(rng, array):
    match rng.randrange(7):
        case 0:
            return array.astype(rng.choice(TYPES))
        case 1:
            return np.array(rng.choice([array.ravel(), array[None], array[..., None], array.T, 1]))
        case 2 if array.ndim:
            parts = [
                array[1:],
                array[:1],
                array[:0],
                array[..., :1],
                np.concatenate([array, array]),
            ]
            return rng.choice(parts).copy()
        case 3:
            return np.resize(array.ravel()[: rng.randint(1, 3)], array.shape)
    array = array.copy()
    if array.size:
        edge = rng.choice(EDGES) * rng.choice([1, -1]) % 2**64
        odd = rng.choice([np.nan, np.inf, 3e38, -1]) if array.dtype.kind == "f" else np.uint64(edge)
        array.flat[rng.randrange(array.size)] = np.array(odd).astype(array.dtype)
    return array


def mutated_tensors(rng, data):
    """A safetensors file, most often still a well-formed one."""
    length = int.from_bytes(data[:8], "little")
    header = json.loads(data[8 : 8 + length])
    arrays, notes = dict(sorted(load(data).items())), header.get("__metadata__")
    name, roll = rng.choice(list(arrays)), rng.random()
    if roll < 0.1:
        return mutated_bytes(rng, data)
    if roll < 0.2:
        if roll < 0.14:  # Types that NumPy lacks, in as many bytes.
            kind, size = rng.choice([("BF16", 2), ("F8_E4M3", 1), ("F8_E8M0", 1)])
            header[name] |= {"dtype": kind, "shape": [arrays[name].nbytes // size]}
        text = json.dumps(header if roll < 0.14 else mutated_json(rng, header)).encode()
        return len(text).to_bytes(8, "little") + text + data[8 + length :]
    if roll < 0.4 and notes:
        key = rng.choice(sorted(notes))
        notes = rng.choice([None, *[notes | {key: _json_file(rng, notes[key]).decode()}] * 9])
    elif roll > 0.9:
        array = arrays.pop(name)
        if roll > 0.95:
            arrays[mutated_text(rng, name)] = array
    else:
        arrays[name] = mutated_array(rng, arrays[name])
    return save({key: np.array(array, order="C") for key, array in arrays.items()}, notes)


def _json_file(rng, text):
    return json.dumps(mutated_json(rng, json.loads(text))).encode()


def mutated_file(rng, name, data):
    if name.endswith(".safetensors"):
        return mutated_tensors(rng, data)
    if name.endswith(".json") and rng.random() < 0.9:
        return _json_file(rng, data)
    if name.endswith(".npy") and rng.random() < 0.7:
        np.save(out := io.BytesIO(), mutated_array(rng, np.load(io.BytesIO(data))))
        return out.getvalue()
    return mutated_bytes(rng, data)
