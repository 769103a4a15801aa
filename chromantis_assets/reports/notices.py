"""What needs a look in a round, most urgent first."""

from collections.abc import Iterator
from datetime import date

from chromantis_assets.production.submissions import Freshness
from chromantis_assets.reports.briefings import Briefing, Notice
from chromantis_assets.reports.masked_runs import MEANINGS, MaskedRun
from chromantis_assets.reports.names import short_day
from chromantis_models.core.masks import LISTED_WEEKS
from chromantis_models.core.weeks import WEEK

URGENCY = (
    "Fallback",
    "No file",
    "Validator",
    "Newer data",
    "Set aside",
    "Stale",
    "Override",
    "Late",
    "Masked",
    "Revisions",
    "Unchecked",
    "No forecast",
    "Note",
)


def notices(briefing: Briefing) -> list[Notice]:
    """The briefing's own notices and those of stale or masked data, most urgent first."""
    set_aside = {notice.target for notice in briefing.notices if notice.kind == "Set aside"}
    stale = [notice for freshness in briefing.freshness for notice in _stale(freshness)]
    stale = [notice for notice in stale if notice.kind != "Stale" or notice.target not in set_aside]
    masked = _masked(briefing.masked, briefing.forecast.reference_date)
    return sorted([*briefing.notices, *stale, *masked], key=lambda notice: URGENCY.index(notice.kind))


def _stale(freshness: Freshness) -> Iterator[Notice]:
    if freshness.newest_week is None:
        yield Notice("Stale", "No data was published.", freshness.target)
    elif freshness.weeks_behind:
        behind = "1 week behind" if freshness.weeks_behind == 1 else f"{freshness.weeks_behind} weeks behind"
        yield Notice("Stale", f"The data ends on {short_day(freshness.newest_week)}, {behind}.", freshness.target)
    if late := [(code, f"ends {short_day(week)}") for code, week in freshness.late_locations.items() if week]:
        yield Notice("Late", "The newest weeks are not reported.", freshness.target, tuple(late))


def _masked(runs: list[MaskedRun], reference_date: date) -> Iterator[Notice]:
    """Notices of the screen's masks that reach into the recent weeks. An override has a notice of its own."""
    groups: dict[tuple[str, str], dict[str, list[MaskedRun]]] = {}
    for run in runs:
        if not run.is_excluded and run.last >= reference_date - LISTED_WEEKS * WEEK:
            groups.setdefault((run.target, run.reason), {}).setdefault(run.location, []).append(run)
    for (target, reason), by_location in groups.items():
        meaning = f": {MEANINGS[reason]}" if reason in MEANINGS else ""
        text = f"{reason.capitalize()}{meaning}. The model was not shown these values."
        yield Notice("Masked", text, target, tuple((code, _extent(own)) for code, own in by_location.items()))


def _extent(runs: list[MaskedRun]) -> str:
    first, last, weeks = runs[0].first, runs[-1].last, sum(run.weeks for run in runs)
    if weeks == 1:
        return short_day(first)
    year = f", {first.year}" if first.year != last.year else ""
    return f"{weeks} weeks from {short_day(first)}{year} to {short_day(last)}"
