"""A backtest's rounds as briefs, for a home without production forecasts."""

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.backtests.tracks import backtest_track
from chromantis_assets.production.data_state import freshness
from chromantis_assets.reports.briefings import Briefing
from chromantis_assets.reports.masked_runs import masked_runs
from chromantis_assets.reports.method_summary import summarize_method
from chromantis_assets.stages.workspace import Workspace


def backtest_briefings(workspace: Workspace, backtest: Backtest) -> list[Briefing]:
    """A briefing for each of the backtest's rounds, oldest first, with the masks worked out again."""
    method, briefings = summarize_method(backtest.method), []
    for forecast in backtest_track(workspace, backtest):
        day = forecast.reference_date
        targets = [own for own, given in zip(workspace.problem.targets, forecast.is_given, strict=True) if given.any()]
        fresh = [one for found in workspace.calendar.listed(day) for one in freshness(workspace.archive, found)]
        briefings.append(Briefing(forecast, method, fresh, masked_runs(workspace, day, targets)))
    return briefings
