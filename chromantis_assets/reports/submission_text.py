"""Submissions and releases in words, for the terminal and the web UI."""

from collections import Counter

import pandas as pd
from tabulate import tabulate

from chromantis_assets.clock import spoken
from chromantis_assets.pipeline.production.releases import Releases
from chromantis_assets.pipeline.production.submissions import Record
from chromantis_assets.sources.locations import location_name, location_names
from chromantis_models.problem import Problem

UNKNOWN_REVISIONS = (
    "Revisions are unknown, for want of earlier releases. If the newest weeks are incomplete, the forecast is too low."
)


def plain_table(rows: pd.DataFrame, style: str = "simple") -> str:
    cells = rows.map(
        lambda cell: (
            "–" if pd.isna(cell) else f"{cell:.{0 if cell >= 1000 else 3}f}" if isinstance(cell, float) else cell
        )
    )
    return tabulate(cells.to_numpy().tolist(), list(rows.columns), tablefmt=style, disable_numparse=True)


def describe_record(record: Record, problem: Problem) -> list[str]:
    lines = [
        f"FALLBACK to the baseline: {record.fallback_because}" if record.is_fallback else f"Release: {record.release}"
    ]
    lines += [f"No file for {hub}: {why}." for hub, why in record.skipped_hubs.items()]
    for one in record.freshness:
        if one.weeks_behind:
            lines.append(f"Stale: {one.target} ends {one.newest_week}, and the gap is masked.")
        if late := [f"{location_name(problem, place)} ({week})" for place, week in one.late_locations.items() if week]:
            lines.append(f"Late in {one.target}: {', '.join(late)}.")
    masks = Counter((cell.target, location_name(problem, cell.location), cell.reason) for cell in record.masked)
    lines += [f"Masked in {t}: {place}, {n} week{'s' * (n > 1)} ({why})." for (t, place, why), n in masks.items()]
    for target, reasons in record.omitted.items():
        for reason in dict.fromkeys(reasons.values()):
            named = location_names(problem, [place for place, own in reasons.items() if own == reason])
            lines.append(f"Omitted from {target} ({reason}): {named}.")
    lines += [f"{signal}: {UNKNOWN_REVISIONS}" for signal in record.unknown_revisions]
    return [*lines, *record.notes]


def describe_releases(releases: Releases, style: str = "simple") -> str:
    roles = dict.fromkeys(releases.promoted, "earlier") | {releases.current: "current"}
    rows = [
        {
            "release": release.name,
            "status": roles.get(release.name, "automatic" if release.automatic_for else "candidate"),
            "learned up to": spoken(release.cutoff),
            "model": release.model.describe(),
        }
        for release in releases.all()
    ]
    return (
        plain_table(pd.DataFrame(rows), style) if rows else "There is no release yet. Run `chromantis release create`."
    )
