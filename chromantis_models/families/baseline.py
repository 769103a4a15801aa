"""The hubs' flat baseline: the last value, plus a random walk on past weekly changes and their negatives."""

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
    quantiles = np.full((*tasks, len(problem.quantile_levels)), np.nan, np.float32)
    paths = np.full((*tasks, KEPT_PATHS), np.nan, np.float32)
    generator = np.random.default_rng(panel.last_week.toordinal())
    longest_walk = max(problem.horizons) + 1 + len(panel.values)
    shuffles = generator.permuted(np.tile(np.linspace(0, 1, WALKS), (longest_walk, 1)), axis=1)
    weeks, levels = np.array(panel.weeks), np.array(problem.quantile_levels)
    for target, location in np.argwhere(panel.observed[:, : len(problem.targets)].any(axis=0)):
        values = panel.values[:, target, location]
        newest = np.flatnonzero(~np.isnan(values))[-1]
        changes = np.diff(values[weeks >= problem.targets[target].baseline_from])
        changes = changes[~np.isnan(changes)]
        pool = np.sort(np.concatenate([changes, -changes])) if len(changes) else np.zeros(2)
        steps = np.array(problem.horizons) + len(values) - newest  # a late series walks the weeks it lacks too
        walks = _quantiles_of_sorted(pool, shuffles[: steps.max()]).cumsum(axis=0)[steps - 1]
        ordered = _quantiles_of_sorted(np.sort(walks), levels)
        shift = values[newest] - ordered[:, problem.quantile_levels.index(0.5), None]
        quantiles[target, location] = ordered + shift
        paths[target, location] = walks[:, :KEPT_PATHS] + shift
    return Forecast.after(panel, np.maximum(quantiles, 0), np.maximum(paths, 0))


def _quantiles_of_sorted(ordered: Array, levels: Array) -> Array:
    """As `np.quantile` on the last axis, which would spend most of a forecast's time ordering it again."""
    positions = levels * (ordered.shape[-1] - 1)
    below = np.minimum(positions.astype(int), ordered.shape[-1] - 2)
    low = ordered.take(below, -1).astype(float)
    return low + (positions - below) * (ordered.take(below + 1, -1) - low)
