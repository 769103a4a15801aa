"""The way from one round's panel to a later one's, a kind of news at a time. Forecasting on the way says why it moved.

A report that was revised as much as is usual, or a new week that came as forecast, is no news.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import gcd

import numpy as np

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.masks import published_values
from chromantis_models.core.nesting import NONE, Nesting
from chromantis_models.core.panel import Array, Panel, trailing
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK
from chromantis_models.revisions.development import STEPS, expected_revisions

DUE_UNLESS_LATE_BY = 3  # weeks, after which nobody expects a series' next report
GROUPS = 7  # of each tier of series


@dataclass(frozen=True, eq=False)
class News:
    """Two rounds' panels of the same signals. Arrays here are (week, signal, location) over the later one's weeks."""

    before: Panel
    now: Panel
    expects_revisions: bool = True  # the model allows for the usual ones, as the flat baseline does not

    @property
    def _elapsed(self) -> int:
        return (self.now.last_week - self.before.last_week) // WEEK

    @cached_property
    def _old(self) -> Panel:
        return self.before.between(self.now.weeks[0], self.now.last_week)

    @cached_property
    def old_values(self) -> Array:
        """What the earlier round had, masked or not."""
        return published_values(self._old)

    @cached_property
    def last(self) -> Array:
        """(signal, location): the position of the earlier round's newest week; -1 if it had none."""
        weeks = np.arange(len(self.old_values))[:, None, None]
        return np.asarray(np.where(np.isnan(self.old_values), -1, weeks).max(axis=0))

    @cached_property
    def _weeks_after(self) -> Array:
        return np.arange(len(self.old_values))[:, None, None] - self.last

    @cached_property
    def _last_believed(self) -> Array:
        return np.take_along_axis(self._old.values, self.last[None], 0)[0]

    @cached_property
    def values(self) -> Array:
        """The later round's, as they would be had no mask begun or ended."""
        published, is_hidden = published_values(self.now), ~self.now.observed
        was_masked = np.isfinite(self.old_values) & ~self._old.observed
        goes_on = (self._weeks_after > 0) & (self.last >= 0) & np.isnan(self._last_believed) & is_hidden
        return np.where((was_masked & (is_hidden | (published == self.old_values))) | goes_on, np.nan, published)

    @cached_property
    def _to_come(self) -> Array:
        """(age, signal, location): the log revision that the earlier round could expect."""
        ages = len(self.old_values)
        if not self.expects_revisions or self.before.reports.shape[-1] <= STEPS:
            return np.zeros((ages, *self.last.shape))
        return np.moveaxis(np.pad(expected_revisions(self.before, STEPS)[-1], [(0, 0), (0, 0), (0, ages)]), -1, 0)

    @cached_property
    def usual_revision(self) -> Array:
        """The factor by which an old week's report usually changes between the two rounds."""
        ages = np.arange(len(self.old_values))[::-1]
        return np.exp(self._to_come[(ages - self._elapsed).clip(0)] - self._to_come[ages])

    def revised(self) -> Panel:
        """The earlier round's panel with the revisions since, less the usual ones, which its model allows for."""
        shown = np.where(self._weeks_after > 0, np.nan, self.values / self.usual_revision)[: -self._elapsed]
        return _with_values(self.before, np.concatenate([self.before.values[: self._elapsed], shown]))

    def expected(self, forecast: Forecast) -> Array:
        """`values`, with the new weeks' reports as the earlier round's forecast implies. Other signals stay level."""
        problem, origin = self.now.problem, len(self.values) - 1 - self._elapsed
        lags = np.array([[signal.lag] for signal in problem.signals])
        is_due = (self._weeks_after <= self._elapsed) & (origin - lags - self.last < DUE_UNLESS_LATE_BY)
        expected = np.where(self._weeks_after > 0, np.where(is_due, self._last_believed, np.nan), self.values)
        ahead = origin + 1 + np.array(forecast.problem.horizons)
        for target, own in enumerate(problem.targets):
            medians = forecast.median[forecast.problem.targets.index(own)]
            for location in np.flatnonzero(np.isfinite(medians[:, 0]) & (self.last[target] >= 0)):
                last, series = self.last[target, location], expected[:, target, location]
                weeks, to_come = last + 1 + np.arange(self._elapsed), self._to_come[:, target, location]
                start = self.values[last, target, location] * np.exp(to_come[len(series) - 1 - last])
                start = medians[location, 0] if np.isnan(start) else start
                final = np.interp(weeks, [last, *ahead], [start, *medians[location]])
                reports = np.minimum(final * np.exp(-to_come[len(series) - 1 - weeks]), own.largest)
                series[weeks] = np.where(np.isnan(series[weeks]), np.nan, reports)
        return expected

    def arrived(self, expected: Array, series: Array) -> Panel:
        """The later round's panel, with the `expected` new weeks except for the (target, location) `series`."""
        has_arrived = np.pad(series, [(0, len(self.last) - len(series)), (0, 0)])
        return _with_values(self.now, np.where(has_arrived, self.values, expected))

    def all_arrived(self) -> Panel:
        """The later round's panel, but for the masks that have begun or ended."""
        return _with_values(self.now, self.values)


def _with_values(panel: Panel, values: Array) -> Panel:
    """The panel with other values, which its own round's reports then repeat."""
    values, reports = values.astype(panel.values.dtype), panel.reports.copy()
    reports[-1] = np.where(np.isnan(reports[-1]), np.nan, trailing(values, reports.shape[-1])[-1])
    return replace(panel, values=values, reports=reports)


def separate_groups(problem: Problem, wanted: Array) -> list[Array]:
    """Few groups that cover the `wanted` (target, location), such that a group's series hardly bear on each other.

    No group has two series of one place, nor a series with one that it lies within. A few series each get their own.
    """
    if wanted.sum() <= GROUPS:
        colours = wanted.cumsum().reshape(wanted.shape)
    else:
        nesting, places = Nesting.of(problem), np.array(list(map(problem.strata.place_of, problem.locations)))
        depth = (nesting.parent != NONE).astype(int) + nesting.is_local
        tiers = 2 * depth + np.isin(np.arange(len(places)), list(nesting.sums))
        colours = np.zeros(wanted.shape, int)
        for tier in np.unique(tiers):
            own = [index for index in places.argsort(kind="stable") if tiers[index] == tier]
            in_place = int(np.unique_counts(places[own]).counts.max()) * len(wanted)
            # With no common factor, each target's places are dealt evenly among the groups.
            count = next(n for n in range(max(GROUPS, in_place), GROUPS + in_place + 2) if gcd(n, in_place) == 1)
            dealt = np.arange(len(own) * len(wanted)).reshape(len(own), -1).T % count
            colours[:, own] = colours.max() + 1 + dealt
    return [wanted & (colours == colour) for colour in np.unique(colours[wanted])]
