"""Code written for mindspore.mindrecord works with only its import changed."""

import json

import pytest
from records.reference import FIXTURES, SCHEMA, ids, load_fixture, make_rows, plain

from shardrec import records
from shardrec.errors import InputError
from shardrec.records import FileReader, FileWriter, MindPage


def test_write_append_and_read(tmp_path):
    writer = FileWriter(file_name=str(tmp_path / "x"), shard_num=2, overwrite=True)
    assert writer.add_schema(SCHEMA, "about") == 0
    writer.write_raw_data([row | {"extra": object()} for row in make_rows(5)])
    assert writer.commit() is None
    writer = FileWriter.open_for_append(str(tmp_path / "x1"))
    writer.write_raw_data(make_rows(3, 5))
    writer.commit()
    reader = FileReader(file_name=str(tmp_path / "x0"), num_consumer=2)
    assert (reader.len(), reader.schema()) == (8, SCHEMA)
    first = next(reader.get_next())
    assert plain([first, *reader.get_next()]) == plain(make_rows(8))
    assert list(reader.get_next()) == []
    info = records.open(tmp_path / "x").info()
    assert (info["index_fields"], info["description"]) == (
        ["id", "label", "name", "score"],
        "about",
    )
    reader = FileReader([str(tmp_path / "x1")], columns=["id"])
    assert next(reader.get_next()) == {"id": 3}
    reader.close()
    assert list(reader.get_next()) == []


def test_calls_out_of_order_are_refused(tmp_path):
    writer = FileWriter(tmp_path / "x")
    with pytest.raises(InputError, match="Call add_schema first"):
        writer.write_raw_data(make_rows(1))
    writer.add_schema(SCHEMA)
    with pytest.raises(InputError, match="one schema"):
        writer.add_schema(SCHEMA)
    writer.add_index(["name"])
    writer.commit()
    with pytest.raises(InputError, match="once writing has begun"):
        writer.set_page_size(1 << 20)
    assert (FileReader(tmp_path / "x").len(), MindPage(tmp_path / "x").candidate_fields) == (
        0,
        ["name"],
    )


def test_pages_of_a_category_in_mindspores_files():
    path, _, rows = load_fixture(FIXTURES / "multi_shard")
    pages = MindPage(str(path))
    pages.category_field = "label"
    for category in json.loads(pages.read_category_info())["categories"]:
        expected = [row for row in rows if str(row["label"]) == category["name"]]
        assert category["count"] == len(expected)
        found = [
            pages.read_at_page_by_id(category["id"], p, 4) for p in range(-(-len(expected) // 4))
        ]
        assert plain(row for page in found for row in page) == expected


def test_categories_are_numbered_in_text_order(tmp_path):
    with records.Writer(tmp_path / "x", index=["label"]) as writer:
        writer.write(
            [{"id": i, "label": v} for i, v in enumerate([1, 2, 10, 2, 1, 2, 10, 1, 2, 2])]
        )
    pages = MindPage(tmp_path / "x")
    with pytest.raises(InputError, match="Set category_field"):
        pages.read_category_info()
    with pytest.raises(InputError, match="'id' is not indexed"):
        pages.category_field = "id"
    pages.category_field = "label"
    assert pages.read_category_info() == (
        '{"categories":[{"count":3,"id":0,"name":"1"},{"count":2,"id":1,"name":"10"},'
        '{"count":5,"id":2,"name":"2"}],"key":"label_0"}'
    )
    assert ids(pages.read_at_page_by_name("2", 1, 3)) == [8, 9]
    for name, page, message in [("2", 2, "no page 2"), ("2", -1, "no page -1"), ("3", 0, "No row")]:
        with pytest.raises(InputError, match=message):
            pages.read_at_page_by_name(name, page, 3)
    with pytest.raises(InputError, match="no category 3"):
        pages.read_at_page_by_id(3, 0, 1)
