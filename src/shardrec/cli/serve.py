"""`shardrec serve`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from shardrec.cli.arguments import option
from shardrec.cli.recommending import Candidates, Ranker, Score, require_ranker
from shardrec.errors import InputError
from shardrec.extras import require_extra
from shardrec.serving.http.settings import NO_UPDATES, Settings

TOKEN_VARIABLE = "SHARDREC_TOKEN"
_LIBRARIES = ("uvicorn", "msgspec", "prometheus_client", "swagger_ui_bundle")


def _count(name: str, help: str, least: int = 1, most: int | None = None) -> Any:
    return typer.Option(f"--{name}", help=help, min=least, max=most)


def serve(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A bundle, a folder of versions or a model_dir.")
    ],
    ranker: Ranker = None,
    candidates: Candidates = None,
    score: Score = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = Settings.host,
    port: Annotated[int, _count("port", "0 picks a free one.", 0, 65535)] = Settings.port,
    workers: Annotated[
        int, _count("workers", "Processes, which share a bundle's tables.", most=1024)
    ] = Settings.workers,
    threads: Annotated[int, _count("threads", "Threads of each worker.")] = Settings.threads,
    model_name: Annotated[
        str | None, option("model_name", "The NAME in /v1/models/NAME. By default, any.")
    ] = None,
    token: Annotated[
        str | None, option("token", f"A bearer token to require. {TOKEN_VARIABLE} also sets it.")
    ] = None,
    token_file: Annotated[Path | None, option("token_file", "A file that holds the token.")] = None,
    updates: Annotated[
        str | None,
        option(
            "updates",
            f'Incremental updates: a folder, kafka://HOST:PORT/TOPIC or "{NO_UPDATES}". '
            "By default, where the model's trainer wrote them.",
        ),
    ] = None,
    kafka_settings: Annotated[
        Path | None, option("kafka_settings", "A file of librdkafka's name=value, one a line.")
    ] = None,
    poll_seconds: Annotated[
        float, _count("poll_seconds", "How often to look for news. 0 is never.", 0, 86400)
    ] = Settings.poll_seconds,
    max_body_bytes: Annotated[
        int, _count("max_body_bytes", "A larger body gets 413.")
    ] = Settings.max_body_bytes,
    max_rows: Annotated[
        int, _count("max_rows", "A request with more rows gets 413.")
    ] = Settings.max_rows,
    max_queue_rows: Annotated[
        int, _count("max_queue_rows", "While this many rows wait, a request gets 429.")
    ] = Settings.max_queue_rows,
    as_json: Annotated[bool, option("json", "Print a failure as one JSON object.")] = False,
) -> None:
    """Answer HTTP requests with a model.

    The server follows the model's new exports and updates. Its page /docs lists the routes.
    """
    require_ranker(ranker, candidates, score)
    settings = Settings(
        model=model,
        ranker=ranker,
        candidates=candidates,
        score=score,
        host=host,
        port=port,
        workers=workers,
        threads=threads,
        model_name=model_name,
        token=_token(token, token_file),
        updates=updates,
        kafka_settings=_properties(kafka_settings) if kafka_settings else {},
        poll_seconds=poll_seconds,
        max_body_bytes=max_body_bytes,
        max_rows=max_rows,
        max_queue_rows=max_queue_rows,
    )
    for library in _LIBRARIES:
        require_extra(library, "serve")

    from shardrec.serving.http.launch import serve

    raise typer.Exit(serve(settings))


def _properties(file: Path) -> dict[str, str]:
    properties, text = {}, file.read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise InputError(f"{file}, line {number}: write a setting as name=value.")
            properties[name.strip()] = value.strip()
    return properties


def _token(token: str | None, file: Path | None) -> str | None:
    """An empty token is refused, since whoever set it meant the server to be closed."""
    source = "--token"
    if file is not None:
        if token is not None:
            raise InputError("Give either --token or --token_file.")
        source, token = str(file), file.read_text(encoding="utf-8-sig", errors="replace")
    elif token is None:
        source, token = TOKEN_VARIABLE, os.environ.get(TOKEN_VARIABLE)
    if token is None:
        return None
    if not ((token := token.strip()) and token.isascii() and token.isprintable()):
        raise InputError(f"{source}: a token is one line of printable ASCII, and not empty.")
    return token
