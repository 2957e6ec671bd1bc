"""`shardrec records`: make MindRecord sets, look into them, check them and mend their indexes."""

import base64
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from shardrec.cli.arguments import Json, listed, unescaped
from shardrec.errors import InputError

app = typer.Typer(help="Make, read, check and mend MindRecord files.", rich_markup_mode=None)

_FILE_HELP = "Any shard of the set, or the name that it was written under."
File = Annotated[Path, typer.Argument(metavar="FILE", help=_FILE_HELP, readable=False)]
Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help=f"{_FILE_HELP} Several give each set once.", readable=False
    ),
]
_DEST_HELP = "A .csv, .tsv, .parquet, .jsonl or .tfrecord file. Any other name is MindRecord."


@app.command()
def cat(
    files: Files,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="Only rows with this value. May be repeated."),
    ] = None,
    columns: Annotated[str | None, typer.Option(metavar="F,...", help="Only these fields.")] = None,
    offset: Annotated[int, typer.Option(min=0, help="Skip this many of the rows found.")] = 0,
    limit: Annotated[int | None, typer.Option(min=0, help="Print at most this many rows.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help='Print one {"rows": [...]}.')] = False,
) -> None:
    """Print rows as JSON Lines.

    They come in read order, with bytes as base64 and arrays as lists.
    """
    from shardrec.records import TopN

    rows = _open(files)
    if columns is not None:
        rows = rows.select(listed(columns))
    for condition in where or ():
        field, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where {condition}: write it as FIELD=VALUE.")
        rows = rows.where(field.strip(), value)
    rows = rows.sample(TopN(len(rows) if limit is None else limit, offset))
    encode = json.JSONEncoder(separators=(",", ":"), default=_as_json).encode
    if as_json:
        _print_as_one_object(map(encode, rows))
    else:
        for row in rows:
            print(encode(row))


@app.command()
def info(
    files: Files,
    counts: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Also count the rows by this field.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print the header and the numbers of rows."""
    rows = _open(files)
    facts = rows.info()
    if counts is not None:
        facts["counts"] = [{"value": v, "rows": n} for v, n in rows.counts(counts).items()]
    if as_json:
        print(json.dumps(facts))
        return
    for key, value in facts.items():
        if key not in ("schema", "shards", "counts"):
            print(f"{key}: {json.dumps(value)}")
    print("fields:")
    for name, field in facts["schema"].items():
        print(f"  {name}: {field['type']}{field.get('shape', '')}")
    print("shards:")
    for shard in facts["shards"]:
        print(f"  {shard['path']}: {shard['rows']} rows")
    if counts is not None:
        print(f"rows by {counts}:")
        for entry in facts["counts"]:
            print(f"  {json.dumps(entry['value'])}: {entry['rows']}")


@app.command()
def verify(file: File, as_json: Json = False) -> None:
    """Check every row and the indexes. The exit status is 1 if there are faults."""
    from shardrec import records

    report = records.verify(file)
    checked = "checksums and structure" if report["checksums"] else "structure only: no checksums"
    text = "\n".join(report["faults"]) or f"ok: {report['rows']} rows ({checked})"
    print(json.dumps(report) if as_json else text)
    if not report["ok"]:
        raise typer.Exit(1)


@app.command()
def reindex(file: File, as_json: Json = False) -> None:
    """Make each shard's .db anew from its data.

    The new names of renamed files are recorded too.
    """
    from shardrec import records

    paths = [str(path) for path in records.reindex(file)]
    print(json.dumps({"indexes": paths}) if as_json else "\n".join(f"wrote {p}" for p in paths))


@app.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="SRC", help="Files, globs or folders.")],
    destination: Annotated[str, typer.Argument(metavar="DEST", help=_DEST_HELP)],
    shards: Annotated[int, typer.Option(help="The number of MindRecord files.")] = 1,
    index: Annotated[str, typer.Option(metavar="F,...", help="Fields to look rows up by.")] = "",
    text: Annotated[str, typer.Option(metavar="F,...", help="Fields to store as text.")] = "",
    separator: Annotated[
        str | None, typer.Option(help=r"Between CSV cells. By default a comma, or \t for .tsv.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of a CSV source.")] = "utf-8",
    skip_lines: Annotated[
        int, typer.Option("--skip_lines", min=0, help="Lines above the header.")
    ] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace DEST.")] = False,
    as_json: Json = False,
) -> None:
    """Convert files to MindRecord, or back.

    They may be CSV with a header, Parquet, JSON Lines or TFRecord.
    """
    from shardrec.sources import conversion

    rows = conversion.convert(
        source,
        destination,
        shards=shards,
        index=listed(index),
        text=listed(text),
        separator=separator and unescaped(separator),
        encoding=encoding,
        skip_lines=skip_lines,
        overwrite=overwrite,
    )
    result = {"rows": rows, "path": destination}
    print(json.dumps(result) if as_json else f"wrote {rows} rows to {destination}")


def _open(files: list[Path]) -> Any:
    from shardrec import records

    return records.open(files[0]) if len(files) == 1 else records.open_matches(files)


def _print_as_one_object(rows: Iterable[str]) -> None:
    """The rows wait in a file, since a damaged one must leave only the error's object."""
    import shutil
    import tempfile

    with tempfile.TemporaryFile("w+", encoding="utf-8") as held:
        held.write('{"rows":[')
        held.writelines(f",{row}" if number else row for number, row in enumerate(rows))
        held.write("]}\n")
        held.seek(0)
        shutil.copyfileobj(held, sys.stdout)


def _as_json(value: Any) -> Any:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value.tolist()
