"""`shardrec records convert`: files to MindRecord, and back."""

import json
from typing import Annotated

import typer

_NAMES = "A name that ends in .csv, .tsv, .parquet, .jsonl or .tfrecord; any other is MindRecord."


def convert(
    source: Annotated[str, typer.Argument(metavar="SRC", help="Files, globs or folders.")],
    destination: Annotated[str, typer.Argument(metavar="DEST", help=_NAMES)],
    shards: Annotated[int, typer.Option(help="The number of MindRecord files.")] = 1,
    index: Annotated[str, typer.Option(metavar="F,...", help="Fields to look rows up by.")] = "",
    text: Annotated[str, typer.Option(metavar="F,...", help="Fields to store as text.")] = "",
    separator: Annotated[
        str | None, typer.Option(help=r"Between CSV cells. By default a comma, or \t for .tsv.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of a CSV source.")] = "utf-8",
    skip_lines: Annotated[
        int, typer.Option("--skip_lines", "--skip-lines", min=0, help="Lines above the header.")
    ] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace DEST.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Convert CSV with a header, Parquet, JSON Lines or TFRecord to MindRecord, or back."""
    from shardrec.sources import conversion

    rows = conversion.convert(
        source,
        destination,
        shards=shards,
        index=_names(index),
        text=_names(text),
        separator=separator and separator.replace(r"\t", "\t"),
        encoding=encoding,
        skip_lines=skip_lines,
        overwrite=overwrite,
    )
    result = {"rows": rows, "path": destination}
    print(json.dumps(result) if as_json else f"wrote {rows} rows to {destination}")


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]
