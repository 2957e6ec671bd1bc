"""The command's table of subcommands, and how a failure ends it."""

import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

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


def _fail(message: str, status: int, arguments: Sequence[str]) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    if {"--json", "--json=true", "--json=1"} & set(map(str.lower, arguments)):
        print(json.dumps({"error": message}))
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = sys.argv[1:] if arguments is None else arguments
    COMMAND_LINE.set(arguments)
    logger, handler = logging.getLogger("shardrec"), _Log()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        root = typer.main.get_command(app)
        flags, overrides = split_arguments(root, arguments)
        status = root(flags, prog_name="shardrec", standalone_mode=False, obj=overrides)
        sys.stdout.flush()
        sys.exit(status or 0)
    except ShardrecError as error:
        _fail(str(error), error.exit_status, arguments)
    except typer.TyperException as error:
        _fail(f"{error.format_message()}\n  --help lists the flags.", 2, arguments)
    except (KeyboardInterrupt, typer.Abort):
        _fail("Interrupted.", 128 + signal.SIGINT, arguments)
    except BrokenPipeError:  # The reader has seen enough. Python must not flush to it at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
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
    finally:
        logger.removeHandler(handler)
