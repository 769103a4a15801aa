"""Joint futures for a forecast that has only quantiles: a Gaussian copula over horizons, places and targets.

A series' error is a week's own noise plus a trend that drifts. The forecast's widths show how much there is of each,
since only the trend grows with the horizon. Places share part of their trends, and so do a pathogen's measures.
"""

import numpy as np

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.nesting import Nesting
from chromantis_models.core.panel import Array

TREND_POWER = 1.6  # its variance grows with the weeks ahead to this power; 1 would be a random walk
NOISE_SHARES = (0.1, 0.9)  # the least and the most of the first horizon's variance
NOISE_FOUND = 0.68  # the rest of a first horizon's width is doubt about the level, which lasts
SHARED_BY_PLACES, SHARED_BY_MEASURES = 0.36, 0.6  # of the trend's variance
ONE_SD = np.array([0.16, 0.84])
PARTS_FOR_HALF_A_WHOLE = 2  # where the parts' sizes are not known


def joint_scores(forecast: Forecast, count: int) -> Array:
    """(target, location, horizon, sample): standard normal draws, correlated as the forecast's errors are."""
    problem, (targets, locations, horizons, _) = forecast.problem, forecast.quantiles.shape
    random = np.random.default_rng(forecast.reference_date.toordinal())
    pathogens = np.unique([target.pathogen for target in problem.targets], return_inverse=True)[1]

    def of_targets(places: int) -> Array:
        of_pathogen, own = random.standard_normal((2, targets, places, horizons, count), np.float32)
        return _blend(SHARED_BY_MEASURES, of_pathogen[pathogens], own)

    weeks = np.array(problem.horizons) + 1.0
    trend = _drift(weeks) @ _blend(SHARED_BY_PLACES, of_targets(1), of_targets(locations))
    noise = random.standard_normal(trend.shape, np.float32)
    scores = _blend(_noise_shares(forecast, weeks)[..., None], noise, trend)
    _follow_parts(scores, forecast)
    return scores


def _blend(share: float | Array, first: Array, second: Array) -> Array:
    """Of two independent standard normals, a third with that share of its variance from the first."""
    return (np.sqrt(share) * first + np.sqrt(1 - share) * second).astype(np.float32)


def _drift(weeks: Array) -> Array:
    """The factor that gives independent draws the correlations of fractional Brownian motion."""
    variance = weeks**TREND_POWER
    covariance = (variance[:, None] + variance - abs(weeks[:, None] - weeks) ** TREND_POWER) / 2
    return np.linalg.cholesky(covariance / np.sqrt(np.outer(variance, variance))).astype(np.float32)


def _noise_shares(forecast: Forecast, weeks: Array) -> Array:
    """(target, location, horizon): the part of each variance that does not grow with the horizon."""
    resolution = np.array([target.resolution for target in forecast.problem.targets])[:, None, None, None]
    variance = np.diff(np.log(np.nan_to_num(forecast.at_levels(ONE_SD)) + resolution))[..., 0] ** 2 + 1e-9
    growth = weeks**TREND_POWER / weeks[0] ** TREND_POWER
    of_trend = (variance[..., -1] / variance[..., 0] - 1) / max(growth[-1] - 1, 1e-9)
    noise = NOISE_FOUND * (1 - of_trend).clip(*NOISE_SHARES)[..., None]
    return noise / (noise + (1 - noise) * growth)


def _follow_parts(scores: Array, forecast: Forecast) -> None:
    """Make each whole high in the draws in which its parts are, as far as they make it up."""
    is_count = np.array([[target.unit == "count"] for target in forecast.problem.targets])
    widths, medians = np.nan_to_num(np.diff(forecast.at_levels(ONE_SD))), np.nan_to_num(forecast.median)
    for whole, parts in Nesting.of(forecast.problem).wholes_upward:
        is_given = forecast.is_given[:, parts]
        weights = np.where(is_count[..., None, None], widths[:, parts], is_given[..., None, None])
        summed = (weights * scores[:, parts]).sum(1)
        given = is_given.sum(1, keepdims=True)
        of_count = medians[:, parts].sum(1) / np.maximum(medians[:, whole], 1e-9)
        share = np.where(is_count, of_count, given / (given + PARTS_FOR_HALF_A_WHOLE)).clip(max=1)[..., None]
        sd = summed.std(-1, keepdims=True)
        blended = _blend(share * (sd > 0), summed / np.maximum(sd, 1e-9), scores[:, whole])
        scores[:, whole] = blended / np.maximum(blended.std(-1, keepdims=True), 1e-9)
