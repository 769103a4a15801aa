"""The weekly brief."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import numpy as np

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.backtests.tracks import backtest_track, can_be_shown
from chromantis_assets.production.explanations import PARTS
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.track_record import LOOKS_BACK, filed_forecast
from chromantis_assets.reports.backtest_briefings import backtest_briefings
from chromantis_assets.reports.brief_answers import answers
from chromantis_assets.reports.brief_explanations import explanation_of
from chromantis_assets.reports.briefings import Briefing, production_briefing
from chromantis_assets.reports.changes import largest_changes
from chromantis_assets.reports.names import describe_signal, map_tiles
from chromantis_assets.reports.notices import notices
from chromantis_assets.reports.site import Site
from chromantis_assets.reports.tracks import bands, ensemble_bands
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import Target
from chromantis_models.core.weeks import WEEK, season_of, season_weeks

RECENT_ROUNDS = 8


@dataclass(frozen=True)
class BriefSource:
    """The round that the brief opens on. Without a backtest, it is production's."""

    reference_date: date
    backtest: Backtest | None = None

    @classmethod
    def choose(cls, workspace: Workspace, backtests: list[Backtest], wanted: date | None) -> "BriefSource | None":
        """The source of the `wanted` round, or else of the newest one; None if the home has no forecast.

        Production's forecasts come before any backtest's, and `backtests` are in order of preference.
        """
        sources = [cls(day) for day in reversed(_production_rounds(workspace))]
        if sources and not wanted:
            return sources[0]
        for backtest in sorted(backtests, key=lambda b: (b.key.recipe == "default", b.key.season), reverse=True):
            if can_be_shown(backtest, workspace.problem):
                if wanted is None or backtest.key.season == season_of(wanted):
                    sources += [cls(f.reference_date, backtest) for f in backtest_track(workspace, backtest)[::-1]]
                if sources and not wanted:
                    return sources[0]
        found = next((source for source in sources if source.reference_date == wanted), None)
        if wanted and not found:
            raise ChromantisError(
                f"No forecast or backtest has the round {wanted}. "
                f"Run `chromantis forecast --round {wanted}`, or leave out --round."
            )
        return found

    def briefings(self, workspace: Workspace) -> list[Briefing]:
        """The briefings of the round's season, oldest first."""
        if self.backtest:
            return backtest_briefings(workspace, self.backtest)
        weeks = season_weeks(season_of(self.reference_date))
        first = weeks[0] - RECENT_ROUNDS * WEEK
        return [
            production_briefing(workspace, day) for day in _production_rounds(workspace) if first <= day <= weeks[-1]
        ]

    def forecasts_before(self, workspace: Workspace, first: date) -> list[Forecast]:
        """Production's forecasts of the year before the first briefing, which count in the track record."""
        days = [] if self.backtest else _production_rounds(workspace)
        return [filed_forecast(workspace, day) for day in days if first - LOOKS_BACK <= day < first]

    def explanation(self, site: Site, workspace: Workspace, track: list[Forecast]) -> dict[str, Any] | None:
        """Why the track's last forecast moved. Only the opening round's is worked out, if it is not stored."""
        is_opening = track[-1].reference_date == self.reference_date
        return explanation_of(site, workspace, self.backtest, track, compute=is_opening)


def _production_rounds(workspace: Workspace) -> list[date]:
    return [one.record.reference_date for one in Submission.all(workspace.home) if one.record.files]


def add_brief_page(
    site: Site, workspace: Workspace, source: BriefSource | None, briefings: list[Briefing], files: dict[str, str]
) -> None:
    """Add the weekly brief, which is the first page. `files` has the address of each signal's vintages."""
    if source is None:
        site.add_page("index", brief=None)
        return
    problem, track = workspace.problem, [briefing.forecast for briefing in briefings]
    ours, ensemble = bands(track), ensemble_bands(workspace, [forecast.reference_date for forecast in track])
    targets, answered = [], answers(workspace, briefings, source.forecasts_before(workspace, track[0].reference_date))
    for index, target in enumerate(problem.targets):
        payload = {
            "quantiles": np.stack([forecast.quantiles[index] for forecast in track], axis=1),
            "bands": ours[index],
            "ensemble": ensemble[index],
            "masked": [_masks(briefing, target) for briefing in briefings],
            "peaks": [briefing.peaks.get(target.name, {}) for briefing in briefings],
            **answered[target.name],
        }
        if target.name in files:
            targets.append(
                describe_signal(target) | {"forecasts": site.add_data(payload), "vintages": files[target.name]}
            )
    brief = {
        "opens_on": source.reference_date,
        "backtest": source.backtest and str(source.backtest.key),
        "rounds": [
            _round(briefing, track[:step]) | {"explanation": source.explanation(site, workspace, track[: step + 1])}
            for step, briefing in enumerate(briefings)
        ],
        "parts": list(PARTS.items()),
        "targets": targets,
        "horizons": problem.horizons,
        "levels": problem.quantile_levels,
        "tiles": map_tiles(problem),
        "recent_rounds": RECENT_ROUNDS,
    }
    site.add_page("index", brief=brief)


def _masks(briefing: Briefing, target: Target) -> dict[str, list[tuple[date, date, str]]]:
    """By location, the first week, the last week and the reason of each masked run."""
    by_location = defaultdict(list)
    for run in briefing.masked:
        if run.target == target.name:
            by_location[run.location].append((run.first, run.last, run.reason))
    return by_location


def _round(briefing: Briefing, earlier: list[Forecast]) -> dict[str, Any]:
    day, changes = briefing.forecast.reference_date, largest_changes(briefing.forecast, earlier)
    return {
        "reference_date": day,
        "season": season_of(day),
        "season_start": season_weeks(season_of(day))[0],
        "method": briefing.method,
        "notices": [asdict(notice) for notice in notices(briefing)],
        "changes": changes and [asdict(change) for change in changes],
    }
