"""A backtest as the commands run it: check everything, then materialize, then print."""

from pathlib import Path

from chromantis_assets.backtests.nowcast_scores import nowcast_scores
from chromantis_assets.backtests.results import Backtest, omitted_series, path_scores
from chromantis_assets.cli.options import writable_folder
from chromantis_assets.formats.places import location_names
from chromantis_assets.reports.score_text import (
    describe_method,
    describe_nowcast_scores,
    describe_paths,
    describe_scores,
)
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.weeks import season_weeks


def run_backtest(
    home: Home,
    recipe: str,
    season: str,
    count: int | None,
    first: int,
    out: Path | None,
    **choices: str | None,
) -> Backtest:
    """Backtest a recipe and print its method and scores. `choices` are the options of its fold key."""
    season_weeks(season)
    book, seeds = RecipeBook(home), Seeds(count, first)
    key = FoldKey.from_fields({"recipe": book.resolve(recipe), "period": season, **choices}, "The command's choice")
    folder = out and writable_folder(out)
    Workspace.open(home).rounds(key)

    from chromantis_assets.definitions.runner import command_runner

    book.save()
    with command_runner(home) as runner:
        backtest = runner.backtest(key, seeds, folder)
    print(*describe_method(backtest.method), sep="\n")
    for target, locations in omitted_series(Workspace.open(home), backtest.forecasts).items():
        print(f"Omitted from {target} for lack of history: {location_names(home.problem, locations)}.")
    workspace, tasks = Workspace.open(home), backtest.tasks
    if skipped := workspace.calendar.rounds_without_release(season):
        print(f"No release, skipped: {', '.join(map(str, skipped))}.")
    scores = describe_scores(Scorer(workspace.archive).compare(tasks)) if len(tasks) else "No outcome is published yet."
    print(f"\n{scores}")
    if len(paths := path_scores(workspace, key, backtest.forecasts)):
        print(f"\n{describe_paths(paths)}")
    if len(nowcasts := nowcast_scores(workspace, season)):
        print(f"\n{describe_nowcast_scores(nowcasts)}")
    if out:
        print(f"\nHub files: {out}")
    return backtest
