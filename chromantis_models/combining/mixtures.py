"""Combining forecasts of one round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from chromantis_models.combining.joint import joint_scores
from chromantis_models.core.forecast import Forecast, interpolate_quantiles, midpoints
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem

Leaf = TypeVar("Leaf")
POINTS_PER_MEMBER = 256
POINTS_AT_ONCE = 1 << 18  # they stay in the processor's cache, however many members and locations there are


def mix(forecasts: Sequence[Forecast], weights: Sequence[float] | None = None) -> Forecast:
    """The mixture of the members' distributions. Where a member omits a task, the others share its weight."""
    first = forecasts[0]
    if len(forecasts) == 1:
        return first
    by_member = np.stack([forecast.quantiles for forecast in forecasts], -2)
    shares = _shares(forecasts, weights)
    quantiles = np.full_like(first.quantiles, np.nan)
    for pattern in np.unique(shares[shares.any(-1)], axis=0):
        series, members = (shares == pattern).all(-1), np.flatnonzero(pattern)
        tasks = by_member[series].take(members, -2).reshape(-1, len(members), quantiles.shape[-1])
        at_once = max(POINTS_AT_ONCE // (len(members) * POINTS_PER_MEMBER), 1)
        parts = np.split(tasks, range(at_once, len(tasks), at_once))
        mixed = [_mixed(part, pattern[members], first.problem.quantile_levels) for part in parts]
        quantiles[series] = np.concatenate(mixed).reshape(-1, *quantiles.shape[2:])
    return replace(first, quantiles=quantiles, paths=_pooled_paths(forecasts))


def average_quantiles(forecasts: Sequence[Forecast], weights: Sequence[float] | None = None) -> Forecast:
    """The weighted mean of the members' quantiles. Where a member omits a task, the others share its weight."""
    shares = _shares(forecasts, weights)
    stacked = np.nan_to_num(np.stack([forecast.quantiles for forecast in forecasts], -1))
    quantiles = np.sort((stacked * shares[:, :, None, None]).sum(-1), -1).astype(np.float32)
    quantiles[~shares.any(-1)] = np.nan
    return replace(forecasts[0], quantiles=quantiles, paths=_pooled_paths(forecasts))


COMBINATIONS = {"mixture": mix, "quantile_average": average_quantiles}


@dataclass(frozen=True)
class Pool:
    """How a forecast is put together: a mixture of members, each of which is a leaf or a pool in its turn."""

    members: Sequence[Any]
    weights: Sequence[float]
    combine: str = "mixture"


def leaves(model: Any) -> list[Any]:
    """The recipes behind a model, in order."""
    return [leaf for member in model.members for leaf in leaves(member)] if isinstance(model, Pool) else [model]


def evaluate(model: Leaf | Pool, seeds_of: Callable[[Leaf], Sequence[Forecast]], problem: Problem) -> Forecast:
    """One round's forecast for the whole problem, in a backtest as in production. A leaf's seeds count alike."""
    if isinstance(model, Pool):
        members = [evaluate(member, seeds_of, problem) for member in model.members]
        return COMBINATIONS[model.combine](members, model.weights)
    return mix(seeds_of(model)).widened_to(problem)


def paths_on_marginals(forecast: Forecast, count: int) -> Array:
    """`count` joint paths that take their values from the forecast's quantiles.

    A series takes their ranks from its own paths if it has that many, and otherwise from `joint_scores`.
    """
    scores = joint_scores(forecast, count)
    if forecast.paths is not None and forecast.paths.shape[-1] >= count:
        own = forecast.paths[..., :count]
        scores = np.where(np.isnan(own).any(axis=(2, 3), keepdims=True), scores, own)
    paths = np.empty(scores.shape, forecast.quantiles.dtype)
    np.put_along_axis(paths, scores.argsort(-1, kind="stable"), forecast.at_levels(midpoints(count)), -1)
    return paths


def _shares(forecasts: Sequence[Forecast], weights: Sequence[float] | None) -> Array:
    """(target, location, member), summing to one where any member has a forecast."""
    given = np.stack([forecast.is_given for forecast in forecasts], -1) * np.array(weights or 1.0)
    return given / np.maximum(given.sum(-1, keepdims=True), np.finfo(float).tiny)


def _mixed(quantiles: Array, shares: Array, levels: tuple[float, ...]) -> Array:
    """(task, member, level) to (task, level). Each point stands at the middle of the mass that it carries."""
    points = interpolate_quantiles(quantiles, levels, midpoints(POINTS_PER_MEMBER)).reshape(len(quantiles), -1)
    np.maximum(points, 0, out=points)
    if np.ptp(shares) == 0:
        return np.quantile(np.sort(points), np.array(levels), axis=1, method="hazen", overwrite_input=True).T
    mass = np.repeat(shares / POINTS_PER_MEMBER, POINTS_PER_MEMBER)[points.argsort()]
    rows = zip(mass.cumsum(1) - mass / 2, np.sort(points), strict=True)
    wanted = np.array(levels)
    return np.array([np.interp(wanted, centres, values) for centres, values in rows])


def _pooled_paths(forecasts: Sequence[Forecast]) -> Array | None:
    """Interleaved, so that any leading run of samples draws evenly on the members."""
    paths = [forecast.paths for forecast in forecasts if forecast.paths is not None]
    if not paths:
        return None
    count = min(member.shape[-1] for member in paths)
    stacked = np.stack([member[..., :count] for member in paths], -1)
    return stacked.reshape(*stacked.shape[:3], -1)
