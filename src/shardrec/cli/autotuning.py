"""`shardrec autotune`."""

import json
import math
from pathlib import Path
from typing import Annotated

from shardrec.cli.arguments import Json, Threads, option
from shardrec.errors import InputError, suggest


def autotune(
    seconds: Annotated[float, option("seconds", "How long to measure. By default, 60.")] = 60,
    kernels: Annotated[str | None, option("kernels", "Only these, such as pool,merge.")] = None,
    threads: Threads = None,
    output: Annotated[
        Path | None, option("output", "The file of tables. By default, the one that runs read.")
    ] = None,
    force: Annotated[bool, option("force", "Measure even if the machine is busy.")] = False,
    show: Annotated[bool, option("show", "Print the stored tables instead.")] = False,
    forget: Annotated[bool, option("forget", "Remove this processor's tables instead.")] = False,
    as_json: Json = False,
) -> None:
    """Measure how finely to cut up each kernel's work on this machine, for later runs to use."""
    from shardrec.artifacts.rule_tables import VARIABLE, tables_path

    if show and forget:
        raise InputError("Give either --show or --forget.")
    if not 0 < seconds < math.inf:
        raise InputError(f"--seconds is {seconds:g}. Give a number above 0.")
    if not (path := output or tables_path()):
        raise InputError(f"{VARIABLE} turns the stored tables off. Unset it, or give --output.")
    if show or forget:
        result, lines = _stored(path, _chosen(kernels), threads, forget)
    else:
        result, lines = _measured(path, _chosen(kernels), threads, seconds, force)
        if path != tables_path():
            lines.append(f"For runs to use it, set {VARIABLE}={path.absolute()}")
    print(json.dumps({"file": str(path), **result}) if as_json else "\n".join(lines))


def _chosen(kernels: str | None) -> list[str]:
    from shardrec.kernels.threads import DEFAULT_RULES

    names = DEFAULT_RULES if kernels is None else map(str.strip, kernels.lower().split(","))
    for name in (chosen := list(dict.fromkeys(names))):
        if name not in DEFAULT_RULES:
            raise InputError(f'--kernels: there is no "{name}". {suggest(name, DEFAULT_RULES)}')
    return chosen


def _stored(
    path: Path, kernels: list[str], threads: int | None, forget: bool
) -> tuple[dict, list[str]]:
    from shardrec.artifacts.rule_tables import as_entries, processor, read_tables, write_tables

    stored, found, lines = read_tables(path), {}, []
    for machine, tables in stored.items():
        is_here = machine.processor == processor()
        if threads in (None, machine.threads) and (is_here or not forget):
            own = found[machine] = {name: tables.pop(name) for name in kernels if name in tables}
            note = "" if is_here else " (not this processor)"
            lines.append(f"{'Forgotten, for' if forget else 'For'} {machine}{note}:")
            lines += [f"  {name}: {it.rules}" for name, it in own.items()] or ["  the defaults"]
    if forget and found:
        write_tables(path, {machine: left for machine, left in stored.items() if left})
    return {"machines": as_entries(found)}, [str(path), *(lines or ["No such tables are stored."])]


def _measured(
    path: Path, kernels: list[str], threads: int | None, seconds: float, force: bool
) -> tuple[dict, list[str]]:
    from shardrec.artifacts.rule_tables import Machine, processor, read_tables, write_tables
    from shardrec.runtime import use_threads
    from shardrec.workbench.autotuning.search import autotune

    machine = Machine(processor(), use_threads(threads, tuned=False))
    write_tables(path, read_tables(path))  # A file that will not do should fail before the wait.
    outcomes = autotune(kernels, seconds, force)
    stored, report = read_tables(path), {}
    tables = stored.setdefault(machine, {})
    lines = [f"{'kernel':<12}{'buckets':>8}{'measured':>10}{'changed':>9}  gain where changed"]
    for own in outcomes:
        if own.fractions:
            tables[own.kernel] = own.table
        elif own.measured:
            tables.pop(own.kernel, None)
        counts = {"buckets": own.buckets, "measured": own.measured, "disturbed": own.disturbed}
        report[own.kernel] = {**counts, "gains": own.gains, "table": own.table.rules}
        gains = f"  {min(own.gains):.2f} to {max(own.gains):.2f} times" if own.gains else ""
        lines.append(f"{own.kernel:<12}{own.buckets:8}{own.measured:10}{len(own.gains):9}{gains}")
    write_tables(path, stored)
    return {**machine._asdict(), "kernels": report}, [*lines, f"Stored for {machine} in {path}"]
