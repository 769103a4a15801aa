"""The whole report, from what the home holds. Nothing is fitted for it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd
from filelock import FileLock
from matplotlib.figure import Figure

from chromantis_assets.reports.backtest_page import add_backtest_page, season_backtests
from chromantis_assets.reports.brief_page import BriefSource, add_brief_page
from chromantis_assets.reports.briefings import Briefing
from chromantis_assets.reports.method_summary import summarize_study
from chromantis_assets.reports.names import describe_locations
from chromantis_assets.reports.plots import fan_plot, revision_plot
from chromantis_assets.reports.revision_page import add_revision_page
from chromantis_assets.reports.site import Site, check_replaceable
from chromantis_assets.reports.steadiness_rows import labelled_steadiness
from chromantis_assets.reports.vintages import Vintages
from chromantis_assets.scoring.scorer import truth_file
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.studies.results import StudyResult, current_studies
from chromantis_models.core.weeks import season_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """A written report: its first page, and the data from which `key_plots` draws."""

    first_page: Path
    briefing: Briefing | None  # of the round that it opens on
    vintages: dict[str, Vintages]


def write_report(workspace: Workspace, folder: Path, reference_date: date | None = None) -> Report:
    """Write every page into a folder. The brief opens on `reference_date`, or else on the newest round."""
    check_replaceable(folder)
    home, backtests = workspace.home, season_backtests(workspace)
    source = BriefSource.choose(workspace, backtests, reference_date)
    site = Site(
        simulated=home.settings.simulated,
        built=workspace.calendar.hubs.leading.spoken(datetime.now(UTC)),
        locations=describe_locations(workspace.problem),
    )
    log.info("Report: revisions")
    vintages = {s.name: own for s in workspace.problem.signals if (own := Vintages.read(workspace, s))}
    files = {name: site.add_data(own.payload()) for name, own in vintages.items()}
    add_revision_page(site, workspace, vintages, files)
    log.info("Report: backtests and studies")
    add_backtest_page(site, workspace, backtests)
    site.add_page("studies", studies=list(map(_study, current_studies(workspace))))
    log.info("Report: weekly brief")
    briefings = source.briefings(workspace) if source else []
    add_brief_page(site, workspace, source, briefings, files)
    opening = (b for b in briefings if source and b.forecast.reference_date == source.reference_date)
    with FileLock(home.paths.report_lock):  # two writers would remove each other's data files
        return Report(site.write(folder), next(opening, None), vintages)


def _study(result: StudyResult) -> dict[str, object]:
    steadiness = labelled_steadiness(result.steadiness, result.seasons)
    return vars(result) | {"method": summarize_study(result), "seasons": result.seasons, "steadiness": steadiness}


def key_plots(workspace: Workspace, report: Report) -> Iterator[tuple[str, Figure]]:
    """Named figures that sum a report up: the round's forecast and the targets' revisions, where it has them."""
    problem = workspace.problem
    simulated = " (simulated)" if workspace.home.settings.simulated else ""
    if report.briefing:
        forecast = report.briefing.forecast
        truth = pd.read_parquet(truth_file(workspace.archive, season_of(forecast.reference_date)))
        yield "forecast", fan_plot([forecast], truth, f"The round of {forecast.reference_date}{simulated}")
    if targets := [own for own in report.vintages.values() if own.signal in problem.targets]:
        yield "revisions", revision_plot(targets, problem, f"Releases{simulated}")
