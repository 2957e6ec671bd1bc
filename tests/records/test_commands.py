"""`shardrec records cat`, `info`, `verify` and `reindex`."""

import json

import pytest
from records.reference import FIXTURES, copy_fixture, ids, load_fixture, make_rows, write
from typer.testing import CliRunner

from shardrec.cli.records import app
from shardrec.errors import InputError


def run(*arguments, status=0):
    result = CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def cat(*arguments):
    return [json.loads(line) for line in run("cat", *arguments).splitlines()]


@pytest.mark.parametrize("name", ["arrays", "all_types", "multi_shard"])
def test_cat_prints_json_lines_in_read_order(name):
    path, _, expected = load_fixture(FIXTURES / name)
    assert cat(path) == cat(*path.parent.glob("data*")) == expected


def test_cat_filters_and_pages(tmp_path):
    path = write(tmp_path / "x", [*make_rows(20), make_rows(1, 20)[0] | {"name": "a=b"}], shards=2)
    assert ids(cat(path, "--where", "label=1", "--offset", 2, "--limit", 3)) == [7, 10, 13]
    assert cat(path, "--where", "label=1", "--where", "name=", "--columns", "id") == [
        {"id": 4},
        {"id": 16},
    ]
    assert ids(json.loads(run("cat", path, "--where", "name=a=b", "--json"))["rows"]) == [20]
    assert cat(path, "--where", "label=9") == []
    with pytest.raises(InputError, match="FIELD=VALUE"):
        cat(path, "--where", "label")


def test_info_gives_the_header_and_counts(tmp_path):
    path = write(tmp_path / "x", make_rows(7), shards=2, index=["label"])
    facts = json.loads(run("info", path, "--counts", "label", "--json"))
    assert (facts["rows"], facts["index_fields"], facts["checksums"]) == (7, ["label"], True)
    assert [shard["rows"] for shard in facts["shards"]] == [4, 3]
    assert facts["counts"][0] == {"value": 0, "rows": 3}
    lines = run("info", path, "--counts", "label").splitlines()
    assert {"rows: 7", "  history: int64[-1]", f"  {path}1: 3 rows", "  2: 2"} <= set(lines)


def test_verify_exits_1_until_reindex_mends_the_index(tmp_path):
    path, _, _ = copy_fixture("multi_shard", tmp_path)
    assert run("verify", path) == "ok: 61 rows (structure only: no checksums)\n"
    path.with_name("data.mindrecord1.db").unlink()
    path.with_name("data.mindrecord2.db").write_bytes(b"not a database" * 99)
    missing, broken = json.loads(run("verify", path, "--json", status=1))["faults"]
    assert "mindrecord1.db: is missing" in missing
    assert "mindrecord2.db: cannot be read" in broken
    assert len(json.loads(run("reindex", path, "--json"))["indexes"]) == 4
    assert json.loads(run("verify", path, "--json"))["ok"]
    path.write_bytes(path.read_bytes()[:100])
    assert "header: the file ends within it" in run("verify", path, status=1)
