"""Commands for the weekly submission."""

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


COMMANDS = (forecast,)
