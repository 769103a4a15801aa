"""A signal as each round's deadline saw it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Signal
from chromantis_models.core.weeks import WEEK, season_of

AGES = 8
SETTLED_AFTER_ROUNDS = 8
WEEKS_PER_YEAR = 52


@dataclass(frozen=True, eq=False)
class Vintages:
    """A signal's values by round, from the first round that had a release of it to the first that had its newest."""

    signal: Signal
    rounds: list[date]
    deadlines: list[datetime]  # in their hub's zone
    released: list[datetime | None]  # by round: the newest release by its deadline
    weeks: list[date]
    is_assumed: list[bool]  # by round: it had no release of its own, and is shown later values
    values: Array  # (round, location, week); NaN where nothing was published
    settled: Array  # the same cells in the newest release of the source that supplied them

    @classmethod
    def read(cls, workspace: Workspace, signal: Signal) -> "Vintages | None":
        """A signal's vintages from the warehouse, or None if it has no values."""
        problem, hub = workspace.problem, workspace.calendar.hubs.of_signal(signal)
        workspace.archive.define_axes(location=problem.locations)
        rows = workspace.archive.query(sql("report_vintages"), signal=signal.name).fetchnumpy()
        if not len(rows["value"]):
            return None
        ends = (datetime.fromtimestamp(at, UTC) for at in (rows["released"].min(), rows["released"].max()))
        rounds = _saturdays(*map(hub.open_round, ends))
        closing = [hub.deadline(day) for day in rounds]
        seconds = [instant.timestamp() for instant in closing]
        days = rows["target_end_date"].astype("datetime64[D]")
        weeks = _saturdays(days.min().item(), days.max().item())

        values, settled = np.full((2, len(rounds), len(problem.locations), len(weeks)), np.nan)
        first, after = (np.searchsorted(seconds, rows[name]) for name in ("released", "superseded"))
        week = (days - days.min()).astype(int) // 7
        for row in np.flatnonzero(first < after):
            cells = slice(first[row], after[row]), rows["location"][row], week[row]
            values[cells], settled[cells] = rows["value"][row], rows["settled"][row]
        is_assumed = [signal.name in workspace.archive.assumed_signals([instant]) for instant in closing]
        times = [at.astimezone(hub.zone) for at in release_times(workspace).get(signal.name, ())]
        released = [max((at for at in times if at <= deadline), default=None) for deadline in closing]
        return cls(signal, rounds, closing, released, weeks, is_assumed, values, settled)

    def by_age(self, values: Array, reference_date: date, ages: int = AGES) -> Array:
        """The newest weeks of `values` as a round saw them, (location, age). Later rounds see what the last one did."""
        step = min((reference_date - self.rounds[0]) // WEEK, len(self.rounds) - 1)
        weeks = (reference_date - self.weeks[0]) // WEEK - 1 - np.arange(ages)
        is_held = (step >= 0) & (weeks >= 0) & (weeks < len(self.weeks))
        return np.where(is_held, values[max(step, 0)][:, np.where(is_held, weeks, 0)], np.nan)

    @cached_property
    def changed(self) -> Array:
        """Whether each cell (round, location, week) differs from what the round before saw."""
        before = np.concatenate([np.full_like(self.values[:1], np.nan), self.values[:-1]])
        return (self.values != before) & ~(np.isnan(self.values) & np.isnan(before))

    @cached_property
    def weeks_behind(self) -> Array:
        """How far the newest published week is before each round's origin, (location, round); NaN with none."""
        known = ~np.isnan(self.values)
        newest = len(self.weeks) - 1 - known[..., ::-1].argmax(-1)
        origins = np.array([(day - self.weeks[0]) // WEEK - 1 for day in self.rounds])
        return np.where(known.any(-1), np.maximum(origins[:, None] - newest, 0), np.nan).T

    def revision_sizes(self) -> dict[str, dict[str, Array]]:
        """By season, (location, age) sums of final values and of the reports' differences from them.

        Rounds without a new release are left out, since they would count a young report as an older one.
        """
        sums: dict[str, Array] = {}
        settled = self.rounds[:-SETTLED_AFTER_ROUNDS]
        for day, changed, is_assumed in zip(settled, self.changed, self.is_assumed, strict=False):
            if changed.any() and not is_assumed:
                reported, final = self.by_age(self.values, day), self.by_age(self.settled, day)
                terms = np.nan_to_num([final, reported - final, abs(reported - final)])
                sums[season_of(day)] = sums.get(season_of(day), 0) + terms
        return {season: dict(zip(("final", "net", "absolute"), own, strict=True)) for season, own in sums.items()}

    @property
    def most_revised_round(self) -> date:
        """The last year's round whose newest weeks were revised most. The newest round would show no revision."""
        rounds = self.rounds[-WEEKS_PER_YEAR:][::-1]
        return max(
            rounds, key=lambda day: np.nansum(abs(self.by_age(self.values, day) - self.by_age(self.settled, day)))
        )

    def payload(self) -> dict[str, Any]:
        """The vintages for a page. A location has only the cells that each round changed, which the page replays."""
        changes = []
        for location in range(self.values.shape[1]):
            step, week = np.nonzero(self.changed[:, location])
            changes.append({"round": step, "week": week, "value": self.values[step, location, week]})
        return {
            "rounds": self.rounds,
            "opens_on": self.most_revised_round,
            "closed": [deadline.date() for deadline in self.deadlines],
            "released": [at and at.date() for at in self.released],
            "is_new": [now != before for before, now in pairwise([None, *self.released])],
            "is_assumed": self.is_assumed,
            "seasons": [season_of(day) for day in self.rounds],
            "weeks": self.weeks,
            "changes": changes,
            "behind": self.weeks_behind,
            "sizes": self.revision_sizes(),
        }


@lru_cache(maxsize=1)
def release_times(workspace: Workspace) -> dict[str, list[datetime]]:
    """By signal, when each of its releases came out, without those that were set aside."""
    statement = "select signal, list(epoch(released_at)) from releases where set_aside_because is null group by all"
    rows = workspace.archive.db.execute(statement).fetchall()
    return {signal: [datetime.fromtimestamp(at, UTC) for at in times] for signal, times in rows}


def _saturdays(first: date, last: date) -> list[date]:
    return [first + i * WEEK for i in range((last - first) // WEEK + 1)]
