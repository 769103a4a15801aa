"""One signal's course at all of its places, and the windows that examples are cut from."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from chromantis_models.core.panel import Array, Panel, mean_observed, trailing
from chromantis_models.core.pathogens import WORDS, pathogen_of
from chromantis_models.core.problem import Signal
from chromantis_models.core.weeks import days_from_christmas
from chromantis_models.examples.revision_sizes import FLOOR_SHARE_OF_PEAK
from chromantis_models.revisions.development import CAUTIOUS_SHARE, expected_revisions

RECENT_WEEKS = 12
YEARS = 5
WEEKS_A_YEAR = 52.18
MEMORY_WEEKS = round(YEARS * WEEKS_A_YEAR) + 4
UNITS = ("count", "proportion", "rate")
REVISION_ROUNDS = 8
USUAL_REVISION, LARGEST_REVISION = 0.04, 0.5  # on the log scale


@dataclass(frozen=True, eq=False)
class Windows:
    """Some origins of an epidemic. Arrays start (example, location); time runs last, and back from the origin."""

    history: Array  # MEMORY_WEEKS long
    companion: Array  # RECENT_WEEKS of the pathogen's other measure
    sibling: Array  # and of another pathogen's same measure, which shares the ups and downs of reporting
    covariates: Array  # (example, location, covariate, age)
    future: Array  # by horizon, and so forward in time
    revision_size: Array  # how far the newest week usually moves; NaN where the history is final values
    peer_weights: Array
    days: Array  # (example,): from Christmas
    clock: Array  # (example,): the same, but it may be shifted
    pathogen: Array  # (example, pathogen) flags; none for another disease


@dataclass(frozen=True, eq=False)
class Epidemic:
    """Every array has the locations on its last axis."""

    values: Array  # (week, channel, location): the signal, its companion, its sibling, and any covariates
    reports: Array  # (origin, age, channel, location), corrected; the last origins only, from the first archived
    revision_size: Array  # (origin, location), for the same origins
    one_case: Array  # (channel, location)
    usual_unit: Array  # (location,): one in 100,000 people, or one percent; NaN where levels do not compare
    peer_weight: Array  # (location,)
    is_national: Array  # (location,)
    lags: tuple[int, ...]  # by channel
    days: list[int]  # from Christmas, by week
    pathogen: tuple[bool, ...]
    unit: tuple[bool, ...]

    @classmethod
    def of(cls, panel: Panel, index: int, covariates: tuple[str, ...] = ()) -> Self:
        """The panel's signal at that position."""
        problem, signal = panel.problem, panel.problem.signals[index]
        related = _related(panel, signal)
        names = [other.name for other in problem.signals]
        channels = [index, *(names.index((other or signal).name) for other in related), *map(names.index, covariates)]
        origins = slice(panel.first_reported_origin, None)
        published = panel.reports[origins][:, channels, :, :RECENT_WEEKS]
        expected = expected_revisions(panel, published.shape[-1])[origins][:, channels]
        values, reports = panel.values[:, channels], published * np.exp(CAUTIOUS_SHARE * expected)
        for channel, other in enumerate(related, 1):
            if other is None:
                values[:, channel], reports[:, channel] = np.nan, np.nan
        is_national, pathogen = np.array(problem.is_national), _pathogen(signal)
        return cls(
            values=values,
            reports=np.moveaxis(reports, -1, 1),
            revision_size=_revision_size(published[:, 0], signal.resolution),
            one_case=panel.one_case[channels].astype(np.float32),
            usual_unit=_usual_unit(panel, signal) * (1 if pathogen else np.nan),
            peer_weight=np.sqrt(panel.population) * (~is_national | is_national.all()),
            is_national=is_national,
            lags=tuple(problem.signals[channel].lag for channel in channels),
            days=[days_from_christmas(week) for week in panel.weeks],
            pathogen=tuple(pathogen == known for known in WORDS),
            unit=tuple(signal.unit == unit for unit in UNITS),
        )

    def at(self, locations: Array) -> Self:
        """The epidemic at only those locations."""
        kept: dict[str, Any] = {name: a[..., locations] for name, a in vars(self).items() if isinstance(a, np.ndarray)}
        return replace(self, **kept)

    def weeks(self, positions: Array, channel: int = 0) -> Array:
        """(example, location, week): the values at `positions`, (example, week), and NaN beyond the ends."""
        values = self.values[positions.clip(0, len(self.values) - 1), channel]
        values[(positions < 0) | (positions >= len(self.values))] = np.nan
        return np.ascontiguousarray(np.moveaxis(values, 1, -1))

    def windows(self, origins: Array, horizons: tuple[int, ...], *, is_live: bool = False) -> Windows:
        """The histories as they were reported where that is archived, and as final values elsewhere.

        In a live forecast, the values are the reports.
        """
        past = origins[:, None] - np.arange(MEMORY_WEEKS)
        archived = origins - (len(self.values) - len(self.reports))
        reports = np.where((archived >= 0)[:, None, None, None], self.reports[archived.clip(min=0)], np.nan)
        is_reported = np.isfinite(reports).sum(axis=(1, 3)) > 0
        channels = [self.weeks(past[:, : RECENT_WEEKS if own else None], own) for own in range(len(self.lags))]
        if not is_live:
            for channel, (history, lag) in enumerate(zip(channels, self.lags, strict=True)):
                history[..., :lag], chosen = np.nan, is_reported[:, channel]
                history[chosen, :, : reports.shape[1]] = np.moveaxis(reports[chosen, :, channel], 1, -1)
        days = np.array(self.days, np.float32)[origins]
        return Windows(
            history=channels[0],
            companion=channels[1],
            sibling=channels[2],
            covariates=np.stack(channels[1:], 2)[:, :, 2:],
            future=self.weeks(origins[:, None] + 1 + np.array(horizons)),
            revision_size=np.where(is_reported[:, :1] | is_live, self.revision_size[archived.clip(min=0)], np.nan),
            peer_weights=np.tile(self.peer_weight, (len(origins), 1)),
            days=days,
            clock=days,
            pathogen=np.tile(np.array(self.pathogen, np.float32), (len(origins), 1)),
        )


def _pathogen(signal: Signal) -> str | None:
    """Outpatients' ILI resembles flu, but is a syndrome unless a laboratory has confirmed it."""
    named = pathogen_of(signal.name) if len(signal.product_of) == 1 else None
    return named or pathogen_of(signal.resembles or signal.pathogen)


def _related(panel: Panel, own: Signal) -> tuple[Signal | None, Signal | None]:
    """Its companion and its sibling: targets for a target, and for an extra epidemic a companion of its kind."""
    targets, auxiliary = panel.problem.targets, panel.problem.auxiliary
    kind = targets if own in targets else [other for other in auxiliary if other.resembles]
    companions = (other for other in kind if other.pathogen == own.pathogen and other is not own)
    siblings = (other for other in targets if own in targets and other.measure == own.measure and other is not own)
    return next(companions, None), next(siblings, None)


def _usual_unit(panel: Panel, signal: Signal) -> Array:
    if signal.unit == "count":
        return panel.population / 1e5
    is_share_of_visits = signal.unit == "proportion" and signal in panel.problem.targets
    return np.full_like(panel.population, 0.01 if is_share_of_visits else np.nan)


def _revision_size(reports: Array, resolution: float) -> Array:
    """(origin, location): the mean size of the last rounds' first revisions, or else all locations'."""
    floor = np.fmax(FLOOR_SHARE_OF_PEAK * np.fmax.reduce(reports, -1), resolution)
    steps = np.full(reports.shape[:2], np.nan, np.float32)
    steps[1:] = abs(np.log((reports[1:, :, 1] + floor[1:]) / (reports[:-1, :, 0] + floor[1:])))
    own = mean_observed(trailing(steps.clip(max=LARGEST_REVISION), REVISION_ROUNDS), -1)
    return np.nan_to_num(np.where(np.isnan(own), mean_observed(own, 1)[:, None], own), nan=USUAL_REVISION)
