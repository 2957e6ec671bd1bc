"""Measuring into the file of rule tables, and looking into it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shardrec.artifacts.rule_tables import Machine, Stored, processor, read_tables, write_tables
from shardrec.errors import InputError, suggest
from shardrec.kernels.threads import DEFAULT_RULES

if TYPE_CHECKING:
    from shardrec.workbench.autotuning.search import Outcome


def known_kernels(names: Sequence[str] | None) -> list[str]:
    """None stands for all."""
    chosen = list(DEFAULT_RULES if names is None else dict.fromkeys(map(str.lower, names)))
    for name in chosen or [""]:
        if name not in DEFAULT_RULES:
            raise InputError(f'--kernels: there is no "{name}". {suggest(name, DEFAULT_RULES)}')
    return chosen


def stored_tables(path: Path, kernels: Sequence[str], threads: int | None, forget: bool) -> Stored:
    """Those kernels' tables. `forget` takes only this processor's, and removes them."""
    stored, found = read_tables(path), {}
    for machine, tables in stored.items():
        if threads in (None, machine.threads) and (machine.processor == processor() or not forget):
            found[machine] = {name: tables.pop(name) for name in kernels if name in tables}
    if forget and found:
        write_tables(path, {machine: left for machine, left in stored.items() if left})
    return found


def measure_tables(
    path: Path, kernels: Sequence[str], threads: int | None, seconds: float, force: bool
) -> tuple[Machine, list["Outcome"]]:
    """Store the tables that beat the defaults, and drop those that no longer do."""
    from shardrec.runtime import use_threads  # Only measuring needs torch.
    from shardrec.workbench.autotuning.search import autotune

    machine = Machine(processor(), use_threads(threads, tuned=False))
    write_tables(path, read_tables(path))  # A file that will not do should fail before the wait.
    outcomes = autotune(kernels, seconds, force)
    stored = read_tables(path)
    tables = stored.setdefault(machine, {})
    for outcome in outcomes:
        if outcome.fractions:
            tables[outcome.kernel] = outcome.table
        elif outcome.measured:
            tables.pop(outcome.kernel, None)
    write_tables(path, stored)
    return machine, outcomes
