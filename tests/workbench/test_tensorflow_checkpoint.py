import shutil

import numpy as np
import pytest
from fuzz.mutations import varint
from fuzz.targets.tensorflow import sealed_table
from support import DATA

from shardrec.errors import DataError
from shardrec.workbench.importing.variables import read_variables

FIXTURES = DATA / "tensorflow"
INDEX, SHARD = "model.ckpt-7.index", "model.ckpt-7.data-00001-of-00002"


def counting(shape, dtype=np.float32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def assert_same(variables, expected):
    assert set(variables) == set(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(variables[name], array, strict=True)


PARTITIONED = {
    "table/embedding_weights": counting((200, 2)),
    "long": counting((17000,), np.int8),
    "columns": counting((2, 5)),
    "by_name": counting((23, 2)),
    "half": counting((3,), np.float16),
    "brain": counting((3,)),
    "global_step": np.array(7),
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "partitioned", tmp_path / "my model [v1.2]")


def test_an_easyrec_checkpoint_holds_what_tensorflow_read_from_it():
    variables = read_variables(FIXTURES / "deepfm" / "model.ckpt-20")
    with np.load(FIXTURES / "deepfm" / "variables.npz") as expected:
        assert_same({name: variables[name] for name in expected}, expected)
        assert_same(read_variables(FIXTURES / "deepfm" / "variables.npz"), expected)
    assert variables["global_step"] == 20
    assert variables["output/kernel/Adam"].shape == variables["output/kernel"].shape


@pytest.mark.parametrize("name", ["", "model.ckpt-7", INDEX, SHARD])
def test_partitions_come_back_whole_from_any_name_for_the_checkpoint(name, folder):
    assert_same(read_variables(str(folder / name)), PARTITIONED)


@pytest.mark.parametrize("name", ["export", "export/1700000000", "export/1700000000/variables"])
def test_a_saved_model_is_read(name):
    assert_same(read_variables(FIXTURES / name), {"output/kernel": counting((2, 3))})


def test_the_newest_finished_export_is_taken(tmp_path):
    for name in ("999", "1700000000", "temp-1800000000"):
        shutil.copytree(FIXTURES / "export" / "1700000000", tmp_path / name)
        if name != "1700000000":
            (tmp_path / name / "variables" / "variables.index").write_bytes(b"")
    assert list(read_variables(tmp_path)) == ["output/kernel"]


def test_the_checkpoint_file_decides_and_else_the_highest_step(folder):
    for path in (FIXTURES / "deepfm").glob("model.*"):
        shutil.copy(path, folder)
    assert read_variables(folder)["global_step"] == 7
    (folder / "checkpoint").unlink()
    assert read_variables(folder)["global_step"] == 20


@pytest.mark.parametrize(
    "text",
    [
        'model_checkpoint_path: "/moved/\\346\\250\\241/model.ckpt-7"\n',
        '\ufeffall_model_checkpoint_paths: "old"\r\nmodel_checkpoint_path:"model.ckpt-7"\r\n',
        "model_checkpoint_path: 'model.ckpt-7'",
    ],
)
def test_a_moved_or_edited_checkpoint_file_still_leads_there(text, folder):
    (folder / "checkpoint").write_bytes(text.encode())
    assert read_variables(folder)["global_step"] == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [(b'model_checkpoint_path: "model.ckpt-9"', "ckpt-9.*not there"), (b"\xff", "names no")],
)
def test_a_checkpoint_file_that_leads_nowhere_is_named(text, message, folder):
    (folder / "checkpoint").write_bytes(text)
    with pytest.raises(DataError, match=f"checkpoint: .*{message}"):
        read_variables(folder)


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "holds no checkpoint"), ("model.ckpt-3", "no model.ckpt-3.index"), ("a/b", "no such")],
)
def test_a_path_with_no_checkpoint_is_named(name, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read_variables(tmp_path / name)


def test_a_variable_is_read_only_when_asked_for(folder):
    (folder / SHARD).unlink()
    variables = read_variables(folder)
    assert "columns" in variables
    assert variables["global_step"] == 7
    with pytest.raises(DataError, match=f"{SHARD}: .*columns.*missing"):
        variables["columns"]


@pytest.mark.parametrize("name", [INDEX, SHARD])
def test_damage_is_never_read_as_other_numbers(name, folder):
    data, refused = (folder / name).read_bytes(), 0
    places = range(0, len(data), 3)
    for place in places:
        for damaged in (
            data[:place],
            data[:place] + bytes([data[place] ^ 128]) + data[place + 1 :],
        ):
            (folder / name).write_bytes(damaged)
            try:
                assert_same(read_variables(folder), PARTITIONED)
            except DataError as error:
                assert str(error).startswith(str(folder / name))
                refused += 1
    assert refused > 1.9 * len(places)  # The index has a few bytes that nothing reads.


def test_a_footer_that_points_at_the_empty_block_is_damage(folder):
    data = (folder / INDEX).read_bytes()
    empty_block = data[-48:-45]  # The first of the footer's two pointers.
    (folder / INDEX).write_bytes(data[:-48] + (empty_block * 2).ljust(40, b"\0") + data[-8:])
    with pytest.raises(DataError, match="the index is damaged: it has no header"):
        read_variables(folder)


@pytest.mark.parametrize("shape", [[1] * 70, [0, 2**62, 2**62]])
def test_a_shape_that_no_array_can_have_is_damage(shape, folder):
    def sized(data):
        return b"\x12" + varint(len(data)) + data

    entry = b"\x08\x01" + sized(b"".join(sized(b"\x08" + varint(size)) for size in shape))
    (folder / INDEX).write_bytes(sealed_table([(b"", b"\x08\x02"), (b"w", entry)], bytes))
    with pytest.raises(DataError, match="the index is damaged: an entry has an impossible shape"):
        read_variables(folder)


def test_an_npz_has_its_parts_joined_and_its_tensor_names_trimmed(tmp_path):
    rows = counting((3, 2))
    arrays = {"t/part_1:0": rows[2:], "t/part_0:0": rows[:2], "t/part_0/Adam": rows, "b:0": rows}
    np.savez_compressed(tmp_path / "v.npz", **arrays)
    assert_same(read_variables(tmp_path / "v.npz"), {"t": rows, "t/Adam": rows, "b": rows})


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"t/part_0": [1], "t/part_2": [1]}, "part_1 of t is missing"),
        ({"t/part_0": [[1]], "t/part_1": [[1, 2]]}, "not rows of one table"),
        ({"t/part_0": [1], "t": [1]}, "both whole and in parts"),
        ({"t": np.array([{}])}, "npz of numbers"),
        ({"t": np.array(["text"])}, "npz of numbers"),
    ],
)
def test_an_npz_that_is_not_plain_variables_is_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "v.npz", **arrays)
    with pytest.raises(DataError, match=message):
        dict(read_variables(tmp_path / "v.npz"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_npz_is_refused(save, tmp_path):
    path = tmp_path / "v.npz"
    save(path, t=counting((50, 2)))
    data = path.read_bytes()
    for damaged in (b"", data[:-30], data[:200] + bytes([data[200] ^ 1]) + data[201:]):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=r"v\.npz: cannot be read"):
            dict(read_variables(path))
