"""`shardrec.export`: from a trained model to a bundle."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from shardrec.artifacts.bundle import Bundle
from shardrec.artifacts.bundle_writer import Contents, find_assets, write_bundle
from shardrec.artifacts.catalogue_file import CATALOGUE
from shardrec.artifacts.export_dir import export_into, export_version
from shardrec.artifacts.inputs import usable_examples
from shardrec.artifacts.mirror import address_of, local_folder
from shardrec.artifacts.model_dir import load_model
from shardrec.artifacts.stored import Stored, open_stored
from shardrec.config.schema import EasyRecConfig
from shardrec.config.text_file import StrPath
from shardrec.embedding.frozen import PRECISIONS
from shardrec.errors import InputError, suggest
from shardrec.models.model import Model
from shardrec.models.one_tower import cut_to, side_of
from shardrec.runtime import use_threads
from shardrec.training.evaluation import evaluate

logger = logging.getLogger("shardrec")

FORMATS = ("bundle", "onnx")


@dataclass(frozen=True)
class ExportResult:
    path: str
    version: str
    step: int
    metrics: dict[str, float] = field(default_factory=dict)
    """The export's, where its tables were rounded and there is data to evaluate on."""
    metric_changes: dict[str, float] = field(default_factory=dict)
    """Those less the trained model's."""


def export(
    model: StrPath,
    export_dir: StrPath,
    *,
    format: str = "bundle",
    versioned: bool = False,
    keep: int | None = None,
    precision: str = "fp32",
    tower: str | None = None,
    asset_files: Sequence[str] = (),
    eval_input_path: StrPath | None = None,
    config: EasyRecConfig | None = None,
    threads: int | None = None,
) -> ExportResult:
    """Write a bundle into `export_dir` itself, or if `versioned`, into a new folder in it.

    The format "onnx" adds `model.onnx`. `keep` deletes all but that many versions, the live one
    and the previous. `precision` is that of the tables: "fp32", "fp16" or "int8". `tower` is
    "user" or "item". A new version is not live until it is promoted.
    """
    _check_options(export_dir, format, precision)
    if keep is not None and not (versioned and keep > 0):
        raise InputError("--keep takes a number above 0, and needs --versioned.")
    use_threads(threads)
    stored, folder = open_stored(model), local_folder(export_dir)
    loaded = cut_to(load_model(stored, config), tower)
    contents = _contents(stored, loaded, asset_files, precision, with_onnx=format == "onnx")
    before = {}
    if precision != "fp32" and not side_of(loaded):
        before = _metrics_before(stored, eval_input_path, config)
    elif eval_input_path:
        raise InputError("--eval_input_path needs --precision fp16 or int8, and both towers.")
    write = partial(write_bundle, contents=contents)
    if versioned:
        folder /= (version := export_version(folder, write, keep or 0))
    else:
        version = export_into(folder, write)
    after = evaluate(folder, eval_input_path, config=config) if before else {}
    after = {name: after[name] for name in before if name != "global_step" and "/" not in name}
    changes = {name: value - before[name] for name, value in after.items()}
    path = os.fspath(export_dir).rstrip("/") + f"/{version}" * versioned
    return ExportResult(path, version, stored.step, after, changes)


def _contents(
    stored: Stored, model: Model, more_assets: Sequence[str], precision: str, with_onnx: bool
) -> Contents:
    if isinstance(stored, Bundle):
        assets, checkpoint = list(map(str, stored.assets())), stored.manifest["checkpoint"]
    else:
        assets, checkpoint = list(model.root.export_config.asset_files), address_of(stored.path)
    catalogue = stored.data / CATALOGUE
    return Contents(
        model,
        usable_examples(model, stored.examples()),
        stored.lineage(),
        stored.statistics(),
        find_assets([*assets, *more_assets]),
        precision,
        with_onnx,
        catalogue if catalogue.exists() and not side_of(model) else None,
        checkpoint,
    )


def _check_options(export_dir: StrPath, format: str, precision: str) -> None:
    if not str(export_dir):
        raise InputError(f'--export_dir is "{export_dir}". Give a folder.')
    for flag, value, known in (("format", format, FORMATS), ("precision", precision, PRECISIONS)):
        if value not in known:
            raise InputError(f'There is no --{flag} "{value}". {suggest(value, known)}')
    if format == "onnx" and precision != "fp32":
        raise InputError("An ONNX graph has fp32 tables. Leave out --precision.")


def _metrics_before(
    stored: Stored, path: StrPath | None, config: EasyRecConfig | None
) -> dict[str, float]:
    try:
        return evaluate(stored.path, path, config=config)
    except InputError as error:
        if path:
            raise
        logger.warning("The change in the metrics is not measured. %s", error)
        return {}
