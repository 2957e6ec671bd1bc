"""How the Triton kernels cut rows of one width among a program's threads."""

import triton

_NUMBERS_PER_PROGRAM = 1024


def tile_of(width: int) -> dict[str, int]:
    lanes = min(triton.next_power_of_2(width), 128)
    return {"WIDTH": width, "LANES": lanes, "BLOCK": min(_NUMBERS_PER_PROGRAM // lanes, 256)}
