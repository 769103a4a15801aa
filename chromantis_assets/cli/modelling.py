"""Commands that fit and forecast."""

from pathlib import Path
from typing import Annotated

import typer

from chromantis_assets.cli.options import FirstSeed, Out, RecipeName, Season, SeedCount
from chromantis_models.exceptions import ChromantisError

INPUTS = "as_published, reported, prescribed or finalized"
Inputs = Annotated[str | None, typer.Option(help=f"{INPUTS}. [default: the problem's]")]
Folds = Annotated[str | None, typer.Option(help="forward or leave_one_season_out. [default: the problem's]")]


def backtest(
    season: Season,
    out: Out,
    recipe: RecipeName = "default",
    seeds: SeedCount = None,
    first_seed: FirstSeed = 0,
    inputs: Inputs = None,
    folds: Folds = None,
) -> None:
    """Fit forward, replay a season's rounds, score them and write hub files."""
    from chromantis_assets.cli.runs import run_backtest
    from chromantis_assets.home import Home

    run_backtest(Home.from_environment(), recipe, season, seeds, first_seed, out, inputs=inputs, folds=folds)


def replay(
    season: Season,
    recipe: RecipeName = "default",
    inputs: Annotated[str | None, typer.Option(help=f"Forecast from these: {INPUTS}.")] = None,
    view: Annotated[
        str | None, typer.Option(help="raw, corrected, half, calibrated, sampled, delayed or nokinsa.")
    ] = None,
    fitted_for: Annotated[str | None, typer.Option(help="The --inputs of the backtest that made the fits.")] = None,
    folds: Folds = None,
    seeds: SeedCount = None,
    first_seed: FirstSeed = 0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write hub files here.")] = None,
) -> None:
    """Score a backtest's saved fits on other inputs or in another view, with no refit."""
    from chromantis_assets.cli.runs import run_backtest
    from chromantis_assets.home import Home

    if not (inputs or view):
        raise ChromantisError("There is nothing to change in this replay. Give --inputs, --view or both.")
    choices = {"inputs": fitted_for, "folds": folds, "replay": inputs, "view": view}
    run_backtest(Home.from_environment(), recipe, season, seeds, first_seed, out, **choices)


COMMANDS = (backtest, replay)
