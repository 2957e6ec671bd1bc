"""Writing a bundle's files, and proving that they score as the model does."""

import json
import secrets
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shardrec.artifacts import bundle
from shardrec.artifacts.bundle_tables import write_tables
from shardrec.artifacts.checkpoint import CONFIG, DENSE, VOCABULARIES
from shardrec.artifacts.checksums import file_checksum, with_checksum
from shardrec.artifacts.inputs import input_schema
from shardrec.artifacts.lineage import Lineage
from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.onnx_graph import write_graph
from shardrec.artifacts.replay import replay
from shardrec.artifacts.side_table_files import write_side_tables
from shardrec.artifacts.tensor_files import write_tensors
from shardrec.artifacts.variables import dense_arrays
from shardrec.config import to_text
from shardrec.config.redaction import without_logins
from shardrec.errors import InputError
from shardrec.logins import hide_logins
from shardrec.models.model import Model
from shardrec.models.one_tower import side_of


@dataclass(frozen=True)
class Contents:
    """What a bundle is made from."""

    model: Model
    examples: Sequence[Mapping[str, Any]]
    lineage: Lineage
    statistics: Mapping[str, Any] | None
    assets: Sequence[Path] = ()
    precision: str = "fp32"
    with_onnx: bool = False
    catalogue: Path | None = None
    checkpoint: str = ""
    """Where the weights came from, for fine-tuning to go on from."""


def find_assets(paths: Sequence[str]) -> list[Path]:
    """EasyRec lets a "!" stand before a path."""
    found: dict[str, Path] = {}
    for path in (Path(path.removeprefix("!")) for path in paths):
        if not path.is_file():
            raise InputError(f"{path}: this asset is not a file. Mend asset_files.")
        if not found.setdefault(path.name, path).samefile(path):
            raise InputError(f"{path}: another asset has the same name. Rename one of them.")
    return list(found.values())


def new_data_folder(path: Path) -> Path:
    return path / f"model-{secrets.token_hex(8)}"


def file_entry(file: Path) -> dict[str, int]:
    return {"bytes": file.stat().st_size, "crc32": file_checksum(file)}


def write_manifest(path: Path, manifest: Mapping[str, Any]) -> None:
    text = json.dumps(with_checksum(manifest), indent=1) + "\n"
    (path / bundle.MANIFEST).write_text(text, encoding="utf-8")


def write_bundle(path: Path, version: str, contents: Contents) -> None:
    """Fill an empty folder, then open it as a server would and replay the example rows."""
    model, data = contents.model, new_data_folder(path)
    data.mkdir()
    (data / CONFIG).write_text(to_text(without_logins(model.root.raw)), encoding="utf-8")
    (data / VOCABULARIES).write_text(json.dumps(model.origin.vocabularies), "utf-8")
    (data / bundle.EXAMPLES).write_text(json.dumps(contents.examples), "utf-8")
    (data / bundle.STATISTICS).write_text(json.dumps(contents.statistics), "utf-8")
    write_tensors(data / DENSE, dense_arrays(model))
    tables = write_tables(data, model, contents.precision)
    for asset in contents.assets:
        (data / bundle.ASSETS).mkdir(exist_ok=True)
        shutil.copyfile(asset, data / bundle.ASSETS / asset.name)
    write_side_tables(data, model.layout.joins)
    if contents.catalogue:
        shutil.copyfile(contents.catalogue, data / contents.catalogue.name)
    if contents.with_onnx:
        write_graph(path / bundle.GRAPH, data, model, contents.examples)
    files = sorted(file for file in data.rglob("*") if file.is_file())
    lineage = contents.lineage._replace(address=hide_logins(contents.lineage.address))
    manifest = {
        "format_version": bundle.FORMAT_VERSION,
        "version": version,
        "step": model.tables.step,
        "seed": model.origin.seed,
        "sort_columns": model.origin.sort_columns,
        "precision": contents.precision,
        "tower": side_of(model),
        "onnx_crc32": file_checksum(path / bundle.GRAPH) if contents.with_onnx else None,
        "checkpoint": contents.checkpoint,
        "lineage": lineage._asdict(),
        "inputs": input_schema(model),
        **tables,
        "data": data.name,
        "files": {str(file.relative_to(data)): file_entry(file) for file in files},
    }
    write_manifest(path, manifest)
    replay(model, load_model(bundle.Bundle(path)), contents.examples, contents.precision)
