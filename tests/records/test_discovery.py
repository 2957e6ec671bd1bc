"""Which files a path, a list or a glob opens."""

import shutil

import pytest
from records.reference import copy_fixture, edit_header, ids, listing, make_rows, plain, write

from shardrec import records
from shardrec.errors import DataError, InputError


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "a", make_rows(6), shards=3)
    write(tmp_path / "b", make_rows(2, 6))
    return tmp_path


def test_any_shard_or_the_sets_name_opens_it_all_and_a_list_only_its_files(folder):
    assert ids(records.open(folder / "a2")) == ids(records.open(f"{folder}/a")) == [*range(6)]
    assert ids(records.open([folder / "b", folder / "a1"])) == [6, 7, 2, 3]


def test_matches_open_each_set_once_and_whole(folder):
    assert ids(records.open_matches(sorted(folder.iterdir()))) == [*range(8)]
    paths = [folder / "b", folder / "a1", folder / ".." / folder.name / "a0", folder / "b"]
    assert ids(records.open_matches(paths)) == [6, 7, *range(6)]


def test_a_match_that_is_no_record_file_is_not_passed_over(folder):
    (folder / "notes.txt").write_text("some notes")
    with pytest.raises(DataError, match=r"notes\.txt: .*not a MindRecord file"):
        records.open_matches(folder.iterdir())
    with pytest.raises(InputError, match="No MindRecord data file"):
        records.open_matches(folder.glob("*.db"))


def test_files_with_other_fields_are_not_read_together(folder):
    write(folder / "c", [{"id": 1.5}], None)
    with pytest.raises(DataError, match="c: field id is float64 here, but int64 in"):
        records.open([folder / "b", folder / "c"])


@pytest.mark.parametrize("names", [("z0", "z1", "z2"), ("north", "a1", "east"), ("a1", "a0", "a2")])
def test_renamed_shards_keep_their_order(folder, names):
    contents = [(folder / f"a{number}").read_bytes() for number in range(3)]
    for path in folder.glob("a*"):
        path.unlink()
    for name, content in zip(names, contents, strict=True):
        (folder / name).write_bytes(content)
    before = listing(folder)
    assert [ids(records.open(folder / name)) for name in names] == [[*range(6)]] * 3
    assert listing(folder) == before
    with records.Writer.append(folder / names[0]) as writer:
        writer.write(make_rows(1, 6))
    assert ids(records.open(folder / names[1])) == [*range(7)]
    assert records.verify(folder / names[2])["ok"]


def test_a_copy_beside_its_original_uses_its_own_shards(tmp_path):
    path, _, expected = copy_fixture("multi_shard", tmp_path)
    for number in range(4):
        shutil.copy(path.with_name(f"data.mindrecord{number}"), path.with_name(f"copy{number}"))
    data = records.open(path.with_name("copy1"))
    assert ([p.name for p in data.paths], plain(data)) == ([f"copy{n}" for n in range(4)], expected)
    path.with_name("copy3").unlink()
    with pytest.raises(DataError, match=r"copy3: shard 3 of the 4 .* is missing"):
        records.open(path.with_name("copy1"))


def test_a_shard_from_another_write_of_the_same_shape_is_refused(folder):
    write(folder / "later" / "a", make_rows(6, 50), shards=3)
    shutil.copy(folder / "later" / "a1", folder)
    with pytest.raises(DataError, match="a1: is not shard 1 of the set of a0"):
        records.open(folder / "a0")


def test_a_header_cannot_send_the_reader_to_another_folder(folder):
    for number in range(3):
        edit_header(folder / f"a{number}", shard_addresses=["a0", "../elsewhere/a1", "a2"])
    assert {path.parent for path in records.open(folder / "a0").paths} == {folder}


@pytest.mark.parametrize(
    ("name", "message"),
    [("B", "no such file. Did you mean b"), ("no/b", "No such file"), ("sub", "is not a file")],
)
def test_a_wrong_path_is_explained(folder, name, message):
    (folder / "sub").mkdir()
    for action in (records.open, records.verify, records.reindex):
        with pytest.raises(DataError, match=message):
            action(folder / name)
