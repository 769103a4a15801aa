"""From the archive to panels. This is the only door through which data reaches a model."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import compress

import numpy as np
import pyarrow as pa

from chromantis_assets.formats.places import Places, state_codes, whole_area
from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.storage.clock import END_OF_TIME
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.masks import apply_masks
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.problem import Problem, Signal, Target
from chromantis_models.core.recipe import Recipe
from chromantis_models.core.weeks import WEEK

BORROWED_WEEKS_ARE_OLDER_THAN = 12 * WEEK
STAND_IN_POPULATION = 1e6  # where a hub gives none at all
FORECAST_REPORT_WEEKS = 28  # as far back as any correction looks


def truth_time(archive: Archive, season: str) -> datetime:
    """The instant as of which a season's values count as final."""
    day = archive.home.problem.scoring.truth_dates.get(season)
    return Hubs.of(archive.home).leading.closing_on(day) if day else END_OF_TIME


@dataclass(frozen=True)
class TrainingPanel:
    """A panel to learn from, and how many of its old values are on loan from later releases."""

    panel: Panel
    borrowed_cells: int


class Panels:
    """Builds a problem's panels from the archive."""

    def __init__(self, calendar: Calendar, problem: Problem, history_weeks: int) -> None:
        self.calendar, self.archive = calendar, calendar.archive
        self.problem, self.history_weeks = problem, history_weeks
        self.archive.hold_revisions_in_memory()

    def published(self, deadline: datetime, origin: date, weeks: int = Recipe.weeks_read) -> Panel:
        """The panel that a round's forecast may read."""
        first_week = origin - (weeks - 1) * WEEK
        return self._panel(deadline, first_week, origin, FORECAST_REPORT_WEEKS, borrow_until=None).panel

    def training(self, cutoff: datetime, last_week: date) -> TrainingPanel:
        """All history published by the cutoff, with old weeks on loan from sources that had no release by then."""
        return self._panel(cutoff, date.min, last_week, None, cutoff.date() - BORROWED_WEEKS_ARE_OLDER_THAN)

    def _panel(
        self,
        deadline: datetime,
        first_week: date,
        last_week: date,
        report_weeks: int | None,
        borrow_until: date | None,
    ) -> TrainingPanel:
        factors = [name for signal in self.problem.signals for name in signal.product_of]
        names = list(dict.fromkeys([signal.name for signal in self.problem.signals] + factors))
        lenders = state_codes() if any(signal.of_states for signal in self.problem.signals) else []
        # A series for the whole area needs a place even where that is no location to forecast.
        further = [*self.problem.places, whole_area(self.problem), *lenders]
        locations = list(dict.fromkeys([*self.problem.locations, *further]))
        self.archive.define_axes(signal=names, location=locations)
        times = {"deadline": deadline, "last_week": last_week}
        cells = self.archive.query(sql("panel_values"), first_week=first_week, borrow_until=borrow_until, **times)
        cells = cells.fetchnumpy()
        weeks = (last_week - first_week) // WEEK + 1 if report_weeks else int(cells["weeks_back"].max(initial=0)) + 1
        shape = (weeks, len(self.problem.signals), len(locations))
        with_factors = _scatter(cells, (weeks, len(names), shape[2]), ("signal", "location"))
        factors_of = [[names.index(name) for name in s.product_of or [s.name]] for s in self.problem.signals]
        values = np.stack([with_factors[:, own].prod(axis=1) for own in factors_of], axis=1)

        self.archive.db.register("past_rounds", self._past_rounds(last_week, report_weeks or weeks))
        first_origin = last_week - ((report_weeks or weeks) - 1) * WEEK
        seen = self.archive.query(sql("panel_reports"), ages=self.history_weeks, first_origin=first_origin, **times)
        seen = seen.fetchnumpy()
        reports = _scatter(seen, (*shape, self.history_weeks), ("signal", "location", "age"))
        own = slice(len(self.problem.locations))
        for index, signal in enumerate(self.problem.signals):
            read = _series_read(self.problem, signal, locations, values[:, index])
            values[:, index, own], reports[:, index, own] = values[:, index][:, read], reports[:, index][:, read]
        values, reports = values[:, :, own], reports[:, :, own]
        panel = Panel(self.problem, last_week, self._populations(deadline), values, reports)
        return TrainingPanel(apply_masks(panel, self._accepted(panel)), int(cells["borrowed"].sum()))

    def _accepted(self, panel: Panel) -> Array:
        cells, places = np.zeros(panel.values.shape, bool), Places(self.calendar.problem)
        for entry in self.archive.accepted:
            if entry.week:
                with suppress(ValueError):  # production names a mistake in the file
                    for series in places.series(entry.location, entry.strata):
                        cells |= panel.cells(entry.week, entry.target, series)
        return cells

    def _past_rounds(self, last_week: date, weeks: int) -> pa.Table:
        origins, known = [last_week - back * WEEK for back in range(weeks)], self.calendar.hubs
        hubs = {s.name: known[s.hub if isinstance(s, Target) else self.problem.hubs[0]] for s in self.problem.signals}
        return pa.Table.from_pylist(
            [
                {"signal": signal, "origin": origin, "deadline": hub.deadline(origin + WEEK)}
                for signal, hub in hubs.items()
                for origin in origins
            ]
        )

    def _populations(self, deadline: datetime) -> Array:
        hubs = self.calendar.hubs
        reaching_back = [name for name, hub in hubs.items() if hub.populations_reach_back]
        asked = {"deadline": deadline, "hubs": list(hubs), "reaching_back": reaching_back}
        known = dict(self.archive.db.execute(sql("populations"), asked).fetchall())
        known = self.problem.strata.populations(self.problem.locations, known | self.problem.populations)
        lacking = [location for location in self.problem.locations if location not in known]
        if lacking and any(hub.lists_all_populations for hub in hubs.values()):
            raise ChromantisError(
                f"No hub had published a population for location {lacking[0]} by {hubs.leading.spoken(deadline)}. "
                "Give it under [populations] in problem.toml, or take the location out of the problem."
            )
        usual = np.median(list(known.values()) or [STAND_IN_POPULATION])
        return np.array([known.get(location, usual) for location in self.problem.locations], np.float32)


def _series_read(problem: Problem, signal: Signal, axis: list[str], values: Array) -> list[int]:
    """For each location, the position on `axis` that its values of a signal come from. `values` is (week, axis).

    An auxiliary signal that is not published by stratum serves all strata of its place. An extra epidemic of the
    states is dealt out in turn, from those that have it.
    """
    strata, position = problem.strata, {code: index for index, code in enumerate(axis)}
    published = set(compress(axis, np.any(~np.isnan(values), axis=0).tolist()))
    if signal.of_states and published:
        return np.resize(sorted(position[code] for code in published), len(problem.locations)).tolist()
    is_divided = isinstance(signal, Target) or any(
        strata.parts_of(code) == [code] for code in published & set(problem.locations)
    )

    def source(code: str) -> str:
        if is_divided and not signal.national_only:
            return code
        place = whole_area(problem) if signal.national_only else strata.place_of(code)
        return strata.total_of(place) if strata.total_of(place) in published else place

    return [position[source(code)] for code in problem.locations]


def _scatter(cells: dict[str, Array], shape: tuple[int, ...], axes: tuple[str, ...]) -> Array:
    array = np.full(shape, np.nan, np.float32)
    array[(-1 - cells["weeks_back"], *(cells[axis] for axis in axes))] = cells["value"]
    return array
