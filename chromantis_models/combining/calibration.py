"""Widening or narrowing a forecast about its median. It works on log(value + offset), so nothing piles up at zero."""

from dataclasses import replace

import numpy as np

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array

FACTORS = np.geomspace(0.5, 4, 61)


def fit_spread(quantiles: Array, observed: Array, offset: Array, levels: tuple[float, ...]) -> Array:
    """For each horizon, the factor with the least WIS. Takes (origin, location, horizon[, level]) and (location,)."""
    logs = np.log(quantiles + offset[:, None, None])
    median = logs[..., levels.index(0.5), None]
    error = np.log(observed + offset[:, None])[..., None] - median
    losses = []
    for factor in FACTORS:
        shortfall = np.nan_to_num(error - factor * (logs - median))
        losses.append((shortfall * (np.array(levels) - (shortfall < 0))).sum(axis=(0, 1, 3)))
    return np.where(np.isfinite(error).any(axis=(0, 1, 3)), FACTORS[np.argmin(losses, axis=0)], 1)


def with_spread(forecast: Forecast, spread: Array, offset: Array) -> Forecast:
    """The forecast, with its quantiles' log distances from the median scaled.

    `spread` is (target, horizon), and `offset` (target, location).
    """
    factor, offset = spread[:, None, :, None], offset[..., None, None]
    median = forecast.median[..., None] + offset

    def stretched(values: Array) -> Array:
        return np.maximum(median * ((values + offset) / median) ** factor - offset, 0)

    quantiles = np.maximum.accumulate(stretched(forecast.quantiles), axis=-1)  # rounding can undo a tie
    return replace(forecast, quantiles=quantiles, paths=None if forecast.paths is None else stretched(forecast.paths))
