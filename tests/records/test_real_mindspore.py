"""The real MindSpore reads and appends to what we write. It has an environment of its own."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from records.reference import FIXTURES, load_fixture, make_rows, plain, write
from support import SHARED

from shardrec import records

PYTHON = os.environ.get("SHARDREC_MINDSPORE_PYTHON")
pytestmark = pytest.mark.skipif(
    not PYTHON, reason="set SHARDREC_MINDSPORE_PYTHON to an interpreter that has mindspore"
)
FOLDERS = {
    meta.parent.name: meta.parent
    for root in (FIXTURES, SHARED / "mindrecord" / "fixtures")
    for meta in root.glob("*/meta.json")
}
OTHERS = ["defaults", "grown_header", "our_append", "renamed", "ends_in_encrypt"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """For each case: its first file, its schema, the rows written, and what MindSpore found."""
    root, index = tmp_path_factory.mktemp("interop"), ["label"]
    for name, folder in FOLDERS.items():
        path, meta, _ = load_fixture(folder)
        options = {"shards": meta["shard_count"], "index": meta["index_fields"]}
        write(root / name / "x", records.open(path).batches(), meta["schema"], **options)
    with records.Writer(root / "defaults" / "x") as writer:
        writer.write([{"id": i, "text": f"t{i}", "ids": [i, 2**40]} for i in range(3000)])
    write(root / "grown_header" / "x", [{"b": bytes([i + 1]) * 20_000} for i in range(120)], None)
    write(root / "our_append" / "x", make_rows(1500), shards=2, index=index)
    with records.Writer.append(root / "our_append" / "x") as writer:
        writer.write(make_rows(700, 1500))
    write(root / "renamed" / "old", make_rows(9), index=index).rename(root / "renamed" / "x")
    records.reindex(root / "renamed" / "x")
    write(root / "ends_in_encrypt" / "x", [{"s": "ENCRYPT"}], None, index=["s"])

    cases = {name: records.open(root / name / "x") for name in [*FOLDERS, *OTHERS]}
    rows = {name: plain(data) for name, data in cases.items()}
    rows |= {name: load_fixture(folder)[2] for name, folder in FOLDERS.items()}
    paths = {name: str(data.paths[0]) for name, data in cases.items()}
    output = subprocess.check_output(
        [PYTHON, Path(__file__).with_name("run_mindspore.py")],
        input=json.dumps(list(paths.values())).encode(),
    )
    found = json.loads(output.splitlines()[-1])
    return {n: (paths[n], data.schema, rows[n], found[paths[n]]) for n, data in cases.items()}


@pytest.mark.parametrize("name", [*FOLDERS, *OTHERS])
def test_mindspore_reads_our_rows(results, name):
    _, schema, rows, found = results[name]
    for column, field in schema.items():
        # Each of its readers is asked for what it gets right: FileReader turns some floats into
        # integers, and MindDataset drops final NULs and fills empty arrays.
        if field["type"].startswith("float") and "shape" not in field:
            readers = ["dataset"]
        elif "shape" not in field and field["type"].startswith("int"):
            readers = ["dataset", "reader"]
        else:
            whole = "shape" in field and all(np.size(row[column]) for row in rows)
            readers = ["reader", "dataset"] if whole else ["reader"]
        for reader in readers:
            assert [row[column] for row in found[reader]] == [row[column] for row in rows], column
    if "label" in schema:
        counts = {category["name"]: category["count"] for category in found["categories"]}
        assert counts == Counter(str(row["label"]) for row in rows)


@pytest.mark.parametrize("name", [*FOLDERS, *OTHERS])
def test_mindspores_append_to_our_set_is_no_damage(results, name):
    path, _, rows, _ = results[name]
    report = records.verify(path)
    assert report == {"ok": True, "faults": [], "rows": len(rows) + 1, "checksums": False}
    after = plain(records.open(path))
    assert [row for row in rows if row not in after] == []
