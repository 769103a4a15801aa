"""The nation's forecast from those of its places.

A model has fifty times as many examples of places as of the nation, and each place shows where it is in its wave.
"""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from chromantis_models.core.forecast import Forecast, interpolate_quantiles, normal_scores
from chromantis_models.core.panel import Array, Panel

# Of the variance of a place's error. It is about 0.3 in an ordinary week, but the nation's misses come in other weeks.
SHARED = 0.6
OWN_SCORES, OWN_WEIGHTS = np.array([-(3**0.5), 0, 3**0.5]), np.array([1, 4, 1]) / 6  # Gauss-Hermite
MATCHED_WEEKS = 3
LARGEST_GAP = 0.1  # places that miss more of the nation than this are not all of it
FEWEST_PLACES = 5


def with_nation_from_places(forecast: Forecast, panel: Panel) -> Forecast:
    """The forecast with the nation's quantiles made from its places': their sum, or their mean by population.

    It is scaled to the nation's last reports. A nation whose places are few, or do not make it up, keeps its own.
    """
    problem, quantiles = forecast.problem, forecast.quantiles.copy()
    for nation in np.flatnonzero(problem.is_national):
        for index, target in enumerate(problem.targets):
            places = np.flatnonzero((panel.nesting.parent == nation) & forecast.is_given[index])
            if len(places) < FEWEST_PLACES or not forecast.is_given[index, nation]:
                continue
            shares = panel.population[places] / panel.population[nation]
            weights = np.ones(len(places)) if target.unit == "count" else shares / shares.sum()
            scale = _scale(panel.values[:, index, nation], panel.values[:, index, places], weights, shares)
            if abs((scale if target.unit == "count" else shares.sum()) - 1) <= LARGEST_GAP and scale > 0:
                summed = _summed(forecast, index, places, weights)
                quantiles[index, nation] = np.minimum(scale * summed, target.largest)
    return replace(forecast, quantiles=quantiles)


def _scale(nation: Array, places: Array, weights: Array, shares: Array) -> float:
    """The nation over its weighted places in the last weeks that nearly all reported; NaN if there are none."""
    reporting = np.isfinite(places) @ shares / shares.sum()
    weeks = np.flatnonzero(np.isfinite(nation) & (reporting > 1 - LARGEST_GAP))[-MATCHED_WEEKS:]
    of_places = (np.nan_to_num(places[weeks]) @ weights / reporting[weeks]).sum()
    return float(nation[weeks].sum() / of_places) if of_places > 0 else np.nan


def _summed(forecast: Forecast, target: int, places: Array, weights: Array) -> Array:
    """(horizon, level): the places' expected sum, given the error that they share. Their own errors average out."""
    sizes = weights * forecast.median[target, places].mean(-1) + 1e-12
    shared = SHARED + (1 - SHARED) * np.square(sizes / sizes.sum()).sum()
    scores = shared**0.5 * normal_scores(forecast.problem.quantile_levels)[:, None] + (1 - shared) ** 0.5 * OWN_SCORES
    levels = np.array([NormalDist().cdf(score) for score in scores.flat])
    values = interpolate_quantiles(forecast.quantiles[target, places], forecast.problem.quantile_levels, levels).clip(0)
    return np.sort(np.tensordot(weights, values, 1).reshape(-1, *scores.shape) @ OWN_WEIGHTS)
