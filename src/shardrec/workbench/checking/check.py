"""`shardrec check`: all that can be known about a config before a long run."""

import copy
import logging
import os
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from shardrec.artifacts.stored import open_stored
from shardrec.config import expand, load_config
from shardrec.config.ledger import Finding, Ledger
from shardrec.config.schema import EasyRecConfig
from shardrec.config.verdicts import APPROXIMATED, NO_EFFECT, UNSUPPORTED, always_unsupported
from shardrec.errors import InputError
from shardrec.models.model import Model
from shardrec.retrieval.samplers import sampler_of
from shardrec.retrieval.wals import is_wals
from shardrec.runtime import use_threads
from shardrec.sources import Location
from shardrec.training.initial_vectors import load_initial_vectors
from shardrec.training.learner import Learner
from shardrec.training.memory_plan import MemoryPlan, plan_memory
from shardrec.training.retrieval.wals_run import WalsSettings
from shardrec.training.settings import Settings
from shardrec.workbench.checking.data import DataCheck, check_data
from shardrec.workbench.checking.dry_run import DryRun, make_up_missing_vocabularies, rehearse
from shardrec.workbench.checking.retrieval import check_retrieval
from shardrec.workbench.checking.wals import check_interactions, rehearse_wals
from shardrec.workbench.insight.against import Change, DataLimits, check_against, statistics_of


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    """The set fields that are not honoured as EasyRec would."""
    faults: list[str] = field(default_factory=list)
    """Errors that a run would stop at."""
    warnings: list[str] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    """The rows that were read, under "train" and "eval"."""
    dry_run: DryRun | None = None
    changes: list[Change] = field(default_factory=list)
    """Each figure of the training data that was compared with a model's."""
    memory: MemoryPlan | None = None

    @property
    def ok(self) -> bool:
        return not self.faults and all(one.kind != UNSUPPORTED for one in self.findings)

    def __str__(self) -> str:
        sections = {
            kind: [str(one) for one in self.findings if one.kind == kind]
            for kind in (NO_EFFECT, APPROXIMATED, UNSUPPORTED)
        } | {"warnings": self.warnings, "faults": self.faults}
        lines = [
            f"{title.capitalize()}\n" + textwrap.indent("\n".join(entries), "  ")
            for title, entries in sections.items()
            if entries
        ]
        lines += [f"Read {count:,} {role} rows." for role, count in self.rows.items()]
        lines += [f"Compared {len(self.changes)} figures with the model's."] * bool(self.changes)
        lines += [str(self.memory)] if self.memory else []
        lines += [str(self.dry_run)] if self.dry_run else []
        count = len(self.faults) + len(sections[UNSUPPORTED])
        return "\n".join([*lines, f"{count} to fix before a run." if count else "No faults."])


def check(
    config: EasyRecConfig | str | os.PathLike[str],
    *,
    dry_run: bool = False,
    against: str | os.PathLike[str] | None = None,
    limits: DataLimits | None = None,
    threads: int | None = None,
    nproc: int = 1,
    nnodes: int = 1,
) -> Report:
    """Build the model and read all its data, or with `dry_run`, try it on made-up rows.

    The training data is compared, within `limits`, with the data that the model `against` saw.
    Memory is planned for `nproc` ranks on each of `nnodes` machines like this one.
    """
    if min(nproc, nnodes) < 1:
        raise InputError("--nproc and --nnodes take a number above 0.")
    if against is not None and dry_run:
        raise InputError("--dry_run reads no data, and --against compares it. Give one of them.")
    if against is None and limits:
        raise InputError("A limit on the data's change needs --against MODEL.")
    before = None if against is None else statistics_of(open_stored(against))
    if not isinstance(config, EasyRecConfig):
        config = load_config(config)
    config, threads, report = expand(copy.deepcopy(config)), use_threads(threads), Report()
    with _logs_into(report.warnings), tempfile.TemporaryDirectory(prefix="shardrec-") as scratch:
        if dry_run:
            make_up_missing_vocabularies(config, Path(scratch))
        built = _build(config, report)
        if isinstance(built, WalsSettings):
            with _as_fault(report):
                if not dry_run:
                    report.rows = check_interactions(built, threads)
                elif report.ok:
                    report.dry_run = rehearse_wals(built, Path(scratch), threads)
        elif built and dry_run and report.ok:
            report.memory = plan_memory(*built, nproc * nnodes, nproc, sample=False)
            with _as_fault(report):
                report.dry_run = rehearse(config, Path(scratch), threads)
        elif built and not dry_run:
            _check_start(*built, nproc, nnodes, report)
            _check_inputs(*built, threads, report)
        if against is not None and built and "train" in report.rows:
            model = built.model if isinstance(built, WalsSettings) else built[0]
            found = check_against(model, before, limits or DataLimits(), str(against))
            report.changes = found.changes
            report.faults += found.faults
            report.warnings += found.warnings
    return report


@contextmanager
def _as_fault(report: Report) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        report.faults.append(str(error))


@contextmanager
def _logs_into(warnings: list[str]) -> Iterator[None]:
    """Keep what a run would warn of, but for the findings, which the report has already."""

    def keep(record: logging.LogRecord) -> bool:
        is_finding = any(isinstance(argument, Finding) for argument in record.args or ())
        text = record.getMessage()
        if record.levelno >= logging.WARNING and not is_finding and text not in warnings:
            warnings.append(text)
        return False

    logger = logging.getLogger("shardrec")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


def _build(config: EasyRecConfig, report: Report) -> tuple[Model, Settings] | WalsSettings | None:
    ledger = Ledger(config)
    built: tuple[Model, Settings] | WalsSettings
    try:
        if is_wals(config):
            built = WalsSettings(ledger.root)
        else:
            settings = Settings(ledger.root)
            built = Learner(ledger.root).model, settings
    except InputError as error:
        # The ledger is incomplete, and would blame each field that the build did not reach.
        report.findings += [Finding(p, UNSUPPORTED, why) for p, why in always_unsupported(config)]
        report.faults.append(str(error))
        return None
    report.findings += ledger.findings()
    return built


def _check_start(model: Model, settings: Settings, nproc: int, nnodes: int, report: Report) -> None:
    """The tables are filled as a run would fill them, if they fit."""
    with _as_fault(report):
        tuning = settings.fine_tuning
        source = tuning.find(may_be_missing=False) if tuning else None
        report.memory = plan_memory(model, settings, nproc * nnodes, nproc, start=source)
        report.memory.judge()
        if nnodes > 1 and source:  # This machine alone may not hold them.
            return
        if tuning and source:
            tuning.learner(Ledger(model.root.raw).root, source)
        else:
            load_initial_vectors(model)


def _check_inputs(model: Model, settings: Settings, threads: int, report: Report) -> None:
    if not model.root.raw.WhichOneof("train_path"):
        report.faults.append("train_input_path\n  Set it to the files to train on.")
    if settings.task:
        with _as_fault(report):
            report.rows = check_retrieval(model, settings, threads) if settings.train_path else {}
        return
    if model.sampling and model.sampling.files:
        with _as_fault(report):
            sampler_of(model, threads)
    checked: dict[Location, DataCheck] = {}
    for role, path in (("train", settings.train_path), ("eval", settings.eval_path)):
        if path and path not in checked:
            checked[path] = check_data(model, path, threads)
            report.faults += checked[path].faults
            report.warnings += checked[path].warnings
        if path and not checked[path].faults:
            report.rows[role] = checked[path].rows
