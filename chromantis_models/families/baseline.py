"""The hubs' flat baseline: the last value, plus a random walk on past weekly changes and their negatives."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.recipe import Recipe
from chromantis_models.families.protocol import Family, Predictor

WALKS = 5000
KEPT_PATHS = 200


class BaselineRecipe(Recipe):
    """The hubs' flat baseline. It has no settings, and nothing to fit."""

    learns = False
    weeks_read = 260

    family: str = "baseline"


class BaselinePredictor(Predictor[BaselineRecipe]):
    """Forecasts from the panel alone."""

    def forecast(self, panel: Panel) -> Forecast:
        """No change, with the spread of past changes."""
        return baseline_forecast(panel)


class Baseline(Family[BaselineRecipe]):
    """The family of the flat baseline."""

    recipe = BaselineRecipe
    predictor = BaselinePredictor


def baseline_forecast(panel: Panel) -> Forecast:
    """The flat baseline's quantiles and paths for every target and location that has a value."""
    problem = panel.problem
    tasks = (len(problem.targets), len(problem.locations), len(problem.horizons))
    around, paths = np.full((*tasks, 2, len(problem.quantile_levels)), np.nan), np.full((*tasks, KEPT_PATHS), np.nan)
    generator = np.random.default_rng(panel.last_week.toordinal())
    horizons, values = np.array(problem.horizons), panel.values[:, : len(problem.targets)]
    weeks_late = np.asarray(~np.isnan(values))[::-1].argmax(axis=0)  # a late series walks the weeks it lacks too
    longest_walk = horizons.max() + 1 + weeks_late.max()
    shuffles = generator.permuted(np.tile(np.linspace(0, 1, WALKS), (longest_walk, 1)), axis=1)
    below, fraction = _positions(WALKS, np.array(problem.quantile_levels))
    neighbours = np.stack([below, below + 1])

    @lru_cache(maxsize=64)  # most series are as long and as fresh as each other
    def picks(size: int, steps: int) -> tuple[Array, Array]:
        return _positions(size, shuffles[:steps])

    for index, target in enumerate(problem.targets):
        changes = np.diff(values[np.array(panel.weeks) >= target.baseline_from, index], axis=0).T
        pools, sizes = np.sort(np.hstack([changes, -changes])).astype(float), 2 * (~np.isnan(changes)).sum(axis=1)
        for location in np.flatnonzero(panel.observed[:, index].any(axis=0)):
            pool = pools[location, : sizes[location]] if sizes[location] else np.zeros(2)
            steps = horizons + weeks_late[index, location]
            walks = _walks(pool, *picks(len(pool), steps.max() + 1))[steps]
            paths[index, location] = walks[:, :KEPT_PATHS]
            walks.sort()
            around[index, location] = walks.take(neighbours, axis=1)
    quantiles = around[..., 0, :] + fraction * (around[..., 1, :] - around[..., 0, :])
    newest = np.take_along_axis(values[::-1], weeks_late[None], 0)[0]
    shift = newest[..., None, None] - quantiles[..., problem.quantile_levels.index(0.5), None]
    return Forecast.after(panel, np.maximum(quantiles + shift, 0), np.maximum(paths + shift, 0))


def _positions(size: int, levels: Array) -> tuple[Array, Array]:
    """Where `np.quantile` finds the levels among that many ordered values: after which, and how far to the next."""
    positions = levels * (size - 1)
    below = np.minimum(positions.astype(int), size - 2)
    return below, positions - below


def _walks(pool: Array, below: Array, fraction: Array) -> Array:
    """(step, walk): the running sums of the changes at those positions in the ordered pool."""
    walks = pool.take(below) + fraction * np.diff(pool).take(below)
    for earlier, later in pairwise(walks):  # several times as fast as `cumsum` down so few rows
        later += earlier
    return walks
