"""`shardrec.export`: from a trained model to a bundle."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shardrec.artifacts.bundle import Bundle
from shardrec.artifacts.bundle_writer import Contents, find_assets, write_bundle
from shardrec.artifacts.export_dir import export_into, export_version
from shardrec.artifacts.inputs import usable_examples
from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import open_stored
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import InputError
from shardrec.runtime import use_threads


@dataclass(frozen=True)
class ExportResult:
    path: str
    version: str
    step: int


def export(
    model: str | os.PathLike[str],
    export_dir: str | os.PathLike[str],
    *,
    versioned: bool = False,
    asset_files: Sequence[str] = (),
    config: EasyRecConfig | None = None,
    threads: int | None = None,
) -> ExportResult:
    """Write a bundle into `export_dir` itself, or if `versioned`, into a new folder in it."""
    if "://" in str(export_dir):
        raise InputError(f"{export_dir}: an export goes to a local folder. Copy it from there.")
    use_threads(threads)
    stored, folder = open_stored(model), Path(export_dir)
    loaded = load_model(stored, config)
    own = stored.assets() if isinstance(stored, Bundle) else loaded.root.export_config.asset_files
    assets = find_assets([*map(str, own), *asset_files])
    contents = Contents(
        loaded, usable_examples(loaded, stored.examples()), stored.lineage(), assets
    )
    place = export_version if versioned else export_into
    version = place(folder, partial(write_bundle, contents=contents))
    return ExportResult(str(folder / version if versioned else folder), version, stored.step)
