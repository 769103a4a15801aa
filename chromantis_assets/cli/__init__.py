"""The command line. Each command imports what it needs when it runs, so that the light ones start quickly."""

import logging
import os
import sys

import typer

from chromantis_assets.cli import data, modelling, production, report, tools
from chromantis_models.exceptions import ChromantisError

app = typer.Typer(
    help="Weekly flu, COVID-19 and RSV forecasts for the CDC hubs. Data lives in CHROMANTIS_HOME (~/.chromantis).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (data, modelling, production, report, tools):
    for command in module.COMMANDS:
        if isinstance(command, typer.Typer):
            app.add_typer(command)
        else:
            app.command()(command)


def main() -> None:
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    progress = logging.getLogger("chromantis_assets")
    progress.addHandler(logging.StreamHandler())
    progress.setLevel(logging.INFO)
    try:
        app(prog_name="chromantis")
    except ChromantisError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Check the path, its permissions and the free disk space, and run the command again.")
