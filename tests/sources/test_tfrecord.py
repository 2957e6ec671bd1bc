import gzip
import random
import zlib

import pytest
from support import DATA

from shardrec.errors import DataError
from shardrec.sources import open_source, windows
from shardrec.sources.formats.tfrecord_encoder import framed

FIELDS = "n:INT64=5 x:FLOAT id=none v:INT64"
BATCHED = "input_type: BatchTFRecordInput"
# The files hold these rows. tests/oracle/record_formats.py had TensorFlow write them.
FOLDER = DATA / "formats"
ROWS = [
    (5 if n % 7 == 0 else (-3) ** n, n / 4, "é" * n * 3 or "none", list(range(n % 3 + 2)))
    for n in range(30)
]


def saved(folder, data):
    (folder / "a.tfrecord").write_bytes(data)
    return folder / "a.tfrecord"


def sized(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


def example(name, feature):
    return sized(1, sized(1, sized(1, name) + sized(2, feature)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
@pytest.mark.parametrize(("name", "settings"), [("examples", ""), ("batches", BATCHED)])
def test_tensorflows_files_are_read(tmp_path, layout, read, small_pieces, name, settings, pack):
    path = saved(tmp_path, pack((FOLDER / f"{name}.tfrecord").read_bytes()))
    assert read(layout(FIELDS, settings), path) == ROWS


@pytest.mark.parametrize(("name", "settings"), [("examples", BATCHED), ("batches", "")])
def test_the_other_kind_of_message_names_the_setting(layout, read, name, settings):
    with pytest.raises(DataError, match=r"record 1\b.*BatchTFRecordInput"):
        read(layout(FIELDS, settings), FOLDER / f"{name}.tfrecord")


def test_numbers_need_not_be_packed(tmp_path, layout, read):
    data = framed(example(b"v", sized(3, b"\x08\x01\x08\xac\x02")))
    assert read(layout("v:INT64"), saved(tmp_path, data)) == [([1, 300],)]


def test_a_record_that_does_not_fit_is_named_or_skipped(tmp_path, layout, read, small_pieces):
    sound = framed(example(b"n", sized(3, sized(1, b"\x07"))))
    damaged = sound[:-5] + b"\x08" + sound[-4:]
    of_text = framed(example(b"n", sized(1, sized(1, b"7"))))
    for bad, message in ((damaged, "the checksum"), (of_text, "feature n is no int64_list")):
        path = saved(tmp_path, sound * 41 + bad + sound * 9)
        with pytest.raises(DataError, match=f"record 42: {message}"):
            read(layout("n:INT64"), path)
        lenient = layout("n:INT64", "ignore_error: true max_skipped_share: 0.1")
        assert read(lenient, path) == [(7,)] * 50


def test_a_feature_in_two_parts_is_refused_rather_than_read_in_half(tmp_path, layout, read):
    part = sized(2, sized(3, sized(1, b"\x07")))
    data = framed(sized(1, sized(1, sized(1, b"v") + part + part)))
    with pytest.raises(DataError, match="record 1: this is not the kind of message"):
        read(layout("v:INT64"), saved(tmp_path, data))


def test_a_batch_that_gives_a_feature_twice_in_two_kinds_is_named_or_skipped(
    tmp_path, layout, read
):
    def entry(*steps):
        return sized(1, sized(1, b"x") + sized(2, b"".join(sized(1, step) for step in steps)))

    text, two = sized(1, sized(1, b"x")), sized(2, sized(1, b"\0\0\0\x40"))
    sound, twice = (framed(sized(2, entries)) for entries in (entry(two), entry(text, two) * 2))
    path = saved(tmp_path, sound * 3 + twice)
    with pytest.raises(DataError, match="record 4, row 1: field x is given twice"):
        read(layout("x:FLOAT", BATCHED), path)
    lenient = layout("x:FLOAT", f"{BATCHED} ignore_error: true max_skipped_share: 1")
    assert read(lenient, path) == [(2.0,)] * 3


def test_numbers_pass_through_a_column_that_began_with_bytes(tmp_path, layout):
    def record(raw):
        return framed(example(b"n", sized(3, sized(1, b"\x07"))) + example(b"raw", raw))

    (tmp_path / "a.tfrecord").write_bytes(record(sized(1, sized(1, b"\xff"))))
    (tmp_path / "b.tfrecord").write_bytes(record(sized(2, sized(1, b"\0\0\0\x3f"))))
    source = open_source(layout("n:INT64"), f"{tmp_path}/*.tfrecord", ["n"], ["raw"])
    kept = [row for window in windows(source, batch_size=1) for row in window.kept.to_pylist()]
    assert kept == [{"raw": b"\xff"}, {"raw": b"0.5"}]


def test_no_length_is_trusted(tmp_path, layout, read):
    """The checksums are right, so only the decoder stands between these bytes and the memory."""
    data = (FOLDER / "examples.tfrecord").read_bytes()
    message, rng = data[12 : 12 + data[0]], random.Random(0)
    cut_short = [message[:size] for size in range(1, len(message))]
    changed = [
        message[:at] + bytes([rng.randrange(256)]) + message[at + 1 :]
        for at in list(range(len(message))) * 20
    ]
    lenient = layout("id", "ignore_error: true max_skipped_share: 1")
    whole = framed(message)
    assert len(read(lenient, saved(tmp_path, whole + b"".join(map(framed, cut_short))))) == 1
    rows = read(lenient, saved(tmp_path, b"".join(map(framed, changed)) + whole))
    assert 1 < len(rows) < len(changed) / 2 and rows[-1] == ("",)
