"""`shardrec compare`, `shardrec promote` and `shardrec rollback`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from shardrec.cli.arguments import Json, Threads, listed, option

if TYPE_CHECKING:
    from shardrec.artifacts.promotion import Promotion

Versions = Annotated[
    str, typer.Argument(metavar="D", help="A folder of versions, from export --versioned.")
]


def compare(
    new: Annotated[str, typer.Argument(metavar="NEW", help="A model_dir or an export.")],
    old: Annotated[str, typer.Argument(metavar="OLD", help="The model that it would replace.")],
    eval_input_path: Annotated[
        str | None, option("eval_input_path", "Labelled rows. By default, those of NEW's config.")
    ] = None,
    require: Annotated[
        list[str] | None, option("require", "Exit 1 unless this holds: 'auc>=-0.002'. Repeatable.")
    ] = None,
    slice_by: Annotated[
        list[str] | None, option("slice_by", "A column whose values are also reported apart.")
    ] = None,
    group_by: Annotated[
        str | None, option("group_by", "A column, such as the user, whose rows vary together.")
    ] = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Compare two models on the same rows.

    Each figure is NEW's metric less OLD's.
    """
    from shardrec.workbench.comparison.compare import compare

    result = compare(
        new,
        old,
        eval_input_path,
        require=require or (),
        slice_by=listed(*slice_by or ()),
        group_by=group_by,
        threads=threads,
    )
    print(json.dumps({"ok": result.ok, **asdict(result)}) if as_json else result)
    if not result.ok:
        raise typer.Exit(1)


def promote(
    folder: Versions,
    version: Annotated[
        str | None, typer.Argument(metavar="[VERSION]", help="By default, the newest.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a version of an export the live one.

    `shardrec serve D` follows it.
    """
    from shardrec.artifacts.promotion import promote

    _report(folder, promote(folder, version), as_json)


def rollback(folder: Versions, as_json: Json = False) -> None:
    """Undo the last promotion."""
    from shardrec.artifacts.promotion import rollback

    _report(folder, rollback(folder), as_json)


def _report(folder: str, move: "Promotion", as_json: bool) -> None:
    endings = {move.replaced: f", in place of {move.replaced}", None: "", move.version: " already"}
    line = f"{folder}: version {move.version} is live{endings[move.replaced]}"
    print(json.dumps(asdict(move)) if as_json else line)
