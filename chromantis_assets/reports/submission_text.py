"""Submissions and releases in words, for the terminal and the web UI."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd
from tabulate import tabulate

from chromantis_assets.formats.places import location_name, location_names
from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Record
from chromantis_assets.production.troubles import (
    acceptances_of,
    describe_set_aside,
    is_recent,
    newest_masks,
    no_file,
    no_forecast_from,
)
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.overrides import how_to_accept
from chromantis_models.core.problem import Problem

UNKNOWN_REVISIONS = (
    "Revisions are unknown, for want of earlier releases. If the newest weeks are incomplete, the forecast is too low."
)


def _cell(value: Any) -> Any:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:.0f}" if value >= 1000 else f"{value:.3f}"
    return value


def plain_table(rows: pd.DataFrame, style: str = "simple") -> str:
    """A whole frame as a text table, with floats to three decimals below 1,000 and to none above."""
    cells = rows.map(_cell)
    return tabulate(cells.to_numpy().tolist(), list(rows.columns), tablefmt=style, disable_numparse=True)


def describe_record(record: Record, home: Home) -> list[str]:
    """The lines that tell how a round's files were made, and what was stale, masked or left out."""
    problem = home.problem
    lines = [
        f"FALLBACK to the baseline: {record.fallback_because}" if record.is_fallback else f"Release: {record.release}"
    ]
    for hub, why in record.skipped_hubs.items():
        lines.append(no_file(hub, why) if hub in record.failed_hubs else f"No file for {hub}: {why}.")
    if recent := [one for one in record.set_aside if is_recent(one, record.reference_date)]:
        lines.append(describe_set_aside(recent, record.accepted, Hubs.of(home).leading))
    for one in record.freshness:
        if one.weeks_behind and not record.lost_a_release(one.target):
            lines.append(f"Stale: {one.target} ends {one.newest_week}, and the gap is masked.")
        if late := [f"{location_name(problem, place)} ({week})" for place, week in one.late_locations.items() if week]:
            lines.append(f"Late in {one.target}: {', '.join(late)}.")
    lines += map(no_forecast_from, record.absent_members)
    lines += _describe_masks(record, problem)
    for target, reasons in record.omitted.items():
        for reason in dict.fromkeys(reasons.values()):
            named = location_names(problem, [place for place, own in reasons.items() if own == reason])
            lines.append(f"Omitted from {target} ({reason}): {named}.")
    lines += [f"{signal}: {UNKNOWN_REVISIONS}" for signal in record.unknown_revisions]
    return [*lines, *record.notes]


def _describe_masks(record: Record, problem: Problem) -> Iterator[str]:
    weeks = Counter((cell.target, cell.reason, cell.location) for cell in record.masked)
    places: dict[tuple[str, str, int], list[str]] = {}
    for (target, reason, location), count in weeks.items():
        places.setdefault((target, reason, count), []).append(location)
    for (target, reason, count), codes in places.items():
        span = "1 week" if count == 1 else f"{count} weeks"
        yield f"Masked in {target}: {location_names(problem, codes)}, {span} ({reason})."
    if newest := newest_masks(record):
        yield how_to_accept(acceptances_of(newest, problem), record.accepted)


def describe_releases(home: Home, style: str = "simple") -> str:
    """A table of the stored releases, which says which one is current."""
    releases = Releases(home)
    roles = dict.fromkeys(releases.promoted, "earlier") | {releases.current: "current"}
    rows = [
        {
            "release": release.name,
            "status": roles.get(release.name, "automatic" if release.automatic_for else "candidate"),
            "learned up to": Hubs.of(home).leading.spoken(release.cutoff),
            "model": release.model.describe(),
        }
        for release in releases.all()
    ]
    return (
        plain_table(pd.DataFrame(rows), style) if rows else "There is no release yet. Run `chromantis release create`."
    )
