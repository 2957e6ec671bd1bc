"""`shardrec autotune`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from shardrec.cli.arguments import Json, Threads, listed, option
from shardrec.errors import InputError

if TYPE_CHECKING:
    from shardrec.artifacts.rule_tables import Machine, Stored
    from shardrec.workbench.autotuning.search import Outcome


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
    """Tune the kernels' speed to this machine.

    It measures how finely to cut up each kernel's work for threads. Later runs use the result.
    """
    from shardrec.artifacts.rule_tables import VARIABLE, tables_path
    from shardrec.workbench.autotuning import storing

    if show and forget:
        raise InputError("Give either --show or --forget.")
    if not 0 < seconds < math.inf:
        raise InputError(f"--seconds is {seconds:g}. Give a number above 0.")
    if not (path := output or tables_path()):
        raise InputError(f"{VARIABLE} turns the stored tables off. Unset it, or give --output.")
    chosen = storing.known_kernels(None if kernels is None else listed(kernels))
    if show or forget:
        result, lines = _stored(storing.stored_tables(path, chosen, threads, forget), forget)
        lines.insert(0, str(path))
    else:
        machine, outcomes = storing.measure_tables(path, chosen, threads, seconds, force)
        result, lines = _measured(machine, outcomes)
        lines.append(f"Stored for {machine} in {path}")
        if path != tables_path():
            lines.append(f"For runs to use it, set {VARIABLE}={path.absolute()}")
    print(json.dumps({"file": str(path), **result}) if as_json else "\n".join(lines))


def _stored(found: "Stored", forget: bool) -> tuple[dict, list[str]]:
    from shardrec.artifacts.rule_tables import as_entries, processor

    lines = []
    for machine, tables in found.items():
        note = "" if machine.processor == processor() else " (not this processor)"
        lines.append(f"{'Forgotten, for' if forget else 'For'} {machine}{note}:")
        lines += [f"  {name}: {it.rules}" for name, it in tables.items()] or ["  the defaults"]
    return {"machines": as_entries(found)}, lines or ["No such tables are stored."]


def _measured(machine: "Machine", outcomes: list["Outcome"]) -> tuple[dict, list[str]]:
    report = {}
    lines = [f"{'kernel':<12}{'buckets':>8}{'measured':>10}{'changed':>9}  gain where changed"]
    for own in outcomes:
        counts = {"buckets": own.buckets, "measured": own.measured, "disturbed": own.disturbed}
        report[own.kernel] = {**counts, "gains": own.gains, "table": own.table.rules}
        gains = f"  {min(own.gains):.2f} to {max(own.gains):.2f} times" if own.gains else ""
        lines.append(f"{own.kernel:<12}{own.buckets:8}{own.measured:10}{len(own.gains):9}{gains}")
    return {**machine._asdict(), "kernels": report}, lines
