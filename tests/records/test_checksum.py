import os
import random
import subprocess
import sys

from shardrec.kernels.checksum import crc32c

DATA = random.Random(0).randbytes(300)


def bit_by_bit(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def test_crc32c_of_every_length_and_alignment():
    assert crc32c(b"123456789") == 0xE3069283
    pieces = [memoryview(DATA)[size % 7 :][:size] for size in (*range(40), 255)]
    assert [crc32c(piece) for piece in pieces] == [bit_by_bit(piece) for piece in pieces]


def test_a_processor_without_the_instruction_gets_the_same(tmp_path):
    script = (
        "import sys; from shardrec.kernels.checksum import crc32c; data = sys.stdin.buffer.read();"
        "print([crc32c(data[:size]) for size in range(40)])"
    )
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], input=DATA, env=generic)
    assert output.decode().strip() == str([bit_by_bit(DATA[:size]) for size in range(40)])
