"""Commands that end in something to look at."""

import shlex
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chromantis_assets.cli.options import Out, SeedCount, reference_date, writable_folder
from chromantis_assets.storage.clock import DEFAULT_ZONE

if TYPE_CHECKING:
    from chromantis_assets.storage.home import Home

OpeningRound = Annotated[
    str | None, typer.Option("--round", metavar="DATE", help="The round that the brief opens on. [default: the newest]")
]


def report(out: Out, round_: OpeningRound = None) -> None:
    """Write the weekly brief, the backtest and study report and the revision explorer as static HTML."""
    from chromantis_assets.storage.home import Home

    _report(Home.from_environment(), writable_folder(out), reference_date(round_) if round_ else None)


def _report(home: "Home", folder: Path, opening: date | None) -> None:
    from chromantis_assets.reports.backtest_page import season_backtests
    from chromantis_assets.reports.brief_page import BriefSource
    from chromantis_assets.reports.site import check_replaceable
    from chromantis_assets.stages.workspace import Workspace

    workspace = Workspace.open(home)
    check_replaceable(folder)
    if opening:
        BriefSource.choose(workspace, season_backtests(workspace), opening)

    from chromantis_assets.definitions.runner import command_runner

    config = {"folder": str(folder), "reference_date": opening and str(opening)}
    with command_runner(home) as runner:
        runner.materialize(["report"], report=config)
    print(f"Report: {folder / 'index.html'}")


def demo(out: Out = Path("chromantis-demo"), seeds: SeedCount = 2) -> None:
    """Run the whole pipeline on simulated hubs, offline, in a home of its own."""
    import pandas as pd

    from chromantis_assets.cli.runs import run_backtest
    from chromantis_assets.definitions.runner import command_runner
    from chromantis_assets.reports.plots import fan_plot, png
    from chromantis_assets.scoring.scorer import truth_file
    from chromantis_assets.simulation.demo import BRIEFED_ROUND, SEASON, set_up_demo, write_demo_files
    from chromantis_assets.storage.files import write_text
    from chromantis_assets.warehouse.archive import Archive

    folder = writable_folder(out)
    print("Everything below is simulated: the epidemics, the hubs and their models.", flush=True)
    home, mirror = set_up_demo(folder)
    with command_runner(home) as runner:
        runner.ingest(mirror)
    recipe, study = write_demo_files(folder)
    write_text(home.paths.recipes / recipe.name, f'base = "../../{recipe.name}"\n')  # so that its key is demo@SEASON
    backtest = run_backtest(home, recipe.stem, SEASON, seeds, 0, folder / "simulated-hub-files")
    truth, plot = pd.read_parquet(truth_file(Archive(home), SEASON)), folder / "simulated-fan-plot.png"
    plot.write_bytes(png(fan_plot(backtest.forecasts.forecasts(), truth, "Forecasts of simulated data")))
    print(f"Fan plot: {plot}", flush=True)
    _study(home, study, seeds)
    _report(home, folder / "simulated-report", BRIEFED_ROUND)


def example(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")]) -> None:
    """Write a home with a simulated spreadsheet of 100 counties, as a model for your own data."""
    from chromantis_assets.simulation.counties import write_example
    from chromantis_models.core.weeks import WEEK, saturday_of

    write_example(writable_folder(folder), saturday_of(datetime.now(DEFAULT_ZONE).date()) - WEEK)
    home = shlex.quote(str(folder))
    print(f"Wrote a simulated spreadsheet, problem.toml and sources.toml to {folder}. Next:")
    print(f"  chromantis --home {home} ingest\n  chromantis --home {home} forecast --out out")


def _study(home: "Home", file: Path, seeds: int | None) -> None:
    from chromantis_assets.definitions.runner import command_runner
    from chromantis_assets.stages.recipes import RecipeBook
    from chromantis_assets.studies.definition import resolve_study

    book = RecipeBook(home)
    study = resolve_study(book, str(file), [], seeds=seeds)
    book.save()
    with command_runner(home) as runner:
        runner.register_study(study)
        runner.run_study(study)


COMMANDS = (report, demo, example)
