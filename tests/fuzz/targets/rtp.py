"""RTP's packed columns and its named pairs, against Python's `split`."""

from fuzz.mutations import mutated_bytes, mutated_text
from fuzz.rows import layout_of, read_rows

from shardrec.sources.formats import csv_text

FIELDS = "click:INT32 user:STRING count:INT64 price:FLOAT"


class Target:
    def __init__(self, folder, patch):
        self.patch = patch
        self.path = folder / "rows.txt"

    def draw(self, rng):
        is_pairs, lines = rng.random() < 0.5, []
        for _ in range(rng.choice([1, 3, 25])):
            cells = [
                rng.choice(own) for own in ("01", ["a", "", "é,b"], ["7", "-3", ""], ["0.5", "1e3"])
            ]
            pairs = (
                f"{name}\3{cell}"
                for name, cell in zip(layout_of(FIELDS).fields, cells, strict=True)
            )
            lines.append("\2".join(pairs) if is_pairs else f"{cells[0]};" + "\2".join(cells[1:]))
        data = mutated_text(
            rng, "\n".join(lines), ["\2", "\3", ";", "\r\n", "\2user\3x", "1.5"]
        ).encode()
        if rng.random() < 0.2:
            data = mutated_bytes(rng, data)
        return is_pairs, data, rng.random() < 0.5, rng.choice([32, 1 << 20]), rng.choice([(), None])

    def check(self, case):
        is_pairs, data, is_lenient, piece_bytes, keep = case
        self.patch.setattr(csv_text, "PIECE_BYTES", piece_bytes)
        self.path.write_bytes(data)
        kind = "RTPInputV2" if is_pairs else "RTPInput"
        layout = layout_of(
            FIELDS, input_type=kind, separator="\2", labels=("click",), ignore_error=is_lenient
        )
        users = [row["user"].encode() for row in read_rows(layout, self.path, keep)]
        if is_lenient:
            return
        lines = [
            line for line in data.removeprefix("\ufeff".encode()).splitlines() if line.strip(b" \t")
        ]
        for user, line in zip(users, lines, strict=True):
            if is_pairs:
                pairs = [pair.partition(b"\3") for pair in line.split(b"\2")]
                named = [value for name, _, value in pairs if name == b"user"]
                assert user == b",".join(named) or not named
            elif line.count(b";") == 1:
                assert user == line.split(b";")[1].split(b"\2")[0]
