"""Validating any team's file: its name, its place, its time, its contents and its metadata."""

import re
from datetime import date, datetime, time
from pathlib import Path

import numpy as np

from chromantis_assets.formats.dialects import window_day
from chromantis_assets.hubs.rounds import Calendar, Round
from chromantis_assets.hubs.validation.cells import read_table
from chromantis_assets.hubs.validation.contents import beyond_bounds, check_contents
from chromantis_assets.hubs.validation.findings import Finding, Rejected, Verdict
from chromantis_assets.hubs.validation.metadata import METADATA_FOLDER, METADATA_SUFFIXES, check_metadata
from chromantis_assets.hubs.validation.plausibility import (
    RECENT_WEEKS,
    Expectations,
    check_distance,
    check_written_rules,
    expected_ranges,
)
from chromantis_models.core.exceptions import ChromantisError

FILE_NAME = r"(\d{4}-\d\d-\d\d)-([A-Za-z0-9_]+-[A-Za-z0-9_]+)\.(\w+)"
OUTPUT_FOLDER = "model-output"


def validate(calendar: Calendar, hub: str, path: Path, now: datetime) -> Verdict:
    """A file of forecasts or of metadata. Failures are what the hub would reject."""
    if hub not in calendar.problem.hubs:
        raise ChromantisError(f"There is no hub {hub!r}. Choose one of: {', '.join(calendar.problem.hubs)}.")
    path, verdict = path.absolute(), Verdict()
    if path.suffix in METADATA_SUFFIXES or path.parent.name == METADATA_FOLDER:
        return Verdict(check_metadata(path, calendar.histories[hub].document("model-metadata-schema", now)))
    try:
        _validate_forecasts(calendar, hub, path, now, verdict)
    except Rejected as stop:
        verdict.failures.append(stop.finding)
    return verdict


def _validate_forecasts(calendar: Calendar, hub: str, path: Path, now: datetime, verdict: Verdict) -> None:
    if not calendar.knows_tasks_of(hub):
        raise Rejected("valid_config", f"The home holds no sound tasks.json of {hub}. Run `chromantis ingest`.")
    if not path.is_file():
        raise Rejected("file_exists", f"There is no file {path}.")
    if not (named := re.fullmatch(FILE_NAME, path.name)):
        raise Rejected("file_name", "Name it like 2026-01-10-team-model.csv, in letters, digits and underscores.")
    day, model, file_format = named.groups()
    round_ = _round(calendar, hub, day, verdict)
    check_format(file_format, round_)
    _check_surroundings(path, model, round_, verdict)
    verdict.notes += check_window(round_, now)
    table = read_table(path, file_format, round_)
    cells, failures = check_contents(table, round_.as_listed, is_typed=file_format != "csv")
    verdict.failures += failures
    if cells:
        verdict.notes += beyond_bounds(cells, round_, in_force=False)
        verdict.notes += check_written_rules(cells, round_, calendar.problem.targets)
        wrong_units, far = check_distance(cells, published_expectations(calendar, round_), round_)
        verdict.notes += [*wrong_units, *far]


def _round(calendar: Calendar, hub: str, day: str, verdict: Verdict) -> Round:
    try:
        reference_date = date.fromisoformat(day) - calendar.histories[hub].dialect.round_shift
    except ValueError:
        raise Rejected("file_name", f"{day} is not a date.") from None
    if found := calendar.round(hub, reference_date):
        return found
    if found := calendar.round_listed_late(hub, reference_date):
        verdict.notes.append(Finding("round_id_valid", "The hub listed this round only after its deadline."))
        return found
    message = (
        f"The {hub} hub's configuration does not list the round {day} yet. Check the date, or run `chromantis ingest`."
    )
    raise Rejected("round_id_valid", message)


def check_format(file_format: str, round_: Round) -> None:
    """Reject a file of a format that the hub does not take in this round."""
    if file_format not in round_.file_formats:
        raise Rejected("file_format", f"The hub takes {' or '.join(round_.file_formats)}, not {file_format}.")


def _check_surroundings(path: Path, model: str, round_: Round, verdict: Verdict) -> None:
    """A file that is not in a hub's folders is judged on its own."""
    in_hub = OUTPUT_FOLDER in (path.parent.name, path.parent.parent.name)
    if not (in_hub and path.parent.name == model):
        misplaced = Finding("file_location", f"In the hub, the file belongs in {OUTPUT_FOLDER}/{model}/.")
        (verdict.failures if in_hub else verdict.notes).append(misplaced)
    twins = [path.with_suffix(f".{other}") for other in round_.file_formats]
    if in_hub and (others := [twin.name for twin in twins if twin != path and twin.exists()]):
        verdict.failures.append(Finding("file_n", f"A model has one file for a round. Remove this or {others[0]}."))
    metadata = (
        [path.parents[2] / METADATA_FOLDER / f"{model}{suffix}" for suffix in METADATA_SUFFIXES] if in_hub else []
    )
    if found := [file for file in metadata if file.exists()]:
        verdict.failures += check_metadata(found[0], round_.metadata_schema)
    elif round_.host.has_configuration:
        verdict.notes.append(Finding("metadata_exists", f"The hub also needs {METADATA_FOLDER}/{model}.yml."))


def _configured_window(round_: Round) -> tuple[date, date]:
    due, day = round_.tasks[0].round_spec["submissions_due"], round_.as_listed.reference_date
    return window_day(due, "start", day), window_day(due, "end", day)


def is_open(round_: Round, now: datetime) -> bool:
    """Whether the hub's own check of the time would pass, which it does until midnight after the deadline."""
    return _configured_window(round_)[0] <= round_.host.day_of(now) <= round_.host.day_of(round_.deadline)


def check_window(round_: Round, now: datetime) -> list[Finding]:
    """Notes on the round's time: that its window is closed, or that the hub's configuration ends it otherwise."""
    first_day, last_day = _configured_window(round_)
    hub, notes = round_.host, []
    deadline = hub.spoken(round_.deadline)
    if not is_open(round_, now):
        opening = hub.spoken(datetime.combine(first_day, time.min, hub.zone))
        notes.append(f"The window is closed: it runs from {opening} to {deadline}.")
    if last_day != hub.day_of(round_.deadline) and not hub.window_outlasts_deadline:
        notes.append(
            f"The hub's configuration ends the window on {last_day}, but the deadline in use is {deadline}. "
            "If the hub is right, add the round to deadlines.toml in the home."
        )
    return [Finding("submission_time", note) for note in notes]


def check_file_status(round_: Round, name: str, now: datetime) -> list[Finding]:
    """The failure, if any, of a pull request that changes or deletes the hub's file `name`."""
    if name.startswith(f"{OUTPUT_FOLDER}/") and is_open(round_, now):
        return []
    return [Finding("valid_file_status", f"The hub has {name}, and takes changes only to forecasts in their window.")]


def published_expectations(calendar: Calendar, round_: Round) -> Expectations:
    """What the hub's series, as published by the deadline, lead one to expect."""
    statement = """select ($origin - target_end_date) // 7 as age, location, value from as_of($deadline)
        where signal = $signal and age between 0 and $weeks - 1 and list_contains($locations, location)"""
    locations, expectations = calendar.problem.locations, {}
    for target in (target for target in calendar.problem.targets if target.hub == round_.hub):
        values = np.full((RECENT_WEEKS + target.lag, len(locations)), np.nan)
        asked = {"signal": target.name, "weeks": len(values), "locations": list(locations)}
        found = calendar.archive.query(statement, deadline=round_.deadline, origin=round_.origin, **asked)
        for age, location, value in found.fetchall():
            values[-1 - age, locations.index(location)] = value
        expectations[target] = expected_ranges(target, locations, values)
    return expectations
