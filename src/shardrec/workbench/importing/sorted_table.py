"""The `.index` file of a TensorFlow checkpoint: a sorted table in LevelDB's format.

It is blocks of entries, a block that points at each of them, and a footer that points at that.
"""

from collections.abc import Iterator

from shardrec.kernels.checksum import masked_crc32c

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_LONGEST_KEY = 65536


def read_table(data: bytes) -> dict[bytes, bytes]:
    """Every key and value. Damage is a ValueError that says what is wrong."""
    if len(data) < _FOOTER_BYTES or not data.endswith(_MAGIC):
        raise ValueError("it does not end as a checkpoint's index does")
    (_, _, offset, size), _ = _varints(data[-_FOOTER_BYTES:], 0, 4)
    table: dict[bytes, bytes] = {}
    end = 0
    for _, pointer in _entries(_block(data, offset, size)):
        (start, length), _ = _varints(pointer, 0, 2)
        if start < end:
            raise ValueError("two of its blocks overlap")
        table.update(_entries(_block(data, start, length)))
        end = start + length
    return table


def _block(data: bytes, offset: int, size: int) -> bytes:
    """A block is followed by a byte for its compression and a checksum of both."""
    end = offset + size
    if size < 4 or end + 5 > len(data):
        raise ValueError("a block lies outside the file")
    if masked_crc32c(data[offset : end + 1]) != int.from_bytes(data[end + 1 : end + 5], "little"):
        raise ValueError(f"the block at byte {offset} fails its checksum")
    if data[end]:
        raise ValueError("a block is compressed, which TensorFlow never does in a checkpoint")
    return data[offset:end]


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A key is stored as the length that it shares with the key before, and the rest."""
    restarts = int.from_bytes(block[-4:], "little")
    end = len(block) - 4 * (restarts + 1)
    key, position = b"", 0
    while position < end:
        (shared, fresh, size), position = _varints(block, position, 3)
        if shared > len(key) or shared + fresh > _LONGEST_KEY:
            raise ValueError("a name has an impossible length")
        key = key[:shared] + block[position : position + fresh]
        position += fresh + size
        yield key, block[position - size : position]
    if position != end:
        raise ValueError("an entry runs past the end of its block")


def _varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    values = []
    for _ in range(count):
        value = 0
        for place, byte in enumerate(data[position : position + 10]):
            value |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                break
        else:
            raise ValueError("a number is cut short")
        values.append(value)
        position += place + 1
    return values, position
