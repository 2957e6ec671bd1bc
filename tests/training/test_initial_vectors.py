"""Tables that start from vectors made elsewhere."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from whole_tables import states

import shardrec
from shardrec.artifacts.model_dir import find_checkpoint, load_model
from shardrec.errors import InputError
from shardrec.sources.vector_files import read_vectors

USER, ITEM = "feature_config.features[0]", "feature_config.features[1]"
USERS = "input_layer/user_embedding/embedding_weights"
IDS, VALUES = ["007", 'a "b", c', "é"], np.arange(12, dtype=np.float32).reshape(3, 4) / 8 - 1
WIDE = pd.DataFrame(VALUES, pd.Index(IDS, name="user_id"))
TEXTS = [",".join(map(str, row)) for row in VALUES]
EASYREC = "".join(f"{name}\t{text}\n" for name, text in zip(IDS, TEXTS, strict=True))
FORMS = {
    "easyrec.txt": lambda path: path.write_text(EASYREC),
    "titled.txt": lambda path: path.write_text(f"My vectors\n\nid\temb\n{EASYREC}\n\t\n"),
    "counted.txt": lambda path: path.write_text(f"3 4\n{EASYREC}"),
    "easyrec.gz": lambda path: path.write_bytes(gzip.compress(EASYREC.encode())),
    "excel.csv": lambda path: WIDE.to_csv(path, encoding="utf-8-sig", lineterminator="\r\n"),
    "semicolons.csv": lambda path: WIDE.add_prefix("e").to_csv(path, sep=";"),
    "bare.tsv": lambda path: WIDE.to_csv(path, sep="\t", header=False),
    "lists.csv": lambda path: pd.DataFrame({"id": IDS, "v": VALUES.tolist()}).to_csv(
        path, index=False
    ),
    "lists.parquet": lambda path: pd.DataFrame({"v": list(VALUES), "id": IDS}).to_parquet(path),
    "text.parquet": lambda path: pd.DataFrame({"id": IDS, "v": TEXTS}).to_parquet(path),
    "wide.parquet": lambda path: WIDE.add_prefix("e").to_parquet(path),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_vectors(tmp_path, name):
    FORMS[name](tmp_path / name)
    ((ids, values, _),) = read_vectors(str(tmp_path / name), 4)
    assert (ids.to_pylist(), values.tolist()) == (IDS, VALUES.tolist())


def start(project, text, edits=None, feature=USER, folder="run"):
    """The tables after a run that leaves them as they began."""
    Path("vectors.tsv").write_bytes(text if isinstance(text, bytes) else text.encode())
    fixed = {f"{feature}.initial_vectors_path": "vectors.tsv", "freeze_gradient": ["_embedding/"]}
    project.train(folder, fixed | {"num_steps": 1} | (edits or {}))
    return load_model(find_checkpoint(folder)).tables


COMBO = {f"{USER}.feature_type": "ComboFeature", f"{USER}.feature_name": "user"}


@pytest.mark.parametrize(
    ("edits", "suffix"),
    [
        ({}, ""),
        ({f"{USER}.ev_params.filter_freq": 9, f"{USER}.table_dir": "tables"}, ""),
        ({f"{USER}.hash_bucket_size": 0, f"{USER}.vocab_list": ["x", *IDS]}, ""),
        (COMBO | {f"{USER}.input_names": ["user", "item"]}, "_X_3"),
    ],
)
def test_ids_go_through_the_features_own_indexer(project, edits, suffix):
    tables = start(project, EASYREC.replace("\t", f"{suffix}\t"), edits)
    rows = [{"user": name, "item": 3, "price": 0} for name in IDS]
    ids = np.ravel(shardrec.feature_ids(project.config("run", edits), rows)["user"])
    np.testing.assert_array_equal(tables.rows(next(iter(tables.tables)), ids), VALUES)


def test_collisions_and_unmatched_ids_are_counted_and_the_first_vector_wins(project, caplog):
    text = "5\t1,1,1,1\n40\t2,2,2,2\n5\t3,3,3,3\n-1\t4,4,4,4\n"
    state = states(start(project, text, feature=ITEM))[USERS.replace("user", "item")]
    assert (state.ids.tolist(), state.rows.tolist()) == ([5], [[1] * 4])
    assert "line 2: '40': from here on, 2 of 4 vectors" in caplog.text
    assert "line 3: '5': from here on, 1 of 4 vectors" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t1,2,3,4\n\n2\t1,2,3\n", "line 3: 3 values follow the id, .* embedding_dim is 4"),
        ("1;0,5;0,5;0,5;0,5\n", "Decimals take a point"),
        ("1\t1,2,x,4\n", "line 1: 'x' is not a finite number"),
        ("1\t1,2,3,1e60\n", "line 1: '1e60' is not a finite number"),
        ("shoe\t1,2,3,4\n", 'line 1: an id of "item"'),
        ("99\t1,2,3,4\n", "all its ids are empty, or outside"),
        ("", "holds no vector"),
        ("1\t1,2,3,4\n".encode("utf-16"), "neither Parquet nor UTF-8"),
    ],
)
def test_a_bad_file_is_refused_by_train_and_by_check(project, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        start(project, text, feature=ITEM)
    config = project.config("run", {f"{ITEM}.initial_vectors_path": "vectors.tsv"})
    assert shardrec.check(config, threads=1).faults == [str(refusal.value)]


def test_a_checkpoint_wins_over_the_file_unless_it_is_filtered_out(project):
    project.train("first", {"num_steps": 2})
    trained, tuning = project.weights("first")[USERS], {"fine_tune_checkpoint": "first"}
    np.testing.assert_allclose(
        start(project, EASYREC, tuning).rows(USERS, np.arange(5000)), trained
    )
    tuning["model_config.restore_filters"] = ["user_embedding"]
    rows = states(start(project, EASYREC, tuning, folder="filtered"))[USERS].rows
    assert sorted(rows.tolist()) == VALUES.tolist()
