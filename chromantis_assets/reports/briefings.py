"""The rounds that the weekly brief shows: production's, or failing those a backtest's."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import pandas as pd

from chromantis_assets.production.submissions import Freshness, Record, Submission
from chromantis_assets.production.track_record import filed_forecast
from chromantis_assets.production.troubles import describe_set_aside, is_recent, no_forecast_from
from chromantis_assets.reports.masked_runs import MaskedRun, masked_runs
from chromantis_assets.reports.names import short_day
from chromantis_assets.reports.submission_text import UNKNOWN_REVISIONS
from chromantis_assets.reports.tracks import BAND_LEVELS
from chromantis_assets.reports.vintages import release_times
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.overrides import Override
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import Problem, Target


@dataclass(frozen=True)
class Notice:
    """Something that needs a look. It links to the forecast of its target in each of its `places`."""

    kind: str
    text: str
    target: str | None = None
    places: tuple[tuple[str, str], ...] = ()  # each location's code, and what is particular to it


@dataclass(frozen=True, eq=False)
class Briefing:
    """All that the brief shows of one round: its forecast, how it was made, and the state of its data."""

    forecast: Forecast
    method: dict[str, Any]  # `summary`, `hindsight`, `details` and `warnings`
    freshness: list[Freshness] = field(default_factory=list)
    masked: list[MaskedRun] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    peaks: dict[str, dict[str, Any]] = field(default_factory=dict)  # by target and location
    overrides: tuple[Override, ...] = ()


def production_briefing(workspace: Workspace, reference_date: date) -> Briefing:
    """The briefing of a production round. Each hub's targets come from the submission that stands for that hub."""
    problem, by_hub = workspace.problem, Submission.by_hub(workspace.home, reference_date)
    standing = {target: by_hub[target.hub] for target in problem.targets if target.hub in by_hub}
    records = {target: submission.record for target, submission in standing.items()}
    newest = Submission.of(workspace.home, reference_date).record
    notices = [Notice("No file", f"{hub}: {why}") for hub, why in newest.skipped_hubs.items() if hub not in by_hub]
    notices += [notice for record in records.values() for notice in _record_notices(workspace.problem, record)]
    notices += [notice for target, record in records.items() for notice in _notices(workspace, target, record)]
    masked = [cell for target, record in records.items() for cell in _about(target, record.masked)]
    return Briefing(
        filed_forecast(workspace, reference_date),
        _method(workspace, [submission.record for submission in by_hub.values()]),
        [entry for target, record in records.items() for entry in _about(target, record.freshness)],
        masked_runs(workspace, reference_date, list(records), masked),
        list(dict.fromkeys(notices)),
        {target.name: _peaks(workspace, target, submission) for target, submission in standing.items()},
        tuple(entry for one in dict.fromkeys(standing.values()) for entry in one.record.overrides),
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
        "details": "\n".join(dict.fromkeys(lines)),
        "warnings": [],  # a record's notes are among the notices
    }


def _record_notices(problem: Problem, record: Record) -> Iterator[Notice]:
    """What a record says of its files as a whole. It keeps the validator's findings as text, as "hub: [rule] …"."""
    for member in record.absent_members:
        yield Notice("Note", no_forecast_from(member))
    for note in record.notes:
        if not re.match(r"\S+: \[\w+\] ", note):
            yield Notice("Note", note)
            continue
        row = dict(re.findall(r"(\w+)='([^']*)'", note))
        target = next((target.name for target in problem.targets if target.name == row.get("target")), None)
        places = tuple((code, "") for code in problem.locations if code == row.get("location"))
        yield Notice("Validator", note, target, places)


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
        what = f"Week of {short_day(entry.week)} excluded" if entry.week else "Excluded"
        places = ((entry.location, ""),) if entry.location else ()
        yield Notice("Override", f"{what}: {entry.reason}", entry.target, places)
    by_reason: dict[str, list[str]] = {}
    for location, why in record.omitted.get(target.name, {}).items():
        if not record.excludes(target.name, location):
            by_reason.setdefault(why, []).append(location)
    for why, codes in by_reason.items():
        yield Notice("No forecast", f"Left out of the file: {why}.", target.name, tuple((code, "") for code in codes))


def _missed_a_release(workspace: Workspace, target: Target, record: Record) -> bool:
    seen = [release.released_at for release in record.data_releases if release.signal == target.name]
    deadline = record.files[target.hub].deadline
    return bool(seen) and any(max(seen) < at <= deadline for at in release_times(workspace).get(target.name, ()))


def _peaks(workspace: Workspace, target: Target, submission: Submission) -> dict[str, Any]:
    """By location: the chance that the peak has `passed`, its likeliest `week` to come, and its `size`'s bands."""
    rule = workspace.calendar.hubs[target.hub].peaks
    if not rule or rule.of != target.name:
        return {}
    rows = submission.rows()
    weeks, sizes = (rows[rows["target"] == name] for name in (rule.week_target, rule.size_target))
    is_ahead = weeks["output_type_id"].astype(str) >= str(submission.record.reference_date)
    passed = weeks["value"].where(~is_ahead, 0).groupby(weeks["location"]).sum()
    peaks: dict[str, Any] = {str(location): {"passed": round(chance, 3)} for location, chance in passed.items()}
    for best in weeks[is_ahead].sort_values("value", kind="stable").groupby("location").tail(1).to_dict("records"):
        peaks[best["location"]] |= {"week": str(best["output_type_id"]), "chance": best["value"]}
    levels = pd.to_numeric(sizes["output_type_id"]).round(6)
    bands = sizes.assign(level=levels).pivot(index="location", columns="level", values="value")
    for location, own in zip(bands.index, bands.reindex(columns=list(BAND_LEVELS)).to_numpy(), strict=True):
        peaks.setdefault(location, {})["size"] = own
    return peaks
