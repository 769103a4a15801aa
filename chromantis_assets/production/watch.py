"""What is asked between runs: which round is next, is there something new, and will the files be there in time?"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta

from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.production.alerts import alert
from chromantis_assets.production.data_state import data_releases
from chromantis_assets.production.fitting import Blueprint
from chromantis_assets.production.last_good import last_good_files
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.troubles import standing_troubles
from chromantis_assets.production.weekly import Week, outbox, publish
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.clock import DEFAULT_ZONE, END_OF_TIME
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import OVERRIDES_FILE, TEAM_FILE
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.exceptions import ChromantisError, cause_of
from chromantis_models.core.weeks import WEEK, saturday_of


@contextmanager
def watching(home: Home, now: datetime) -> Iterator[Home]:
    """The frame of all that runs unattended. Yields the home, with the last good copy of each broken settings file.

    A broken file or production recipe raises an alert of the kind `settings`.
    """
    with last_good_files(home) as broken:
        current = Home(home.path)
        faults = [file.describe() for file in broken] or _recipe_faults(current)
        for fault in faults:
            alert(current, "settings", _round_to_name(current, now), fault)
        yield current


@contextmanager
def alerting_on_failure(home: Home, now: datetime) -> Iterator[None]:
    """A watch that fails must say so, since its silence means that all is well."""
    try:
        yield
    except Exception as error:
        alert(home, "failure", _round_to_name(home, now), f"The watch cannot go on: {cause_of(error)}")
        raise


def _recipe_faults(home: Home) -> list[str]:
    if not Store(home).files("inputs_read"):
        return []
    try:
        Blueprint(Workspace.open(home))
    except ChromantisError as error:
        outcome = "no new release can be fitted" if Releases(home).current else "a new round gets the baseline"
        return [f"{error} Until then, {outcome}."]
    return []


def _round_to_name(home: Home, now: datetime) -> date:
    """The open round or, where the fault hides that, the coming Saturday."""
    try:
        return open_round(home, now)
    except Exception:
        return saturday_of(now.astimezone(DEFAULT_ZONE).date())


def current_hubs(home: Home) -> Hubs:
    """The home's hubs, with their configured closing days once it has data. It opens the archive only for those."""
    hubs = Hubs.of(home)
    if any(hub.closes_as_configured for hub in hubs.values()) and Store(home).files("inputs_read"):
        return Workspace.open(home).calendar.hubs
    return hubs


def open_round(home: Home, now: datetime) -> date:
    """The next round to close."""
    return current_hubs(home).open_round(now)


def default_round(workspace: Workspace, now: datetime) -> date:
    """The next round to close or, where no hub sets the dates, the last that has all of the data, if one does."""
    calendar, hubs = workspace.calendar, workspace.calendar.hubs
    day = hubs.open_round(now)
    if not hubs.follow_the_data or not calendar.reference_dates:
        return day
    newest = min(max(calendar.reference_dates), day + WEEK)
    statement = """select 1 from as_of($ever) anti join as_of($deadline)
        using (signal, location, target_end_date, value) where list_contains($targets, signal) limit 1"""
    names, deadline = [t.name for t in workspace.problem.targets], hubs.leading.deadline(newest)
    has_later_data = workspace.archive.query(statement, targets=names, deadline=deadline, ever=END_OF_TIME).fetchall()
    return day if has_later_data else newest


def this_weeks_round(home: Home, now: datetime) -> date:
    """The default round, also of a home that has no data yet."""
    return default_round(Workspace.open(home), now) if Store(home).files("inputs_read") else open_round(home, now)


def is_replay(workspace: Workspace, reference_date: date, now: datetime) -> bool:
    """Whether the round lies before the one that the automation serves and the one that `forecast` would take."""
    return reference_date < min(open_round(workspace.home, now), default_round(workspace, now))


def last_round_in_reach(home: Home, now: datetime) -> date:
    """The last round that can be forecast now: the open one, or the coming Saturday's if that is later."""
    hubs = current_hubs(home)
    return max(hubs.open_round(now), saturday_of(hubs.leading.day_of(now) + timedelta(days=1)))


def release_is_due(home: Home, now: datetime) -> bool:
    """Whether some hub's data for the open round may have come out by now."""
    hubs = current_hubs(home)
    return any(hub.release_is_due(hubs.open_round(now), now) for hub in hubs.values())


def inputs_digest(workspace: Workspace, reference_date: date) -> str | None:
    """A digest of all that would change the round's files. None while no hub has the round and its data."""
    calendar, home = workspace.calendar, workspace.home
    rounds = [found for found in calendar.listed(reference_date) if calendar.has_data_for(found)]
    if not rounds:
        return None
    own_files = [home.paths.to_read(OVERRIDES_FILE), home.paths.to_read(TEAM_FILE), home.settings_file]
    return digest(
        [(found.hub, found.tasks, data_releases(workspace.archive, found)) for found in rounds],
        [file.read_bytes() for file in own_files if file.exists()],
        Releases(home).promoted,
        workspace.problem,
        [found.deadline for found in rounds],
        _recipes_digest(workspace, reference_date),
    )


def _recipes_digest(workspace: Workspace, reference_date: date) -> str | None:
    """Of the production recipe with its bases and members, and the peaks' recipe. None while one is broken."""
    try:
        return Blueprint(workspace).digest(reference_date)
    except ChromantisError:
        return None


def check_deadline(home: Home, now: datetime, failure: str | None = None) -> str:
    """One look by the deadline watch, on the last good settings. `failure` is why the round's last run failed."""
    with watching(home, now) as current, alerting_on_failure(current, now):
        return guard_deadline(Workspace.open(current), now, failure)


def guard_deadline(workspace: Workspace, now: datetime, failure: str | None = None) -> str:
    """Close to the deadline, or after a failed run, see to it that each hub has a file. Returns what it found.

    It writes the baseline itself, because a run that hangs may be holding up the queue.
    """
    home = workspace.home
    day, margin = open_round(home, now), timedelta(hours=home.settings.production.fallback_hours)
    have = Submission.by_hub(home, day)
    lacking = [found for found in workspace.calendar.listed(day) if found.hub not in have and now <= found.deadline]
    due = [found for found in lacking if found.deadline - now <= margin]
    for kind, message in standing_troubles(workspace, day, now):
        alert(home, kind, day, message)
    if failure:
        alert(home, "failure", day, failure)
    if due:
        hubs, deadline = ", ".join(found.hub for found in due), due[0].host.spoken(due[0].deadline)
        alert(home, "deadline", day, f"There is no valid file for {hubs}, and the deadline is {deadline}.")
    if not any(map(workspace.calendar.has_data_for, lacking if failure else due)):
        return f"Round {day}: {len(have)} hubs have a file, and {len(lacking)} are waiting."
    with suppress(ChromantisError):  # the team has had its alert
        because = failure or f"No run had finished {margin.total_seconds() / 3600:g} hours before the deadline."
        publish(workspace, Week(workspace, day, now).fall_back(because), outbox(home))
        return f"Round {day}: wrote the baseline's files."
    return f"Round {day}: the baseline's files could not be written. `chromantis forecast` says why."
