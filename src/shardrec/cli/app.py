"""The command's table of subcommands, and how a failure ends it."""

import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn, TextIO

import typer

from shardrec.cli import (
    autotuning,
    check,
    config,
    drafting,
    exporting,
    from_fg,
    importing,
    recommending,
    records,
    releasing,
    scoring,
    serve,
    training,
    tuning,
    understanding,
)
from shardrec.cli.processes import COMMAND_LINE, on_ranks
from shardrec.cli.spelling import split_arguments
from shardrec.errors import RETRYABLE_ERRNOS, RetryableError, ShardrecError
from shardrec.logins import hide_logins

_WAYS_ON = {
    "train": " To go on, run the same command with --continue_train.",
    "tune": " To go on, run the same command.",
}

app = typer.Typer(add_completion=False, rich_markup_mode=None)
app.command("init")(drafting.init)
app.command("train")(on_ranks(training.train))
app.command("tune")(tuning.tune)
app.command("autotune")(autotuning.autotune)
app.command("eval")(on_ranks(scoring.evaluate))
app.command("predict")(on_ranks(scoring.predict))
app.command("recommend")(recommending.recommend)
app.command("index")(recommending.index)
app.command("vectors")(recommending.vectors)
app.command("serve")(serve.serve)
app.command("export")(exporting.export)
app.command("compare")(releasing.compare)
app.command("promote")(releasing.promote)
app.command("rollback")(releasing.rollback)
app.command("check")(check.check)
app.command("importance")(understanding.importance)
app.command("explain")(understanding.explain)
app.command("health")(understanding.health)
app.command("report")(understanding.report)
app.command("import-checkpoint")(importing.import_checkpoint)
configs = typer.Typer(help="Look at configs, and make them.", rich_markup_mode=None)
configs.command("show")(config.show)
configs.command("edit")(config.edit)
configs.command("diff")(config.diff)
configs.command("convert")(config.convert)
configs.command("boundaries")(config.boundaries)
configs.command("from-fg")(from_fg.from_fg)
app.add_typer(configs, name="config")
app.add_typer(records.app, name="records")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Train, evaluate and use recommenders from one EasyRec config file.

    Start with `shardrec init my.csv --label COLUMN`, or if you have a config, with
    `shardrec check my.config`. Each command has a --help of its own.
    """
    if version:
        from importlib import metadata

        print(metadata.version("shardrec"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


class _Log(logging.Handler):
    """Looks up sys.stderr each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


class _Terminated(KeyboardInterrupt):
    """SIGTERM ends a command as Ctrl-C does, so that it clears away what it has half written."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def _discard(stream: TextIO) -> None:
    """It takes no more, and Python must not fail to flush it at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _say(text: str, stream: TextIO) -> None:
    try:
        print(text, end="", file=stream, flush=True)
    except OSError:  # The log may be on the very disk that is full.
        _discard(stream)


def _say_as_json(message: str, arguments: Sequence[str]) -> None:
    wants_json = {"--json", "--json=true", "--json=1"} & set(map(str.lower, arguments))
    _say(json.dumps({"error": hide_logins(message)}) + "\n" if wants_json else "", sys.stdout)


def _fail(message: str, status: int, arguments: Sequence[str]) -> NoReturn:
    _say(f"error: {hide_logins(message)}\n", sys.stderr)
    _say_as_json(message, arguments)
    sys.exit(status)


def _invoke(arguments: Sequence[str]) -> int:
    """Not by typer's own `main`, which ends in silence on Ctrl-C, and with 1 on a broken pipe."""
    root = typer.main.get_command(app)
    flags, overrides = split_arguments(root, arguments)
    try:
        with root.make_context("shardrec", list(flags), obj=overrides) as context:
            root.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    return 0


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = sys.argv[1:] if arguments is None else arguments
    COMMAND_LINE.set(arguments)
    logger, handler = logging.getLogger("shardrec"), _Log()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    on_termination = signal.signal(signal.SIGTERM, _terminate)
    try:
        status = _invoke(arguments)
        sys.stdout.flush()
        sys.exit(status)
    except ShardrecError as error:
        _fail(str(error), error.exit_status, arguments)
    except typer.TyperException as error:
        _fail(f"{error.format_message()}\n  --help lists the flags.", 2, arguments)
    except KeyboardInterrupt as error:
        number = signal.SIGTERM if isinstance(error, _Terminated) else signal.SIGINT
        _fail(f"Interrupted.{_WAYS_ON.get(''.join(arguments[:1]), '')}", 128 + number, arguments)
    except BrokenPipeError:  # The reader has seen enough.
        _discard(sys.stdout)
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        status = RetryableError.exit_status if error.errno in RETRYABLE_ERRNOS else 2
        _fail(
            f"{error.filename}: {error.strerror}." if error.filename else str(error),
            status,
            arguments,
        )
    except MemoryError:
        _fail("Out of memory. Lower batch_size or the model's size.", 3, arguments)
    except Exception as error:  # Our own mistake, whose report needs the traceback.
        _say_as_json(f"A fault in shardrec: {type(error).__name__}: {error}", arguments)
        raise
    finally:
        signal.signal(signal.SIGTERM, on_termination or signal.SIG_DFL)
        logger.removeHandler(handler)
