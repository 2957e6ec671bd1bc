"""JSON Lines against Python's parser, and a request's rows against the long way to Arrow."""

import json

from fuzz.mutations import mutated_bytes, mutated_json, mutated_text
from fuzz.rows import layout_of, read_rows

from shardrec.errors import DataError
from shardrec.sources import conform
from shardrec.sources.files import File
from shardrec.sources.formats import csv_text
from shardrec.sources.formats.json_lines import read_json_lines
from shardrec.sources.json_rows import JsonRows

FIELDS = "id:STRING n:INT64 x:FLOAT ok:BOOL"
WORDS = [
    "\\u00e9",
    "\\ud83d\\ude00",
    "\\ud800",
    "\\u",
    "\\n",
    "null",
    "true",
    "NaN",
    "[]",
    '"id":',
    "\r\n",
]


class Target:
    def __init__(self, folder, patch):
        self.patch = patch
        self.path, self.layout = folder / "rows.jsonl", layout_of(FIELDS)
        self.requests = JsonRows(list(self.layout.fields.values()))

    def draw(self, rng):
        is_request, rows = rng.random() < 0.4, []
        for _ in range(rng.choice([1, 2, 8])):
            row = {"id": rng.choice(["a", "é😀", "", "}, {", *['"\\\n\1'] * (not is_request)])}
            row |= {
                "n": rng.randrange(-(2**63), 2**63) >> rng.randrange(64),
                "x": rng.uniform(-9, 9),
                "ok": True,
            }
            row |= (
                {}
                if is_request
                else {"tags": ["a", "b"][: rng.randint(0, 2)], "more": {"k": [1, "]"]}}
            )
            rows.append(mutated_json(rng, row) if rng.random() < 0.1 else row)
        how = {
            "ensure_ascii": not is_request and rng.random() < 0.5,
            "separators": rng.choice([None, ",:"]),
        }
        text = (
            json.dumps(rows, **how)
            if is_request
            else "\n".join(json.dumps(it, **how) for it in rows)
        )
        data = rng.choice([text, mutated_text(rng, text, WORDS)]).encode(errors="surrogatepass")
        if rng.random() < 0.1:
            data = mutated_bytes(rng, data)
        return is_request, data, rng.random() < 0.5, rng.choice([64, 1 << 20])

    def check(self, case):
        is_request, data, is_lenient, piece_bytes = case
        self.patch.setattr(csv_text, "PIECE_BYTES", piece_bytes)
        if is_request:
            return self._check_request(data)
        self.path.write_bytes(data)
        layout = layout_of(f"{FIELDS} tags:STRING", ignore_error=is_lenient)
        rows = read_rows(layout, self.path, None if len(data) % 3 == 0 else ())
        if not is_lenient:
            lines = [
                line
                for line in data.removeprefix("\ufeff".encode()).splitlines()
                if line.strip(b" \t")
            ]
            for row, line in zip(rows, lines, strict=True):
                _compare(row, line)
        for batch in (
            read_json_lines(File(str(self.path), len(data)), layout) if len(data) % 2 else ()
        ):
            batch.validate(full=True)

    def _check_request(self, data):
        try:
            rows = json.loads(data.decode(), parse_constant=int)
        except (ValueError, RecursionError):
            self.requests.read(data)  # The server checks first, so only a crash would count.
            raise DataError("not JSON") from None
        if (batch := self.requests.read(data)) is None:
            raise DataError("declined")
        try:
            expected = conform(self.layout, rows, self.layout.fields)
        except DataError as error:
            raise AssertionError("only the long way refuses it") from error
        assert batch.to_pylist() == expected.to_pylist()


def _compare(row, line):
    try:
        expected = json.loads(line.decode())
    except (ValueError, RecursionError):
        return  # The scanner allows leading zeros, and does not look into what it leaves unread.
    for name, kind in (("id", str), ("n", int)):
        if type(value := expected.get(name)) is kind:
            assert row[name] == value
