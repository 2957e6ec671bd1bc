"""Cells to tokens and numbers, texts compared in pairs, and named values sorted into columns."""

import re

import numpy as np
import pyarrow as pa
from fuzz.fences import fenced, fenced_text
from fuzz.mutations import ODD_NUMBERS, ODD_TEXT

from shardrec.errors import DataError
from shardrec.features import cells, text_functions
from shardrec.kernels import named_values, text_pairs

SEPARATORS = ["|", ",", ":", " ", ";", "||", "|,", "ab", "aa", "aab", "\0", "é", "😀"]
NUMBERS = ["1", "-2", "0.5", "1e3", " 7", "+3", "3.0", "", "NA", "null"]
KINDS = ["tags", "steps", "pairs", "vectors", "floats", "integers", "distances", "overlaps"]
KINDS += ["dots", "normalize", "names"]


class Target:
    def __init__(self, folder, patch):
        pass

    def draw(self, rng):
        kind, separator = rng.choice(KINDS), rng.choice(SEPARATORS)
        odd = rng.choice([0, 0.02, 0.3])

        def word():
            if rng.random() < odd:
                return rng.choice(
                    rng.choice([ODD_TEXT, ODD_NUMBERS[:-1], SEPARATORS, ["\uff21\uff22\u3000"]])
                )
            if kind in ("vectors", "floats", "integers"):
                return rng.choice(NUMBERS)
            key = "".join(rng.choices("ab", k=rng.choice([0, 1, 1, 2, 3])))
            return f"{key}:{rng.randint(-3, 3)}" if kind == "dots" else key

        def cell():
            usual = {"floats": 1, "integers": 1, "pairs": 2}.get(kind)
            count = usual if usual and rng.random() >= odd else rng.choice([0, 1, 2, 3, 5, 12])
            return separator.join(word() + word() * (rng.random() < odd) for _ in range(count))

        rows = rng.choice([0, 1, 1, 2, 3, 10])
        left, right = ([cell() for _ in range(rows)] for _ in range(2))
        return kind, separator, left, right, rng.choice([0, 0, 1, 3]), rng.randrange(1024)

    def check(self, case):
        kind, separator, left, right, skipped, number = case
        # A column is often a slice of a longer one.
        columns = [fenced_text(["a|b"] * skipped + texts)[skipped:] for texts in (left, right)]
        try:
            globals()[f"_{kind}"](separator, left, right, *columns, number)
        except cells.CellError as error:
            assert 0 <= error.row < len(left)
            raise DataError(str(error)) from None


def _split_at_any(text, separators):
    return [
        token
        for token in re.split(b"[%s]" % re.escape(separators.encode()), text.encode())
        if token
    ]


def _rows(tokens):
    values = tokens.values.view(pa.binary()).to_pylist()
    return [values[a:b] for a, b in zip(tokens.offsets[:-1], tokens.offsets[1:], strict=True)]


def _tags(separator, texts, _, column, *__):
    assert _rows(cells.split_tags(column, separator)) == [
        _split_at_any(t, separator) for t in texts
    ]


def _steps(separator, texts, _, column, *__):
    expected = [text.encode().split(separator.encode()) for text in texts]
    assert _rows(cells.split_steps(column, separator)) == expected


def _pairs(separator, texts, _, column, *__):
    keys, values = (half.to_pylist() for half in cells.split_pairs(column, separator))
    assert [list(pair) for pair in zip(keys, values, strict=True)] == [
        t.split(separator) for t in texts
    ]


def _number(text, empty):
    return empty if text.strip().lower() in ("", "na", "n/a", "null", "none") else float(text)


def _vectors(separator, texts, _, column, __, number):
    width = 1 + number % 16
    found = cells.to_vectors(column, separator, width, "width")
    rows = [[_number(token.decode(), 0) for token in _split_at_any(t, separator)] for t in texts]
    expected = np.array([row + [0] * (width - len(row)) for row in rows], np.float32)
    np.testing.assert_allclose(found, expected.reshape(len(texts), width), rtol=2e-7)


def _floats(_, texts, __, column, *___):
    np.testing.assert_array_equal(
        cells.to_floats(column, np.float64), [_number(t, 0) for t in texts]
    )


def _integers(_, texts, __, column, *___):
    for found, text in zip(cells.to_integers(column).tolist(), texts, strict=True):
        if text.lower().startswith("0x"):  # Arrow reads hexadecimal too.
            assert found % 2**64 == int(text, 16)
        else:
            assert found == (-1 if _number(text, None) is None else int(text.split(".")[0]))


def _distance(left, right):
    costs = list(range(len(right) + 1))
    for row, one in enumerate(left, 1):
        above, costs = costs, [row]
        for at, other in enumerate(right):
            costs.append(min(above[at] + (one != other), above[at + 1] + 1, costs[-1] + 1))
    return costs[-1]


def _distances(_, lefts, rights, left, right, number):
    found = text_functions.edit_distances(left, right, by_byte=bool(number % 2))
    symbols = str.encode if number % 2 else str
    expected = [_distance(symbols(a), symbols(b)) for a, b in zip(lefts, rights, strict=True)]
    assert found[:, 0].tolist() == expected


def _overlaps(separator, lefts, rights, left, right, _):
    found = text_functions.overlaps(left, right, separator, text_pairs.OVERLAPS, -1)
    for values, *texts in zip(found, lefts, rights, strict=True):
        query, title = (_split_at_any(text, separator) for text in texts)
        if not query or not title:
            assert (values == -1).all()
            continue
        runs = [title[a:b] for b in range(len(title) + 1) for a in range(b)]
        covers = [len(run) for run in runs if len(set(query) & set(run)) == len(query)]
        shares = [np.mean([term in b for term in a]) for a, b in ((query, title), (title, query))]
        expected = [*shares, query == title, query in runs, min(covers, default=0)]
        np.testing.assert_allclose(values[:5], expected, rtol=1e-6)
        assert values[5] <= values[7] <= values[6] <= len(title) + 1


def _dots(separator, lefts, rights, left, right, _):
    def terms(text):
        parts = [token.partition(b":") for token in _split_at_any(text, separator)]
        return [(key, np.float32(_number(weight.decode() or "1", 0))) for key, _, weight in parts]

    found = text_functions.mapped_dot_products(left, right, separator, -1)
    for value, *texts in zip(found[:, 0], lefts, rights, strict=True):
        query, document = map(terms, texts)
        products = [
            float(weight) * float(dict(document[::-1]).get(key, 0)) for key, weight in query
        ]
        if not query or not document:
            assert value == -1
        elif (scale := sum(map(abs, products))) < 1e38:
            assert abs(value - sum(products)) <= 1e-5 * scale + 1e-30


def _normalize(_, texts, __, column, ___, number):
    steps = text_functions.Normalization(number & 0b1000101111)
    found = text_functions.normalize(column, steps)
    found.validate(full=True)
    alone = [text_functions.normalize(pa.array([text]), steps)[0].as_py() for text in texts]
    assert found.to_pylist() == alone


def _names(separator, names, values, *_):
    """Each pair is one named value, and each row holds two."""
    data, items = bytearray(), np.zeros((len(names), named_values.ITEM_WIDTH), np.int64)
    for index, (name, value) in enumerate(zip(names, values, strict=True)):
        start = len(data) + 1
        data += b"=" + name.encode() + value.encode()
        middle = start + len(name.encode())
        named_values.put(items, index, index // 2, (start, middle), middle, len(data), 1)
    data, distinct = fenced(data), list(dict.fromkeys(names))
    firsts, numbers = np.empty(8, np.int64), np.empty(len(names), np.int64)
    count = named_values.number_names(data, items, np.full(16, -1), firsts, numbers)
    assert count == (len(distinct) if len(distinct) <= 8 else -1)
    if count >= 0:
        assert numbers.tolist() == [distinct.index(name) for name in names]
        columns = np.where(numbers == 0, 0, -1)
        wanted = [v.encode() for n, v in zip(names, values, strict=True) if n == names[0]]
        ends, packed = (
            np.zeros(len(wanted) + 1, np.int32),
            np.empty(len(b"".join(wanted)), np.uint8),
        )
        named_values.fill_columns(data, items, columns, np.zeros(1, np.int64), ends, packed)
        assert packed.tobytes() == b"".join(wanted)
        assert np.diff(ends).tolist() == [len(value) for value in wanted]
