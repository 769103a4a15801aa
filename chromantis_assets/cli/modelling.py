"""Commands that fit and forecast."""

from pathlib import Path
from typing import Annotated

import typer

from chromantis_assets.cli.options import FirstSeed, Out, RecipeName, Season, SeedCount
from chromantis_models.core.exceptions import ChromantisError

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
    from chromantis_assets.storage.home import Home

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
    from chromantis_assets.storage.home import Home

    if not (inputs or view):
        raise ChromantisError("There is nothing to change in this replay. Give --inputs, --view or both.")
    choices = {"inputs": fitted_for, "folds": folds, "replay": inputs, "view": view}
    run_backtest(Home.from_environment(), recipe, season, seeds, first_seed, out, **choices)


def study(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A study's TOML file, or a built-in one's name.")],
    seeds: SeedCount = None,
    season: Annotated[list[str] | None, typer.Option(help="In place of the file's seasons; repeatable.")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Run just these recipes; repeatable.")] = None,
    register: Annotated[bool, typer.Option("--register", help="Only add the partitions, for the web UI.")] = False,
) -> None:
    """Run a grid of recipes × folds × seeds and rank it. A rerun reuses the finished fits."""
    from chromantis_assets.definitions.runner import command_runner
    from chromantis_assets.reports.study_text import describe_study
    from chromantis_assets.stages.recipes import RecipeBook
    from chromantis_assets.stages.workspace import Workspace
    from chromantis_assets.storage.home import Home
    from chromantis_assets.studies.definition import check_study, resolve_study
    from chromantis_assets.studies.results import StudyResult

    home = Home.from_environment()
    book = RecipeBook(home)
    resolved = resolve_study(book, file, only or [], seeds=seeds, seasons=season)
    check_study(resolved, book, Workspace.open(home))
    book.save()
    with command_runner(home) as runner:
        runner.register_study(resolved)
        if register:
            print(f"Registered. Launch the job backfill_study for {resolved.name}, then materialize study_rankings.")
            return
        runner.run_study(resolved)
    print(describe_study(StudyResult.load(home, resolved.name)))


COMMANDS = (backtest, replay, study)
