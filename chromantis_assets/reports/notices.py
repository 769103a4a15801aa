"""What needs a look in a round, most urgent first."""

from collections.abc import Iterator

import numpy as np

from chromantis_assets.formats.places import location_name
from chromantis_assets.production.submissions import Freshness, MaskedCell
from chromantis_assets.reports.briefings import Briefing, Notice
from chromantis_assets.reports.names import short_day
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import Problem, Signal
from chromantis_models.core.weeks import WEEK

LARGEST_CHANGES = 4
CHANGE_FLOOR_STEPS = 50  # added to both medians, so that 2 admissions becoming 6 does not head the list
CELLS_NAMED_SINGLY = 3
URGENCY = (
    "Fallback",
    "No file",
    "Newer data",
    "Set aside",
    "Stale",
    "Override",
    "Late",
    "Masked",
    "Revisions",
    "Unchecked",
    "No forecast",
)


def notices(briefing: Briefing) -> list[Notice]:
    """The briefing's own notices and those of stale or masked data, most urgent first."""
    problem = briefing.forecast.problem
    set_aside = {notice.target for notice in briefing.notices if notice.kind == "Set aside"}
    stale = [notice for freshness in briefing.freshness for notice in _stale(problem, freshness)]
    stale = [notice for notice in stale if notice.kind != "Stale" or notice.target not in set_aside]
    return sorted([*briefing.notices, *stale, *_masked(briefing.masked)], key=lambda notice: URGENCY.index(notice.kind))


def _stale(problem: Problem, freshness: Freshness) -> Iterator[Notice]:
    if freshness.newest_week is None:
        yield Notice("Stale", "No data was published.", freshness.target)
    elif freshness.weeks_behind:
        behind = "1 week behind" if freshness.weeks_behind == 1 else f"{freshness.weeks_behind} weeks behind"
        yield Notice("Stale", f"The data ends on {short_day(freshness.newest_week)}, {behind}.", freshness.target)
    if late := {code: week for code, week in freshness.late_locations.items() if week}:
        places = (f"{location_name(problem, code)} (ends {short_day(week)})" for code, week in late.items())
        yield Notice("Late", ", ".join(places), freshness.target)


def _masked(cells: list[MaskedCell]) -> Iterator[Notice]:
    """Notices of the cells that the screen masked. An override has a notice of its own."""
    groups: dict[tuple[str, str], dict[str, list[str]]] = {}
    for cell in sorted(cells, key=lambda cell: cell.week):
        if not cell.is_excluded:
            groups.setdefault((cell.target, cell.reason), {}).setdefault(cell.location, []).append(short_day(cell.week))
    for (target, reason), weeks in groups.items():
        if len(weeks) > CELLS_NAMED_SINGLY:
            yield Notice("Masked", f"{reason} in {len(weeks)} locations, marked × in their charts", target)
        else:
            for location, own in weeks.items():
                when = own[0] if len(own) == 1 else f"{len(own)} weeks from {own[0]} to {own[-1]}"
                yield Notice("Masked", f"{reason}, {when}", target, location)


def largest_changes(now: Forecast, before: Forecast | None) -> list[Notice]:
    """The largest changes of the median since last week's round, for the nearest week that both rounds forecast."""
    problem = now.problem
    shared = [horizon for horizon in problem.horizons if horizon + 1 in problem.horizons]
    if not before or before.reference_date != now.reference_date - WEEK or not shared:
        return []
    new, old = (f.median[..., problem.horizons.index(shared[0] + step)] for f, step in ((now, 0), (before, 1)))
    floor = CHANGE_FLOOR_STEPS * np.array([[target.resolution] for target in problem.targets])
    size = np.nan_to_num(abs(np.log((new + floor) / (old + floor))))
    largest = np.unravel_index(np.argsort(-size, axis=None, kind="stable")[:LARGEST_CHANGES], size.shape)
    return [
        Notice(
            "Up" if new[cell] > old[cell] else "Down",
            "\N{NO-BREAK SPACE}→\N{NO-BREAK SPACE}".join(
                _amount(values[cell], problem.targets[cell[0]]) for values in (old, new)
            ),
            problem.targets[cell[0]].name,
            problem.locations[cell[1]],
        )
        for cell in zip(*largest, strict=True)
        if size[cell] > 0
    ]


def _amount(value: float, signal: Signal) -> str:
    return {"count": f"{value:,.0f}", "proportion": f"{value:.2%}", "rate": f"{value:,.1f}"}[signal.unit]
