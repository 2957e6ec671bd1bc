"""Small random changes to text, bytes and JSON, which favour the values that break parsers."""

import copy
import struct

EDGES = [0, 1, 2, 3, 7, 8, 63, 64, 127, 128, 255, 256, 65535, 65536, 10**6]
EDGES += [2**bits + step for bits in (31, 32, 53, 62, 63, 64) for step in (-8, -1, 0, 1)]
ODD_TEXT = [*"\0\t\n\r \"'\\#,.:;=<>[]{}()-+*/%|&_", "é", "²", "٣", "\ufeff", "\u2028", "😀"]
ODD_NUMBERS = [*map(str, EDGES), "-1", "-0", "+1", "1e3", "1e39", "1e400", "1e-400", "0x1F", "017"]
ODD_NUMBERS += ["nan", "inf", "-inf", ".5", "5.", "1_0", "1e", "9" * 30, "0" * 30 + "1", "9" * 5000]
ODD_VALUES = [
    None,
    True,
    False,
    -1,
    -(2**63),
    0.5,
    1e308,
    float("nan"),
    "",
    "x",
    "..",
    "\0",
    "\ud800",
]
ODD_VALUES += [[], {}, [[]], [None], [0], [-1, 1], ["x"], {"x": 1}, 10**30]


def few(rng):
    return rng.choice([1, 1, 1, 1, 2, 2, 3, 6])


def mutated_text(rng, text, words=()):
    for _ in range(few(rng)):
        start = rng.randint(0, len(text))
        stop = start + rng.choice([0, 0, 1, 1, 2, 5, 30])
        other = rng.randint(0, len(text))
        pieces = [
            ODD_TEXT,
            ODD_TEXT,
            ODD_NUMBERS,
            words or ODD_TEXT,
            ["", text[other : other + 20]],
        ]
        piece = rng.choice(rng.choice(pieces))
        if len(piece) < 30 and rng.random() < 0.02:
            piece *= rng.choice([3, 70, 1200])
        text = text[:start] + piece + text[stop:]
    return text


def varint(number):
    number %= 2**64
    groups = [(number >> shift) & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def mutated_bytes(rng, data, resize=True):
    data = bytearray(data)
    for _ in range(few(rng)):
        at = rng.randrange(len(data) or 1)
        number = rng.choice([rng.choice(EDGES), -rng.choice(EDGES), len(data) - at])
        match rng.randrange(9 if resize else 6):
            case 0:
                piece = bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])
            case 1:
                piece = bytes((byte + rng.choice([-1, 1])) % 256 for byte in data[at : at + 1])
            case 2:
                piece = rng.randbytes(rng.choice([1, 1, 4]))
            case 3:
                width = rng.choice([1, 2, 4, 8])
                at -= at % rng.choice([1, width])
                piece = (number % 256**width).to_bytes(width, rng.choice(["little", "big"]))
            case 4:
                piece = rng.choice([varint(number), struct.pack("<f", float("nan")), b"\xff" * 11])
            case 5:
                piece = data[(other := rng.randrange(len(data) or 1)) : other + rng.randint(1, 24)]
            case 6:
                data[at:at], piece = rng.choice([rng.randbytes(2), varint(number)]), b""
            case 7:
                data[at : at + rng.choice([1, 2, 8, 50])], piece = b"", b""
            case _:
                data[at:], piece = b"", b""
        piece = piece[: len(data) - at]
        data[at : at + len(piece)] = piece
    return bytes(data)


def _slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


def mutated_json(rng, value):
    root = [copy.deepcopy(value)]
    for _ in range(few(rng)):
        slots = list(_slots(root))
        owner, key = rng.choice(slots)
        old, (other, other_key) = owner[key], rng.choice(slots)
        roll = rng.random()
        if roll < 0.5 and type(old) is int:
            owner[key] = rng.choice([old + 1, old - 1, old * 2, old + 8, -old, rng.choice(EDGES)])
        elif roll < 0.3 and isinstance(old, str):
            owner[key] = mutated_text(rng, old)
        elif roll < 0.3 and isinstance(old, list):
            owner[key] = copy.deepcopy(rng.choice([old[::-1], old * 2, old[1:], old[:-1]]))
        elif roll < 0.6 and owner is not root:
            del owner[key]
            if isinstance(owner, dict) and rng.random() < 0.3:
                owner[mutated_text(rng, key)] = old
        else:
            owner[key] = copy.deepcopy(rng.choice([other[other_key], *rng.sample(ODD_VALUES, 2)]))
    return root[0]
