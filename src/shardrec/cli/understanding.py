"""`shardrec importance`, `explain`, `health` and `report`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shardrec.cli.arguments import Json, Model, Threads, listed, option
from shardrec.errors import InputError, in_config_file

if TYPE_CHECKING:
    from shardrec.workbench.insight.subject import Subject

EvalPaths = Annotated[str | None, option("eval_input_path", "In place of the config's.")]
_CELL_WIDTH = 32


class Method(StrEnum):
    PERMUTATION = "permutation"
    VARIATIONAL_DROPOUT = "variational_dropout"


def _subject(model: str, eval_input_path: str | None, threads: int | None) -> "Subject":
    from shardrec.workbench.insight.subject import Subject

    return Subject(model, eval_input_path, threads)


def _print_table(rows: Sequence[Sequence[str]], texts: int = 1) -> None:
    """The first `texts` columns are aligned left, and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{it:{'<' if at < texts else '>'}{widths[at]}}" for at, it in enumerate(row))
        print("  ".join(cells).rstrip())


def _cut(text: str) -> str:
    return text if len(text) <= _CELL_WIDTH else text[: _CELL_WIDTH - 3] + "..."


def importance(
    model: Model,
    method: Annotated[Method, option("method", "By default, permutation.")] = Method.PERMUTATION,
    eval_input_path: EvalPaths = None,
    rows: Annotated[int, typer.Option(min=2, help="The most rows to shuffle.")] = 20_000,
    repeats: Annotated[int, typer.Option(min=2, help="Shuffles of each feature.")] = 3,
    output: Annotated[
        Path | None, option("output", "Write a config without the features that do not matter.")
    ] = None,
    topk: Annotated[
        int | None, typer.Option(min=1, help="With --output: keep this many features.")
    ] = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Rank a model's features by how much they matter.

    With --output, also write a config without the weakest.
    """
    if topk and not output:
        raise InputError("--topk needs --output, the config to write.")
    subject = _subject(model, eval_input_path, threads)

    from shardrec.config import save
    from shardrec.workbench.insight.importance import by_permutation, by_variational_dropout
    from shardrec.workbench.insight.pruning import prune

    if method == Method.PERMUTATION:
        subject.require_tasks("permutation")
        sample = subject.sample(subject.require_eval_path(), rows)
        found = by_permutation(subject, sample.batch, repeats)
    else:
        found = by_variational_dropout(subject)
    written = {}
    if output:
        pruned = prune(subject, found, topk)
        written = {"config": str(save(pruned.config, output)), "removed": pruned.removed}
    if as_json:
        print(json.dumps(asdict(found) | written))
        return
    table = [["feature", *(f"{name}: {measure}" for name, measure in found.measures.items())]]
    table += [[it.name, *map(it.shown, found.measures)] for it in found.features]
    _print_table(table)
    for task, baseline in found.baselines.items():
        print(f"Unshuffled, {task} has {baseline:.4f} on {found.rows:,} rows.")
    if written:
        print(f"Wrote {written['config']}, without: {', '.join(written['removed']) or 'nothing'}")


def explain(
    model: Model,
    input_path: Annotated[
        str | None, option("input_path", "Files that hold the row. By default, those to evaluate.")
    ] = None,
    row: Annotated[int | None, typer.Option(min=1, help="Its number. By default, 1.")] = None,
    values: Annotated[
        str | None, option("values", """The row itself, as JSON: '{"user": "u1", ...}'.""")
    ] = None,
    eval_input_path: Annotated[
        str | None, option("eval_input_path", "Rows to compare with.")
    ] = None,
    samples: Annotated[int, typer.Option(min=2, max=10**6, help="More is steadier.")] = 256,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Show what each feature adds to one row's score.

    The row's values and ids are shown too.
    """
    if values is not None and (input_path or row):
        raise InputError("Give either --values, or --input_path and --row.")
    subject = _subject(model, eval_input_path, threads)
    subject.require_tasks("explain")

    from shardrec.config.syntax import parse_json
    from shardrec.workbench.insight.explain import explain, row_at, row_of

    if values is None:
        chosen = row_at(subject, input_path or subject.require_eval_path(), row or 1)
    else:
        with in_config_file("--values"):
            chosen = row_of(subject, parse_json(values))
    found = explain(subject, chosen, samples)
    if as_json:
        print(json.dumps(asdict(found)))
        return
    table = [["feature", "value", "ids", *(f"{n}: {it}" for n, it in found.outputs.items())]]
    for it in found.features:
        cells = ", ".join(map(repr, it.values.values()))
        ids = "; ".join(" ".join(map(str, own)) for own in it.ids.values())
        shares = (f"{it.contributions[task]:+.4f} ±{it.errors[task]:.4f}" for task in found.outputs)
        table.append([it.name, _cut(cells), _cut(ids), *shares])
    for name, figures in (("(average)", found.averages), ("(score)", found.scores)):
        table.append([name, "", "", *(f"{value:.4f}{'':8}" for value in figures.values())])
    _print_table(table, texts=3)
    print(f"These are {found.method}, against {found.reference}.")
    print("They show what the model leans on, and not what causes the outcome.")


def health(
    model: Model,
    eval_input_path: EvalPaths = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Look for faults in a trained model's features.

    These are leaks, collisions, empty cells, unseen ids and drift. Exit 1 on a finding.
    """
    subject = _subject(model, eval_input_path, threads)

    from shardrec.workbench.insight.diagnosis import examine
    from shardrec.workbench.insight.health import TITLES

    found = examine(subject)
    if as_json:
        print(json.dumps(asdict(found)))
    else:
        if rows := [[it.name, *it.shown()] for it in found.features]:
            _print_table([["feature", *TITLES], *rows])
        none = f"No findings{', in what could be looked at' * bool(found.notes)}."
        print(*found.notes, *([*map(str, found.findings)] or [none]), sep="\n")
    if found.findings:
        raise typer.Exit(1)


def report(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="A model_dir, an export, or the folder of a tune."),
    ],
    other: Annotated[
        str | None, typer.Argument(metavar="[OTHER]", help="A second model, to show beside it.")
    ] = None,
    output: Annotated[
        Path | None, option("output", "The page to write. By default, report.html here.")
    ] = None,
    eval_input_path: EvalPaths = None,
    slice_by: Annotated[
        list[str] | None,
        option("slice_by", "A column to split the metrics by. It may be repeated."),
    ] = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Write an HTML page on a run, two runs or a search."""
    from shardrec.workbench.report.contents import gather
    from shardrec.workbench.report.page import write_page

    contents = gather(
        [model, *filter(None, [other])], eval_input_path, listed(*slice_by or ()), threads
    )
    write_page(contents, output := output or Path("report.html"))
    findings = [(run.path, it) for run in contents.runs for it in run.health.findings]
    if as_json:
        found = [{"model": path, **asdict(it)} for path, it in findings]
        print(json.dumps({"path": str(output), "findings": found}))
    else:
        print(*(f"{path}: {it}" for path, it in findings), f"Wrote {output}", sep="\n")
