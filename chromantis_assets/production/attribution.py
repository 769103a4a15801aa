"""Splitting the change between two rounds' medians into parts, by forecasting again with each swapped in."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property

import numpy as np
import pandas as pd

from chromantis_assets.backtests.tracks import aligned
from chromantis_assets.formats.grids import grid_frame
from chromantis_assets.hubs.rows import DECIMALS, published_precision
from chromantis_assets.production.outlooks import Outlooks
from chromantis_assets.production.releases import Member
from chromantis_assets.stages.exclusions import excluded_series
from chromantis_assets.stages.readings import Reading, nowcast_reading
from chromantis_models.combining.mixtures import mix
from chromantis_models.combining.news import News, separate_groups
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.masks import published_values
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.weeks import WEEK

# In the order in which they are swapped in.
PARTS = {
    "release": "A change of release",
    "revisions": "Revisions of old weeks",
    "calendar": "The calendar",
    "new_week": "The new week here",
    "elsewhere": "Other locations and signals",
    "masks": "Masks and overrides",
    "unexplained": "Later data, or a change of code",
}
MEMBER_LEVELS = {"low": 0.025, "median": 0.5, "high": 0.975}


class Attribution:
    """Two rounds' forecasts of the `wanted` series. Its arrays are over the workspace's (target, location)."""

    def __init__(self, before: Outlooks, now: Outlooks, wanted: Array) -> None:
        self.before, self.now, self.problem = before, now, now.workspace.problem
        self.wanted = wanted & ~excluded_series(self.problem, (*before.overrides, *now.overrides))
        self.elapsed = (now.round.reference_date - before.round.reference_date) // WEEK
        self.horizons = [ahead for ahead in self.problem.horizons if ahead + self.elapsed in self.problem.horizons]
        self.groups = separate_groups(now.problem, aligned(self.wanted, self.problem, now.problem) == 1)
        self._news = cache(self._read_news)
        self._expected = cache(lambda reading: self._news(reading).expected(self._revised))

    def _read_news(self, reading: Reading) -> News:
        later = reading.shown(self.now.workspace, self.now.round, self.before.overrides)
        return News(self.before.shown(reading), later, expects_revisions=not self.now.is_flat)

    def _forecast(self, shown: Callable[[Reading], Panel]) -> Forecast:
        return self.now.pooled(shown)[0]

    @cached_property
    def _revised(self) -> Forecast:
        return self._forecast(lambda reading: self._news(reading).revised())

    @cached_property
    def _final(self) -> tuple[Forecast, list[list[Forecast]]]:
        return self.now.pooled(self.now.shown)

    def _with_new_weeks_of(self, series: Array) -> Array:
        names = [target.name for target in self.now.problem.targets]

        def shown(reading: Reading) -> Panel:
            own = series[[names.index(target.name) for target in reading.problem.targets]]
            return self._news(reading).arrived(self._expected(reading), own)

        return self.medians(self._forecast(shown))

    def medians(self, forecast: Forecast) -> Array:
        """(target, location, week): either round's medians of the weeks that both forecast, as a file gives them."""
        shift = (self.now.round.reference_date - forecast.reference_date) // WEEK
        medians = aligned(published_precision(forecast, forecast.median[..., None]), forecast.problem, self.problem)
        by_horizon = dict(zip(forecast.problem.horizons, np.moveaxis(medians[..., 0], -1, 0), strict=True))
        lacking = np.full(self.wanted.shape, np.nan)
        return np.stack([by_horizon.get(ahead + shift, lacking) for ahead in self.horizons], -1)

    def _stages(self) -> Iterator[Array]:
        """The medians at the start, and after each of the `PARTS` that is swapped in."""
        start = self.medians(self._forecast(self.before.shown))
        yield (
            start if self.before.release == self.now.release else self.medians(self.before.pooled(self.before.shown)[0])
        )
        yield start
        yield self.medians(self._revised)
        yield (here := self._with_new_weeks_of(np.zeros_like(self.groups[0])))
        for group in self.groups:
            is_own = aligned(group, self.now.problem, self.problem)[..., None] == 1
            here = np.where(is_own, self._with_new_weeks_of(group), here)
        yield here
        yield self.medians(self._forecast(lambda reading: self._news(reading).all_arrived()))
        yield self.medians(self._final[0])

    def parts(self, filed_before: Forecast | None, filed_now: Forecast | None) -> pd.DataFrame:
        """A row for each series and shared week, from the forecasts as they were filed, if they were."""
        stages = list(self._stages())
        for number in range(1, len(stages) - 1):  # a series that one step lacks leaves its change to the next
            stages[number] = np.where(np.isnan(stages[number]), stages[number - 1], stages[number])
        before = self.medians(filed_before) if filed_before else stages[0]
        now = self.medians(filed_now) if filed_now else stages[-1]
        changes = [*np.nan_to_num(np.diff(stages, axis=0))]
        changes.append(now - before - sum(changes))
        parts = {name: change.round(DECIMALS) + 0.0 for name, change in zip(PARTS, changes, strict=True)}
        return self._by_week(self.horizons, before=before, now=now, **parts)

    def members(self) -> pd.DataFrame:
        """A row for each series, week and member of the later round; for a model of one recipe, each of its seeds."""
        weighted, by_member = list(_weighted(self.now.model)), self._final[1]
        named = [(own.recipe, weight, mix(seeds)) for (own, weight), seeds in zip(weighted, by_member, strict=True)]
        if len(named) == 1 and len(seeds := self.now.model.seeds) > 1:
            named = [(f"seed {own.seed}", 1 / len(seeds), one) for own, one in zip(seeds, by_member[0], strict=True)]
        frames, levels = [], np.array(list(MEMBER_LEVELS.values()))
        for name, weight, forecast in named:
            bands = aligned(published_precision(forecast, forecast.at_levels(levels)), forecast.problem, self.problem)
            columns = dict(zip(MEMBER_LEVELS, np.moveaxis(bands, -1, 0), strict=True))
            horizons = list(forecast.problem.horizons)
            frames.append(self._by_week(horizons, member=np.array(name), weight=np.array(weight), **columns))
        return pd.concat(frames, ignore_index=True)

    def news(self) -> pd.DataFrame:
        """A row for each series: its first new week and its last old one, as expected and as reported."""
        reading = nowcast_reading(self.now.problem)
        news = self._news(reading)
        weeks, published = np.array(news.now.weeks), published_values(news.now)

        def at(values: Array, weeks_later: int) -> Array:
            cells = np.take_along_axis(values, news.last[None] + weeks_later, 0)[0]
            return published_precision(self._revised, cells[..., None, None])[..., 0, 0]

        axes = {"target": [target.name for target in self.now.problem.targets], "location": self.now.problem.locations}
        frame = grid_frame(
            axes,
            target_end_date=weeks[news.last + 1],
            expected=at(self._expected(reading), 1),
            reported=at(published, 1),
            is_masked=np.isnan(at(self.now.shown(reading).values, 1)) & np.isfinite(at(published, 1)),
            old_week=weeks[news.last],
            old_before=at(news.old_values, 0),
            old_expected=at(news.old_values * news.usual_revision, 0),
            old_now=at(published, 0),
        )
        return frame[(np.any(self.groups, axis=0) & (news.last >= 0)).ravel()]

    def _by_week(self, horizons: list[int], **columns: Array) -> pd.DataFrame:
        weeks = [self.now.round.reference_date + ahead * WEEK for ahead in horizons]
        axes = {"target": [target.name for target in self.problem.targets], "location": self.problem.locations}
        frame = grid_frame(axes | {"target_end_date": weeks}, horizon=np.array(horizons), **columns)
        return frame[np.repeat(self.wanted.ravel(), len(weeks))].dropna()


def _weighted(member: Member, weight: float = 1.0) -> Iterator[tuple[Member, float]]:
    """The recipes behind a model, in order, each with its share."""
    if not member.members:
        yield member, weight
    for own in member.members:
        yield from _weighted(own, weight * own.weight / sum(other.weight for other in member.members))
