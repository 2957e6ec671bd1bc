"""TensorFlow's checkpoints, most with the checksums of their index made anew."""

import struct

from fuzz.mutations import EDGES, mutated_bytes, varint
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from support import DATA

from shardrec.kernels.checksum import masked_crc32c
from shardrec.workbench.importing.sorted_table import read_table
from shardrec.workbench.importing.tensor_bundle import Bundle


class Target:
    def __init__(self, folder, patch):
        self.seeds = []
        for number, index in enumerate(sorted(DATA.rglob("*.index"))):
            for data in index.parent.glob(f"{index.stem}.data-*"):
                (folder / f"{number}{data.suffix}").symlink_to(data)
            self.seeds.append(
                (folder / str(number), index.read_bytes(), read_table(index.read_bytes()))
            )

    def draw(self, rng):
        _, data, table = self.seeds[which := rng.randrange(len(self.seeds))]
        if (roll := rng.random()) < 0.1:
            return which, mutated_bytes(rng, data), False
        entries = [list(entry) for entry in table.items()]
        for entry in rng.choices(entries, k=rng.choice([1, 1, 2]) * (roll < 0.8)):
            if rng.random() < 0.7:
                entry[1] = _mutated_message(rng, entry[1])
            else:
                entry[side] = mutated_bytes(rng, entry[side := rng.randrange(2)])
        return (
            which,
            sealed_table(
                entries, lambda block: mutated_bytes(rng, block) if roll >= 0.8 else block
            ),
            True,
        )

    def check(self, case):
        (prefix, sound, _), (_, data, resealed) = self.seeds[case[0]], case
        found = _variables(prefix, data)
        assert resealed or found == _variables(prefix, sound), "damage got past the checksums"


def _variables(prefix, index):
    prefix.with_suffix(".index").write_bytes(index)
    return {name: load().tobytes() for name, load in Bundle(prefix).loaders().items()}


def _mutated_message(rng, data):
    """One field is changed, dropped, repeated or added, and every length stays right."""
    try:
        fields = [
            [it.field_number, it.wire_type, it.data]
            for it in UnknownFieldSet(Empty.FromString(data))
        ]
    except DecodeError:
        return data
    if not fields or rng.random() < 0.15:
        fields.append([rng.randint(1, 7), 0, 0])
    field = rng.choice(fields)
    if (roll := rng.random()) < 0.1:
        fields.remove(field)
    elif roll < 0.2:
        fields += [field] * rng.choice([1, 70])
    elif field[1] == 2:
        field[2] = _mutated_message(rng, field[2])
    elif isinstance(field[2], int):
        field[2] = rng.choice([0, -1, field[2] + 1, rng.randrange(24), rng.choice(EDGES)])
    spell = {
        0: varint,
        2: lambda it: varint(len(it)) + it,
        5: lambda it: struct.pack("<I", it % 2**32),
    }
    return b"".join(
        varint(n << 3 | wire) + spell[wire](it) for n, wire, it in fields if wire in spell
    )


def sealed_table(entries, spoil):
    def block(pairs, change=bytes):
        body = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in pairs)
        body = change(body + struct.pack("<II", 0, 1)) + b"\0"
        return body + struct.pack("<I", masked_crc32c(body))

    data = block(entries, spoil)
    index = block([(b"\xff", varint(0) + varint(len(data) - 5))])
    footer = b"\0\0" + varint(len(data)) + varint(len(index) - 5)
    return data + index + footer.ljust(40, b"\0") + (0xDB4775248B80FB57).to_bytes(8, "little")
