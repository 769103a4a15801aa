"""Combining forecasts of one round."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chromantis_models.forecast import Forecast, midpoints
from chromantis_models.panel import Array

POINTS_PER_MEMBER = 256


def mix(forecasts: Sequence[Forecast], weights: Sequence[float] | None = None) -> Forecast:
    """The mixture of the members' distributions. Where a member omits a task, the others share its weight."""
    first = forecasts[0]
    if len(forecasts) == 1:
        return first
    points = np.concatenate([forecast.at_levels(midpoints(POINTS_PER_MEMBER)) for forecast in forecasts], -1)
    levels = np.array(first.problem.quantile_levels)
    shares = _shares(forecasts, weights)
    quantiles = np.full_like(first.quantiles, np.nan)
    for pattern in np.unique(shares[shares.any(-1)], axis=0):
        tasks = (shares == pattern).all(-1)
        mass = np.repeat(pattern / POINTS_PER_MEMBER, POINTS_PER_MEMBER)
        quantiles[tasks] = _weighted_quantiles(points[tasks][..., mass > 0], mass[mass > 0], levels)
    return replace(first, quantiles=quantiles, paths=_pooled_paths(forecasts))


def average_quantiles(forecasts: Sequence[Forecast], weights: Sequence[float] | None = None) -> Forecast:
    shares = _shares(forecasts, weights)
    stacked = np.nan_to_num(np.stack([forecast.quantiles for forecast in forecasts], -1))
    quantiles = np.sort((stacked * shares[:, :, None, None]).sum(-1), -1).astype(np.float32)
    quantiles[~shares.any(-1)] = np.nan
    return replace(forecasts[0], quantiles=quantiles, paths=_pooled_paths(forecasts))


COMBINATIONS = {"mixture": mix, "quantile_average": average_quantiles}


def paths_on_marginals(forecast: Forecast, count: int) -> Array:
    """`count` joint paths that keep their ranks and take their values from the forecast's quantiles."""
    if forecast.paths is None or forecast.paths.shape[-1] < count:
        raise ValueError(f"the forecast holds fewer than {count} sample paths")
    ranks = forecast.paths[..., :count].argsort(-1, kind="stable").argsort(-1)
    paths = np.take_along_axis(forecast.at_levels(midpoints(count)), ranks, -1)
    return np.where(np.isnan(forecast.paths[..., :count]), np.nan, paths)


def _shares(forecasts: Sequence[Forecast], weights: Sequence[float] | None) -> Array:
    """(target, location, member), summing to one where any member has a forecast."""
    given = np.stack([forecast.is_given for forecast in forecasts], -1) * np.array(weights or 1.0)
    return given / np.maximum(given.sum(-1, keepdims=True), np.finfo(float).tiny)


def _weighted_quantiles(points: Array, mass: Array, levels: Array) -> Array:
    if np.ptp(mass) == 0:
        return np.moveaxis(np.quantile(np.sort(points), levels, axis=-1, method="hazen"), 0, -1)
    rows = points.reshape(-1, len(mass))
    order = rows.argsort()
    ordered, centres = np.take_along_axis(rows, order, -1), mass[order].cumsum(-1) - mass[order] / 2
    quantiles = [np.interp(levels, at, values) for at, values in zip(centres, ordered, strict=True)]
    return np.reshape(quantiles, (*points.shape[:-1], -1))


def _pooled_paths(forecasts: Sequence[Forecast]) -> Array | None:
    """Interleaved, so that any leading run of samples draws evenly on the members."""
    paths = [forecast.paths for forecast in forecasts if forecast.paths is not None]
    if not paths:
        return None
    count = min(member.shape[-1] for member in paths)
    stacked = np.stack([member[..., :count] for member in paths], -1)
    return stacked.reshape(*stacked.shape[:3], -1)
