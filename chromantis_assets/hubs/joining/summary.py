"""What `chromantis join` prints: all that it concluded about a hub, and what it could not know."""

import calendar
from collections.abc import Sequence

from chromantis_assets.formats.places import location_names
from chromantis_assets.hubs.hub import Hub
from chromantis_assets.hubs.joining.description import AskedTarget, Description
from chromantis_assets.sources.git import without_credentials
from chromantis_models.core.problem import Problem
from chromantis_models.core.strata import Division
from chromantis_models.core.weeks import SATURDAY


def describe_hub(found: Description, hub: Hub, problem: Problem, written: Sequence[str]) -> str:
    """A line for each conclusion, and then the unknowns."""
    horizons = ", ".join(str(horizon + found.horizon_shift) for horizon in found.horizons)
    lines = [
        ("Hub", f"{found.name}, at {without_credentials(found.url)}"),
        *(("Target", _target(target, problem)) for target in found.targets),
        *(("Strata", _strata(column, problem.strata[column])) for column in problem.strata.columns),
        *(("Data", file.path) for file in found.target_files),
        ("Rounds", f"named by {found.round_column}, a {_weekday(found.round_shift_days)}"),
        ("Weeks", f"end on {_weekday(found.end_shift_days)}; horizons {horizons}"),
        ("Deadline", _deadline(found, hub)),
        ("Scores", f"against {found.ensemble or found.baseline or 'a flat baseline'}"),
    ]
    if problem.auxiliary:
        lines.append(("Learning", "also from the CDC's flu and RSV epidemics, where an ingest can get them"))
    unknown = [*found.unknown, "Who you are: describe the team in team.toml."]
    return "\n".join(
        [
            *(f"{label + ':':10}{text}" for label, text in lines),
            "\nNot known:",
            *(f"- {sentence}" for sentence in unknown),
            f"\nWrote {', '.join(written)}. Next: chromantis ingest",
        ]
    )


def _weekday(days_after_saturday: int) -> str:
    return calendar.day_name[(SATURDAY + days_after_saturday) % 7]


def _target(target: AskedTarget, problem: Problem) -> str:
    unit, count = "percent" if target.in_percent else target.unit, len(target.locations)
    late = f", reported {target.lag} weeks late" if target.lag else ""
    places = f"{count} location{'s' if count > 1 else ''} ({location_names(problem, target.locations)})"
    return f"{target.name}, a {unit}{late}, in {places}"


def _strata(column: str, division: Division) -> str:
    sums = [f"{value} is {' + '.join(parts)}" for value, parts in division.subtotals.items()]
    total = f"{division.whole} is the total" if division.whole else "none is known as the total"
    return "; ".join([f"{column} {', '.join(division.values)}", total, *sums])


def _deadline(found: Description, hub: Hub) -> str:
    days = hub.closes_days_before + found.round_shift_days
    when = f"{abs(days)} day{'s' if abs(days) > 1 else ''} {'before' if days > 0 else 'after'}" if days else "on"
    return (
        f"{_weekday(-hub.closes_days_before)} {hub.closing_time:%H:%M} {hub.zone.key}, {when} the {found.round_column}"
    )
