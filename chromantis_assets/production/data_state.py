"""What a round's data was like: how fresh, what was masked or corrected, and which releases it came from."""

from collections.abc import Iterable, Iterator

import numpy as np

from chromantis_assets.hubs.rounds import Calendar, Round
from chromantis_assets.hubs.targets import Outlook
from chromantis_assets.production.submissions import (
    CorrectedWeek,
    DataRelease,
    Freshness,
    MaskedCell,
    SetAside,
)
from chromantis_assets.storage.clock import END_OF_TIME
from chromantis_assets.storage.overrides import Override
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.forecast import interpolate_quantiles
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Target
from chromantis_models.core.weeks import WEEK

ROUNDS_TO_SEE_REVISIONS = 4


def asked_targets(archive: Archive, round_: Round) -> list[Target]:
    """The problem's targets that the hub takes in the round."""
    asked = {name for task in round_.tasks for name in task.allowed("target")}
    return [target for target in archive.home.problem.targets if target.hub == round_.hub and target.name in asked]


def freshness(archive: Archive, round_: Round) -> Iterator[Freshness]:
    """For each target that the hub asks for, how far its data reached by the deadline."""
    statement = """select location, max(target_end_date) from as_of($deadline)
        where signal = $signal and target_end_date <= $origin group by all"""
    for target in asked_targets(archive, round_):
        found = archive.query(statement, deadline=round_.deadline, signal=target.name, origin=round_.origin)
        weeks = dict(found.fetchall())
        asked = round_.asked_locations(target.name, archive.home.problem.locations)
        by_location = {location: weeks.get(location) for location in asked}
        newest = max(filter(None, by_location.values()), default=None)
        yield Freshness(
            target=target.name,
            newest_week=newest,
            weeks_behind=max((round_.origin - newest) // WEEK - target.lag, 0) if newest else None,
            late_locations={location: week for location, week in by_location.items() if week != newest},
        )


def masked_cells(panel: Panel, targets: Iterable[Target]) -> Iterator[MaskedCell]:
    """The targets' recent published values that the panel hides, each with its reason."""
    names = {target.name for target in targets}
    for mask in sorted(panel.masks, key=lambda mask: (mask.signal, mask.location, mask.week)):
        if mask.signal in names:
            yield MaskedCell(
                target=mask.signal, location=mask.location, week=mask.week, value=mask.value, reason=mask.reason
            )


def set_aside(archive: Archive, round_: Round) -> Iterator[SetAside]:
    """What was taken out of the newest releases of the hub's targets."""
    statement = """select signal as target, * exclude (signal) replace (epoch(released_at) as released_at)
        from set_aside_at($instant) where signal = $signal order by all"""
    for target in asked_targets(archive, round_):
        # An export without release dates also speaks for rounds that closed before it.
        instant = END_OF_TIME if target.name in archive.assumed_signals([round_.deadline]) else round_.deadline
        found = archive.db.execute(statement, {"instant": instant, "signal": target.name})
        names = [name for name, *_ in found.description]
        yield from (SetAside.model_validate(dict(zip(names, row, strict=True))) for row in found.fetchall())


def corrected_weeks(archive: Archive, round_: Round, outlook: Outlook) -> Iterator[CorrectedWeek]:
    """The newest week of each of the hub's series, as reported and as it is expected to end up."""
    newest, levels = outlook.newest, np.array([0.05, 0.5, 0.95])
    bands = interpolate_quantiles(newest.quantiles[:, :, 0], newest.problem.quantile_levels, levels)
    for index, target in _own_targets(archive, round_, outlook):
        for place in np.flatnonzero(newest.is_given[index]):
            numbers = (outlook.observed.values[-1, index, place], *bands[index, place])
            reported, low, corrected, high = (float(f"{number:.6g}") for number in numbers)
            yield CorrectedWeek(
                target=target.name,
                location=newest.problem.locations[place],
                week=round_.origin,
                reported=reported,
                corrected=corrected,
                low=low,
                high=high,
            )


def omitted(
    archive: Archive, round_: Round, outlook: Outlook, overrides: tuple[Override, ...]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each of the hub's targets that lacks a forecast somewhere, with the reason for each such location."""
    for index, target in _own_targets(archive, round_, outlook):
        reasons, locations = {}, outlook.forecast.problem.locations
        is_asked = np.isin(locations, round_.asked_locations(target.name, locations))
        for place in np.flatnonzero(is_asked & ~outlook.forecast.is_given[index]):
            location = locations[place]
            own = (entry.stated_reason for entry in overrides if entry.covers(target.name, location))
            has_history = outlook.observed.observed[:, index, place].any()
            reasons[location] = next(own, "the model does not forecast it" if has_history else "no history")
        if reasons:
            yield target.name, reasons


def unknown_revisions(calendar: Calendar, rounds: list[Round]) -> list[str]:
    """Signals for which one of the last rounds had no release of its own to compare with."""
    return calendar.archive.assumed_signals(
        found.host.deadline(found.reference_date - back * WEEK)
        for found in rounds
        for back in range(ROUNDS_TO_SEE_REVISIONS)
    )


def data_releases(archive: Archive, round_: Round) -> tuple[DataRelease, ...]:
    """The newest sound release of each signal from each source by the round's deadline."""
    found = archive.db.execute(sql("releases_by_deadline"), {"deadline": round_.deadline}).fetchall()
    return tuple(DataRelease.model_validate(dict(zip(DataRelease.model_fields, row, strict=True))) for row in found)


def _own_targets(archive: Archive, round_: Round, outlook: Outlook) -> list[tuple[int, Target]]:
    asked = [target.name for target in asked_targets(archive, round_)]
    return [(index, target) for index, target in enumerate(outlook.forecast.problem.targets) if target.name in asked]
