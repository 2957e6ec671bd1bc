"""The CRC-32 of a stored file, and that of a manifest, which holds its own."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def manifest_checksum(manifest: Mapping[str, Any]) -> int:
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return zlib.crc32(json.dumps(rest, sort_keys=True).encode())


def with_checksum(manifest: Mapping[str, Any]) -> dict[str, Any]:
    return {**manifest, "checksum": manifest_checksum(manifest)}


def is_intact(manifest: Mapping[str, Any]) -> bool:
    return manifest["checksum"] == manifest_checksum(manifest)
