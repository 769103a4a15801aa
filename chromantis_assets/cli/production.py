"""Commands for the weekly submission."""

from pathlib import Path
from typing import Annotated

import typer

from chromantis_assets.cli import options
from chromantis_assets.cli.options import Out, RecipeName, SeedCount


def forecast(
    out: Out,
    round_: Annotated[str | None, typer.Option("--round", metavar="DATE", help="[default: the next to close]")] = None,
    recipe: RecipeName = "default",
    seeds: SeedCount = None,
) -> None:
    """Fit as of one round's deadline and write its files for each hub that lists it."""
    from datetime import UTC, datetime

    from chromantis_assets.cli.runs import run_fold
    from chromantis_assets.home import Home
    from chromantis_assets.hubs.deadlines import Deadlines

    home = Home.from_environment()
    day = (
        options.reference_date(round_)
        if round_
        else Deadlines.of(home).open_round(home.problem.hubs, datetime.now(UTC))
    )
    run_fold(home, recipe, str(day), seeds, 0, out)
    print(f"Hub files for {day}: {out}")


def validate(
    file: Annotated[Path, typer.Argument(help="Any team's forecasts, as CSV or Parquet, or its metadata.")],
    hub: Annotated[str, typer.Option(help="flusight, covid or rsv.")],
) -> None:
    """Check a file as the hub would, by its configuration at that round."""
    from datetime import UTC, datetime

    from chromantis_assets.home import Home
    from chromantis_assets.hubs.rounds import Calendar
    from chromantis_assets.hubs.validation import submission
    from chromantis_assets.warehouse.archive import Archive

    calendar = Calendar(Archive(Home.from_environment()))
    verdict = submission.validate(calendar, hub.lower(), file.expanduser(), datetime.now(UTC))
    for note in verdict.notes:
        print(f"Note: {note}")
    verdict.require_valid(file, f"The {hub} hub would reject it.")
    print(f"{file} is valid for {hub}.")


COMMANDS = (forecast, validate)
