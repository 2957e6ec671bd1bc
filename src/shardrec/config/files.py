"""Finding, loading and saving config files."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shardrec import stores
from shardrec.config import expansion
from shardrec.config.edits import edit
from shardrec.config.fg_json import apply_fg_json
from shardrec.config.schema import EasyRecConfig
from shardrec.config.syntax import (
    MAX_CONFIG_BYTES,
    parse_config,
    parse_json,
    to_json,
    to_text,
    too_large,
)
from shardrec.config.text_file import StrPath, read_text
from shardrec.errors import ConfigError, in_config_file
from shardrec.whole_files import replacing

_BEFORE_FG_JSON = ("fg_json_path", "data_config.label_fields")
_DATA_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".tfrecord", ".mindrecord")
_FILE_SUFFIXES = (".config", ".prototxt", ".pbtxt", ".txtpb", ".textproto", ".json")


def load_config(
    path: StrPath, edits: Mapping[str, Any] | None = None, expand: bool = True
) -> EasyRecConfig:
    """Load a text or JSON config, or the one `.config` under a folder; edit it; then expand it.

    The config may be partial: what is missing is reported when something is built from it.
    """
    name = _find(path)
    file = stores.local_file(name)
    with in_config_file(name):
        if file.suffix.lower() in _DATA_SUFFIXES:
            raise ConfigError("This is data, not a config. `shardrec init` drafts a config for it.")
        config = parse_config(read_text(file), is_json=file.suffix.lower() == ".json")
        return settle(config, edits or {}, expand)


def source_text(path: StrPath) -> str:
    """What `load_config` parses."""
    return read_text(_find(path))


def _find(path: StrPath) -> StrPath:
    return _find_remote(str(path)) if stores.is_remote(path) else find_config(path)


def settle(config: EasyRecConfig, edits: Mapping[str, Any], expand: bool) -> EasyRecConfig:
    """In EasyRec's order: fg.json, edits, expansion. A missing fg.json waits until it is needed."""
    edit(config, {path: value for path, value in edits.items() if path in _BEFORE_FG_JSON})
    if expand and (stores.is_remote(config.fg_json_path) or Path(config.fg_json_path).is_file()):
        apply_fg_json(config)
    edit(config, {path: value for path, value in edits.items() if path not in _BEFORE_FG_JSON})
    return expansion.expand_ranges(config) if expand else config


def save(config: EasyRecConfig, path: StrPath) -> Path:
    """Write the config whole or not at all, and return the file. `.json` chooses JSON.

    A path that is no file and does not end like a config is a folder, and gets `pipeline.config`.
    """
    if stores.is_remote(path):
        raise ConfigError(f"{path}: a config is saved to a local file. Copy it from there.")
    file = Path(path)
    if file.is_dir() or not (file.is_file() or file.suffix.lower() in _FILE_SUFFIXES):
        file /= "pipeline.config"
    text = to_json(config) + "\n" if file.suffix.lower() == ".json" else to_text(config)
    write_config(file, text)
    return file


def write_config(file: Path, text: str) -> None:
    """Whole or not at all. A file that is there keeps its mode, and a link stays a link."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as hidden:
        hidden.write_bytes(text.encode())
        if file.exists():
            shutil.copymode(file, hidden)


def read_edits(source: StrPath) -> dict[str, Any]:
    """The edits in inline JSON or a JSON file: an object, bare or as `{"param": {...}}`."""
    inline = isinstance(source, str) and source.lstrip().startswith(("{", "["))
    with in_config_file("inline edits" if inline else source):
        edits = parse_json(str(source) if inline else read_text(source))
        if isinstance(edits, dict):
            edits = edits.get("param", edits)
        if not isinstance(edits, dict):
            raise ConfigError('Edits are one JSON object, such as {"train_config.num_steps": 100}.')
        return edits


def find_config(path: StrPath) -> Path:
    """The path itself, or for a folder the one `.config` file under it."""
    if not Path(path).is_dir():
        return Path(path)
    if found := _find_one(Path(path), "*.config"):
        return found
    raise ConfigError(f"{path}: This folder holds no .config file. Give the config's own path.")


def _find_remote(url: str) -> str:
    if file := stores.file_at(url):
        if file.size > MAX_CONFIG_BYTES:
            with in_config_file(url):
                raise too_large()
        return url
    found = [file.url for file in stores.files_under(url) if file.url.endswith(".config")]
    if len(found) != 1:
        cause = f"This is no file, and {len(found)} .config files lie under it"
        raise ConfigError(f"{url}: {cause}. Give the config's own path.")
    return _find_remote(found[0])


def find_fg_json(folder: StrPath) -> Path | None:
    """The one `fg.json` under a folder, if there is any."""
    return _find_one(Path(folder), "fg.json")


def _find_one(folder: Path, pattern: str) -> Path | None:
    found = sorted(file for file in folder.rglob(pattern) if file.is_file())
    if len(found) > 1:
        listing = "".join(f"\n  {file}" for file in found[:20])
        raise ConfigError(f"{folder}: {len(found)} files match {pattern}. Name one:{listing}")
    return found[0] if found else None
