"""The command line. Each command imports what it needs when it runs, so that the light ones start quickly."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from chromantis_assets.cli import (
    answers,
    data,
    drill,
    init,
    join,
    modelling,
    pretrain,
    production,
    prune,
    report,
    status,
    tools,
)
from chromantis_assets.stages.progress import show_progress
from chromantis_models.core.exceptions import ChromantisError

OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Weekly flu, COVID-19 and RSV forecasts for the CDC hubs. Data lives in CHROMANTIS_HOME (~/.chromantis).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (init, join, data, modelling, pretrain, production, answers, drill, report, status, prune, tools):
    for command in module.COMMANDS:
        if isinstance(command, typer.Typer):
            app.add_typer(command)
        else:
            app.command()(command)


@app.callback()
def choose_home(
    home: Annotated[Path | None, typer.Option(metavar="DIR", help="Use this home, not CHROMANTIS_HOME.")] = None,
) -> None:
    """Apply --home, which comes before the command's name."""
    if home:
        os.environ["CHROMANTIS_HOME"] = str(home)


def main() -> None:
    """Run the command line. A user's mistake or a storage fault ends it with one paragraph, and no traceback."""
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    # The libraries define a million objects, which Python would search for garbage again and again, and at the end.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a place's name must not fail a finished command
    show_progress()
    try:
        app(prog_name="chromantis")
    except ChromantisError as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        if not (message := _storage_failure(error)):
            raise
        sys.exit(f"Error: {message}")


def _storage_failure(error: BaseException | None) -> str | None:
    """The message for a full disk or a damaged file, in whichever library's exception it comes. None for others."""
    import sqlite3

    import duckdb

    remedies = {
        (OSError, sqlite3.OperationalError, duckdb.IOException, duckdb.TransactionException): (
            "Check the path, its permissions and the free disk space, and run the command again. "
            "What was finished is kept."
        ),
        (sqlite3.IntegrityError,): "Another command may have been in the way. Run this one again.",
        (sqlite3.DatabaseError,): "Delete the home's dagster folder, which holds only run history and settings.",
        (duckdb.Error,): "`chromantis status --verify` shows whether a stored file is damaged.",
    }
    while error:
        for kinds, remedy in remedies.items():
            if isinstance(error, kinds):
                first_line = str(error).partition("\n")[0]
                return f"{first_line.rstrip('.')}. {remedy}"
        error = error.__cause__
    return None
