"""What the team must be told about a round's data and hubs, as alerts."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime

from chromantis_assets.formats.places import location_names
from chromantis_assets.hubs.compatibility import obstacle
from chromantis_assets.hubs.hub import Hub
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.production import data_state
from chromantis_assets.production.alerts import Alert
from chromantis_assets.production.submissions import MaskedCell, Record, SetAside, Submission
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.overrides import Acceptance, how_to_accept
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK

RECENT = 4 * WEEK  # faults in older weeks hardly move a forecast, and some recur in every release
LONG_GONE = 52 * WEEK  # a location that stopped before then is no news, even to a new home
LOCATIONS_ACCEPTED_SINGLY = 3


def standing_troubles(workspace: Workspace, reference_date: date, now: datetime) -> Iterator[Alert]:
    """What can be seen before any forecast: changes in the hubs' configuration, and releases that were set aside."""
    calendar = workspace.calendar
    for hub, history in calendar.histories.items():
        deadline = calendar.hubs[hub].deadline(reference_date)
        if now > deadline:
            continue
        if fault := history.fault(now):
            yield Alert("hub", f"The newest tasks.json of {hub} cannot be read ({fault}). The one before it is used.")
        if found := calendar.round(hub, reference_date):
            yield from _troubles_of(workspace, found)
        elif any(reference_date in config.reference_dates for at, config in history.configs if at <= now):
            yield Alert("hub", f"The {hub} hub no longer lists the round, so it gets no file.")


def _troubles_of(workspace: Workspace, round_: Round) -> Iterator[Alert]:
    archive, hub = workspace.archive, round_.hub
    if demand := obstacle(round_, workspace.problem):
        yield Alert("hub", no_file(hub, f"the hub {demand}"))
    elif before := workspace.calendar.round(hub, round_.reference_date - WEEK):
        asked = data_state.asked_targets(archive, round_)
        if dropped := [target.name for target in data_state.asked_targets(archive, before) if target not in asked]:
            yield Alert("hub", f"The {hub} hub no longer asks for {', '.join(dropped)}. Its file goes without.")
    if recent := [one for one in data_state.set_aside(archive, round_) if is_recent(one, round_.reference_date)]:
        yield Alert("data", describe_set_aside(recent, archive.accepted, round_.host))


def troubles_in(record: Record, workspace: Workspace, set_aside_hubs: Collection[str]) -> Iterator[Alert]:
    """What a forecast met with. A gap or a mask that last week's forecast already had is no news.

    Nor are the `set_aside_hubs`, which were skipped because their data failed the screen: that has its own alert.
    """
    day, problem = record.reference_date, workspace.problem
    listed = {found.hub for found in workspace.calendar.listed(day)}
    stale = []
    for hub, why in record.skipped_hubs.items():
        if hub in record.failed_hubs:
            yield Alert("hub", no_file(hub, why))
        elif hub in listed and hub not in set_aside_hubs:
            stale.append(f"There is no file for {hub}: {why}.")
    behind = (one for one in record.freshness if one.weeks_behind and not record.lost_a_release(one.target))
    if stale := stale + [f"{one.target} ends {one.newest_week}; the gap is masked." for one in behind]:
        yield Alert("stale", " ".join(stale))

    for member in record.absent_members:
        yield Alert("data", no_forecast_from(member))

    earlier = [own.record for own in Submission.by_hub(workspace.home, day - WEEK).values() if own.record.is_timely]
    if stopped := list(_newly_late(record, earlier, problem)):
        yield Alert("data", " ".join(stopped))
    known = {(cell.target, cell.location, cell.reason) for own in earlier for cell in newest_masks(own)}
    if new := [cell for cell in newest_masks(record) if (cell.target, cell.location, cell.reason) not in known]:
        yield Alert("data", describe_masks(new, problem, record.accepted))


def no_file(hub: str, why: str) -> str:
    """The sentence for a hub that the model gives no file."""
    return f"The model has no file for {hub}: {why}."


def no_forecast_from(member: str) -> str:
    """The sentence for a member of the mixture that gave nothing."""
    return f"The member {member} has no forecast for this round, so the others share its weight."


def _newly_late(record: Record, earlier: list[Record], problem: Problem) -> Iterator[str]:
    known = {(one.target, *late) for own in earlier for one in own.freshness for late in one.late_locations.items()}
    for one in record.freshness:
        if any(own.target == one.target and own.newest_week == one.newest_week for own in record.set_aside):
            continue  # they did report, and the alert on what was set aside tells of it
        late = {
            code: week
            for code, week in one.late_locations.items()
            if week and week >= record.reference_date - LONG_GONE and (one.target, code, week) not in known
        }
        for week in sorted(set(late.values())):
            names = location_names(problem, [code for code in late if late[code] == week])
            yield f"{one.target} has not been reported for {names} since {week}; the gap is masked."


def is_recent(entry: SetAside, reference_date: date) -> bool:
    """Whether it can bear on the round's forecast."""
    return entry.cells is None or (entry.newest_week or date.min) >= reference_date - RECENT


def newest_masks(record: Record) -> list[MaskedCell]:
    """What the screen hid of each target's newest week."""
    newest = {one.target: one.newest_week for one in record.freshness}
    return [cell for cell in record.masked if cell.week == newest.get(cell.target) and not cell.is_excluded]


def describe_masks(cells: Sequence[MaskedCell], problem: Problem, accepted: Sequence[Acceptance]) -> str:
    """The masks in words, with the line that lifts them."""
    groups: dict[tuple[str, date, str], list[str]] = {}
    for cell in cells:
        groups.setdefault((cell.target, cell.week, cell.reason), []).append(cell.location)
    sentences = [
        f"{target} of {week} is masked for {location_names(problem, codes)}: {reason}."
        for (target, week, reason), codes in groups.items()
    ]
    return " ".join([*sentences, how_to_accept(acceptances_of(cells, problem), accepted)])


def acceptances_of(cells: Sequence[MaskedCell], problem: Problem) -> Iterator[Acceptance]:
    """The entries that lift those masks."""
    groups: dict[tuple[str, date], list[str]] = {}
    for cell in cells:
        groups.setdefault((cell.target, cell.week), []).append(cell.location)
    for (target, week), codes in groups.items():
        for place, stratum in (
            map(problem.strata.split, codes) if len(codes) <= LOCATIONS_ACCEPTED_SINGLY else [(None, ())]
        ):
            strata = dict(zip(problem.strata.columns, stratum, strict=False))
            yield Acceptance(week=week, target=target, location=place, strata=strata)


def describe_set_aside(entries: Sequence[SetAside], accepted: Sequence[Acceptance], hub: Hub) -> str:
    """What was set aside in words, with the line that accepts as much of it as can be."""
    sentences = [
        f"{f'{one.cells} values of the' if one.cells else 'The'} release of {one.target} from {one.source}, "
        f"{hub.spoken(one.released_at)}, {'were' if one.cells else 'was'} set aside: {one.reason}."
        for one in entries
    ]
    if acceptable := [Acceptance(release=one.release) for one in entries if one.can_be_accepted]:
        sentences.append(how_to_accept(acceptable, accepted))
    return " ".join(sentences)
