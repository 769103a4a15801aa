"""The rounds that the weekly brief shows: production's, or failing those a backtest's."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from chromantis_assets.backtests.tracks import quantiles_of
from chromantis_assets.formats.places import location_name
from chromantis_assets.production.submissions import Freshness, MaskedCell, Record, Submission
from chromantis_assets.production.troubles import describe_set_aside, is_recent
from chromantis_assets.reports.names import short_day
from chromantis_assets.reports.submission_text import UNKNOWN_REVISIONS
from chromantis_assets.reports.tracks import BAND_LEVELS
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem, Target
from chromantis_models.core.weeks import WEEK

CORRECTED_AGES = 8


@dataclass(frozen=True)
class Notice:
    """Something that needs a look. With a target or location, it links to that forecast."""

    kind: str
    text: str
    target: str | None = None
    location: str | None = None


@dataclass(frozen=True, eq=False)
class Briefing:
    """All that the brief shows of one round: its forecast, how it was made, and the state of its data."""

    forecast: Forecast
    method: dict[str, Any]  # `summary`, `hindsight` and `details`
    corrected: Array  # (target, location, age); NaN where nothing is corrected
    freshness: list[Freshness] = field(default_factory=list)
    masked: list[MaskedCell] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    peaks: dict[str, dict[str, Any]] = field(default_factory=dict)  # by target and location


def no_corrections(problem: Problem) -> Array:
    """A briefing's `corrected` array, with no cell corrected."""
    return np.full((len(problem.targets), len(problem.locations), CORRECTED_AGES), np.nan)


def production_briefing(workspace: Workspace, reference_date: date) -> Briefing:
    """The briefing of a production round. Each hub's targets come from the submission that stands for that hub."""
    problem, by_hub = workspace.problem, Submission.by_hub(workspace.home, reference_date)
    standing = {target: by_hub[target.hub] for target in problem.targets if target.hub in by_hub}
    rows = {submission: submission.rows() for submission in set(by_hub.values())}
    arrays = {submission: quantiles_of(own, problem) for submission, own in rows.items()}
    quantiles, corrected = np.full_like(next(iter(arrays.values())), np.nan), no_corrections(problem)
    for target, submission in standing.items():
        index = problem.targets.index(target)
        quantiles[index] = arrays[submission][index]
        for cell in _about(target, submission.record.corrections):
            age = (reference_date - cell.week) // WEEK - 1
            if cell.location in problem.locations and 0 <= age < CORRECTED_AGES:
                corrected[index, problem.locations.index(cell.location), age] = cell.corrected
    records = {target: submission.record for target, submission in standing.items()}
    newest = Submission.of(workspace.home, reference_date).record
    notices = [Notice("No file", f"{hub}: {why}") for hub, why in newest.skipped_hubs.items() if hub not in by_hub]
    notices += [notice for target, record in records.items() for notice in _notices(workspace, target, record)]
    return Briefing(
        Forecast(problem, reference_date, quantiles),
        _method(workspace, [submission.record for submission in by_hub.values()]),
        corrected,
        [entry for target, record in records.items() for entry in _about(target, record.freshness)],
        [cell for target, record in records.items() for cell in _about(target, record.masked)],
        list(dict.fromkeys(notices)),
        {target.name: _peaks(rows[submission], target, workspace) for target, submission in standing.items()},
    )


def _about(target: Target, entries: Iterable[Any]) -> list[Any]:
    return [entry for entry in entries if entry.target == target.name]


def _method(workspace: Workspace, records: list[Record]) -> dict[str, Any]:
    spoken = workspace.calendar.hubs.leading.spoken
    lines = (
        f"{record.model}, {f'release {record.release}' if record.release else 'the baseline'}, "
        f"made {spoken(record.made_at)}{'' if record.is_timely else ', after the round had closed'}."
        for record in records
    )
    summary = "Production forecast, made forward from inputs as published by the deadline; no cell is filled."
    if assumed := workspace.archive.assumed_signals(
        file.deadline for record in records for file in record.files.values()
    ):
        summary = (
            f"Production forecast. No release of {', '.join(assumed)} from before the deadline is stored, "
            "so the weeks that were due by then are filled from a later export."
        )
    return {
        "summary": summary,
        "hindsight": bool(assumed) and not all(record.is_timely for record in records),
        "details": "\n".join(dict.fromkeys([*lines, *(note for record in records for note in record.notes)])),
    }


def _notices(workspace: Workspace, target: Target, record: Record) -> Iterable[Notice]:
    hub = workspace.calendar.hubs[target.hub]
    if record.fallback_because:
        yield Notice("Fallback", f"The files hold the baseline's forecast, not the model's: {record.fallback_because}")
    for one in _about(target, record.set_aside):
        if is_recent(one, record.reference_date):
            yield Notice("Set aside", describe_set_aside([one], record.accepted, hub), target.name)
    if target.name in record.unknown_revisions:
        yield Notice("Revisions", UNKNOWN_REVISIONS, target.name)
    if _missed_a_release(workspace, target, record):
        yield Notice("Newer data", "A release arrived after this forecast was made. Forecast again.", target.name)
    for entry in record.overrides:
        what = f"week of {short_day(entry.week)} excluded" if entry.week else "excluded"
        yield Notice("Override", f"{what}: {entry.reason}", entry.target, entry.location)
    by_reason: dict[str, list[str]] = {}
    for location, why in record.omitted.get(target.name, {}).items():
        if not record.excludes(target.name, location):
            by_reason.setdefault(why, []).append(location_name(workspace.problem, location))
    for why, names in by_reason.items():
        yield Notice("No forecast", f"{', '.join(names)} ({why})", target.name)


def _missed_a_release(workspace: Workspace, target: Target, record: Record) -> bool:
    seen = [release.released_at for release in record.data_releases if release.signal == target.name]
    later = """select 1 from releases
        where signal = ? and set_aside_because is null and released_at > ? and released_at <= ?"""
    deadline = record.files[target.hub].deadline
    return bool(seen and workspace.archive.db.execute(later, [target.name, max(seen), deadline]).fetchall())


def _peaks(rows: pd.DataFrame, target: Target, workspace: Workspace) -> dict[str, Any]:
    """By location: the likeliest peak week with its chance, and the size's bands."""
    rule = workspace.calendar.hubs[target.hub].peaks
    if not rule or rule.of != target.name:
        return {}
    weeks, sizes = (rows[rows["target"] == name] for name in (rule.week_target, rule.size_target))
    peaks: dict[str, Any] = {}
    for best in weeks.sort_values("value", kind="stable").groupby("location").tail(1).to_dict("records"):
        peaks[best["location"]] = {"week": str(best["output_type_id"]), "chance": best["value"]}
    for location, own in sizes.groupby("location"):
        by_level = own["value"].set_axis(pd.to_numeric(own["output_type_id"]).round(6))
        peaks.setdefault(str(location), {})["size"] = by_level.reindex(BAND_LEVELS).to_numpy()
    return peaks
