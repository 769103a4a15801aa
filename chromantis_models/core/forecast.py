"""The one forecast type."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from statistics import NormalDist

import numpy as np

from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK


@dataclass(frozen=True, eq=False)
class Forecast:
    """One round in published units, in the problem's order of targets, locations, horizons and levels.

    A target and location that is NaN throughout is omitted: it had no history to forecast from.
    """

    problem: Problem
    reference_date: date
    quantiles: Array  # (target, location, horizon, level)
    paths: Array | None = None  # (target, location, horizon, sample); a sample is one joint future

    def __post_init__(self) -> None:
        problem = self.problem
        tasks = (len(problem.targets), len(problem.locations), len(problem.horizons))
        if self.quantiles.shape != (*tasks, len(problem.quantile_levels)):
            raise ValueError(f"quantiles have the shape {self.quantiles.shape}, which is not the problem's")
        given = self.quantiles[self.is_given]
        if not np.isfinite(given).all() or (given < 0).any() or (np.diff(given) < 0).any():
            raise ValueError("quantiles must be finite, not negative, and must not cross")
        if self.paths is not None and self.paths.shape[:3] != tasks:
            raise ValueError(f"paths have the shape {self.paths.shape}, which is not the problem's")

    @classmethod
    def after(cls, panel: Panel, quantiles: Array, paths: Array | None = None) -> "Forecast":
        """The forecast for the round that follows the panel's last week."""
        samples = None if paths is None else np.asarray(paths, np.float32)
        return cls(panel.problem, panel.last_week + WEEK, np.asarray(quantiles, np.float32), samples)

    @property
    def is_given(self) -> Array:
        """Whether each (target, location) is forecast."""
        return np.asarray(~np.isnan(self.quantiles).all(axis=(2, 3)))

    @property
    def median(self) -> Array:
        """The median of each (target, location, horizon)."""
        return self.quantiles[..., self.problem.quantile_levels.index(0.5)]

    def at_levels(self, levels: Array) -> Array:
        """The quantiles at other levels than the problem's, by interpolation."""
        return np.maximum(interpolate_quantiles(self.quantiles, self.problem.quantile_levels, levels), 0)

    def widened_to(self, problem: Problem) -> "Forecast":
        """The same forecast for a problem that has further targets, which stay omitted."""
        rows = [problem.targets.index(target) for target in self.problem.targets]

        def widened(array: Array) -> Array:
            wide = np.full((len(problem.targets), *array.shape[1:]), np.nan, array.dtype)
            wide[rows] = array
            return wide

        paths = None if self.paths is None else widened(self.paths)
        return replace(self, problem=problem, quantiles=widened(self.quantiles), paths=paths)


def interpolate_quantiles(quantiles: Array, known: tuple[float, ...], wanted: Array) -> Array:
    """Linear in normal scores, so the tails run on as a normal's would and a normal comes back exactly."""
    known_scores, scores = normal_scores(known), normal_scores(wanted)
    left = np.clip(np.searchsorted(known_scores, scores) - 1, 0, len(known) - 2)
    fraction = ((scores - known_scores[left]) / np.diff(known_scores)[left]).astype(quantiles.dtype)
    return quantiles.take(left, -1) + fraction * np.diff(quantiles).take(left, -1)


def normal_scores(levels: Iterable[float]) -> Array:
    """The standard normal's quantiles at these levels."""
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def midpoints(count: int) -> Array:
    """The levels that cut a distribution into `count` equal parts, taken at the middle of each."""
    return (np.arange(count) + 0.5) / count
