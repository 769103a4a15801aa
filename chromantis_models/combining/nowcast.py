"""The nowcast: what the newest reported weeks will become, and whether they are truly rising. It needs no fit."""

from dataclasses import dataclass, replace
from datetime import date
from math import erf

import numpy as np

from chromantis_models.combining.recent_revisions import WEEKS, RecentReports, Revisions
from chromantis_models.combining.stale import PRIOR_SD, bridge_stale_series
from chromantis_models.core.forecast import Forecast, midpoints, normal_scores
from chromantis_models.core.masks import published_values
from chromantis_models.core.offsets import log_offsets
from chromantis_models.core.panel import Array, Panel, mean_observed
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK

OWN_ROUNDS = 4  # with fewer, a target leans on the others of its measure and unit
TREND = np.array([1, 0, -1, 0])  # of the weeks' logs: the newest, less that of two weeks before
TREND_POINTS = 40
MENDED_POINTS, STAYING_POINTS = 150, 50  # a quarter of the masked reports are never corrected
NOISE_WEEKS, LEAST_NOISE = 16, 1e-6
THIRD_DIFFERENCE_VARIANCE = 20  # of noise whose own is 1


@dataclass(frozen=True, eq=False)
class Nowcast:
    """Each target's newest reported weeks in published units, the newest first. NaN where a series lacks a week."""

    problem: Problem
    reference_date: date
    weeks_late: Array  # (target,): from its newest reported week to the round's origin
    reported: Array  # (target, location, week), as published
    is_masked: Array  # like `reported`: it is not believed, so it is estimated from other weeks and places
    quantiles: Array  # (target, location, week, level)
    chance_rising: Array  # (target, location): that the newest week's true level is above that of two weeks before
    has_revisions: Array  # (target,): any were seen; if not, the quantiles of believed weeks are their reports

    def weeks(self, target: int) -> list[date]:
        """The target's weeks, the newest first."""
        return [self.reference_date - (1 + int(self.weeks_late[target]) + age) * WEEK for age in range(WEEKS)]

    def of_origin(self) -> Forecast:
        """Horizon -1, for the series that have a believed report of that week."""
        is_given = (self.weeks_late == 0)[:, None] & ~self.is_masked[..., 0]
        quantiles = np.where(is_given[..., None, None], self.quantiles[:, :, :1], np.nan)
        return Forecast(self.problem.model_copy(update={"horizons": (-1,)}), self.reference_date, quantiles)


def nowcast(panel: Panel) -> Nowcast:
    """The nowcast of the panel's targets, from how their last rounds' reports have been revised."""
    problem, levels = panel.problem, np.array(panel.problem.quantile_levels)
    targets, offsets = range(len(problem.targets)), log_offsets(panel)[: len(problem.targets), :, None]
    published = published_values(panel)
    weeks_late = np.isfinite(published[::-1, : len(targets)]).any(axis=2).argmax(axis=0)
    reports = [RecentReports.of(panel, target, weeks_late[target]) for target in targets]
    revisions = [Revisions.learned(reports[target], _teachers(problem, reports, target)) for target in targets]

    believed = np.stack([own.reported[-1, :, :WEEKS] for own in reports])
    medians = np.stack([own.median for own in revisions])
    spreads = np.array([[own.spread(week, levels) for week in np.eye(WEEKS)] for own in revisions]).swapaxes(1, 2)
    ages = weeks_late[:, None] + np.arange(WEEKS)
    reported = _at_ages(published, ages)
    is_masked = np.isfinite(reported) & np.isnan(believed)
    quantiles = _moved(believed[..., None], medians[..., None] + spreads, offsets[..., None])
    if is_masked.any():
        estimates, sd = (array[is_masked, None] for array in _masked_weeks(panel, ages, is_masked, medians))
        offset = np.broadcast_to(offsets, is_masked.shape)[is_masked, None]
        mended = _moved(estimates, sd * normal_scores(midpoints(MENDED_POINTS)), offset)
        stays = np.repeat(reported[is_masked, None], STAYING_POINTS, 1)
        quantiles[is_masked] = np.quantile(np.hstack([mended, stays]), levels, axis=1).T
    largest = np.array([target.largest for target in problem.targets])[:, None, None, None]
    quantiles = np.minimum(quantiles, largest).astype(np.float32)

    noise = _noise(np.log(panel.target_values + offsets[..., 0]), weeks_late)
    trends = (np.log(believed + offsets) + medians)[..., TREND != 0] @ TREND[TREND != 0]
    trends = trends[..., None] + np.stack([own.spread(TREND, midpoints(TREND_POINTS)) for own in revisions])
    chance_rising = _normal_below(trends / (noise[..., None] * np.linalg.norm(TREND))).mean(-1)
    has_revisions = np.array([np.isfinite(own.errors).any() for own in revisions])
    return Nowcast(
        problem, panel.last_week + WEEK, weeks_late, reported, is_masked, quantiles, chance_rising, has_revisions
    )


def _moved(values: Array, log_changes: Array, offsets: Array) -> Array:
    return np.maximum(values + (values + offsets) * np.expm1(log_changes), 0)


def _teachers(problem: Problem, reports: list[RecentReports], target: int) -> list[RecentReports]:
    if reports[target].rounds_seen >= OWN_ROUNDS:
        return [reports[target]]
    kinds = [(other.measure, other.unit) for other in problem.targets]
    return [own for own, kind in zip(reports, kinds, strict=True) if kind == kinds[target]]


def _at_ages(values: Array, ages: Array) -> Array:
    """From (week, signal, location) and (target, k) to (target, location, k)."""
    padded = np.concatenate([values[::-1], np.full_like(values[:1], np.nan)])
    return padded[np.minimum(ages, len(values)), np.arange(len(ages))[:, None]].swapaxes(1, 2)


def _masked_weeks(panel: Panel, ages: Array, is_masked: Array, medians: Array) -> tuple[Array, Array]:
    """Estimates like `is_masked`, and the sd of their logs: each series is carried on as a stale one would be."""
    estimates, sd = np.full((2, *is_masked.shape), np.nan)
    on_time = tuple(target.model_copy(update={"lag": 0}) for target in panel.problem.targets)
    values = panel.values.copy()
    for target, week in np.argwhere(ages < len(values)):
        values[-1 - ages[target, week], target] *= np.exp(medians[target, :, week])
    revised = replace(panel, problem=panel.problem.model_copy(update={"targets": on_time}), values=values)
    for age in np.unique(ages[is_masked.any(axis=1)]):
        bridge = bridge_stale_series(revised.between(panel.weeks[0], panel.weeks[-1 - age]), stale_from_weeks=1)
        target, week = np.nonzero(ages == age)
        estimates[target, :, week], sd[target, :, week] = bridge.panel.values[-1, target], bridge.sd[target]
    return estimates, np.minimum(sd, PRIOR_SD)  # a series that used to fall to zero has a wild one


def _noise(logs: Array, weeks_late: Array) -> Array:
    """(target, location): the sd of a week about its true level. Third differences leave little of a smooth curve."""
    recent = _at_ages(logs, weeks_late[:, None] + 1 + np.arange(NOISE_WEEKS))
    mean_size = mean_observed(abs(np.diff(recent, 3)), 2)
    mean_size = np.where(np.isnan(mean_size), mean_observed(mean_size, 1)[:, None], mean_size)
    return np.maximum(mean_size * np.sqrt(np.pi / 2 / THIRD_DIFFERENCE_VARIANCE), LEAST_NOISE)


def _normal_below(scores: Array) -> Array:
    return (1 + np.vectorize(erf)(scores / np.sqrt(2))) / 2
