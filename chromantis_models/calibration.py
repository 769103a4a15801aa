"""Widening or narrowing a forecast about its median."""

from dataclasses import replace

import numpy as np

from chromantis_models.forecast import Forecast
from chromantis_models.panel import Array

FACTORS = np.geomspace(0.5, 4, 61)


def fit_spread(quantiles: Array, observed: Array, levels: tuple[float, ...]) -> Array:
    """For each horizon, the factor with the least WIS. Takes (origin, location, horizon[, level]).

    Each location's scores are divided by its mean observation, so that the large ones do not decide alone.
    """
    known = ~np.isnan(observed)
    size = np.nansum(observed, axis=(0, 2), keepdims=True) / np.maximum(known.sum(axis=(0, 2), keepdims=True), 1)
    weights = np.divide(known, size, out=np.zeros_like(observed), where=size > 0)
    median = quantiles[..., levels.index(0.5), None]
    losses = []
    for factor in FACTORS:
        shortfall = np.nan_to_num(observed[..., None] - _stretched(quantiles, median, factor))
        losses.append(((shortfall * (np.array(levels) - (shortfall < 0))).sum(-1) * weights).sum(axis=(0, 1)))
    return np.where(weights.any(axis=(0, 1)), FACTORS[np.argmin(losses, axis=0)], 1)


def with_spread(forecast: Forecast, spread: Array) -> Forecast:
    """`spread` is (target, horizon)."""
    factor, median = spread[:, None, :, None], forecast.median[..., None]
    paths = None if forecast.paths is None else _stretched(forecast.paths, median, factor)
    return replace(forecast, quantiles=_stretched(forecast.quantiles, median, factor), paths=paths)


def _stretched(values: Array, median: Array, factor: Array | float) -> Array:
    return np.maximum(median + factor * (values - median), 0)
