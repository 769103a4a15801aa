"""Fitting and forecasting with a scikit-learn regressor."""

from functools import cached_property

import numpy as np
import skops.io
from sklearn.pipeline import Pipeline

from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import interpolate_quantiles
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem
from chromantis_models.families.regressor.estimators import estimator
from chromantis_models.families.regressor.family import RegressorRecipe
from chromantis_models.families.task_rows import (
    FITTED_LEVELS,
    HORIZON_COLUMN,
    OUTPUT_COLUMN,
    RowsPredictor,
    TrainingRows,
    training_rows,
)
from chromantis_models.revisions.jobs import Job

REGRESSORS_FILE = "regressors.skops"
TRUSTED_PACKAGES = ("sklearn", "numpy", "scipy")  # skops builds no other object from a file
# Neighbouring weeks are much alike, so whole runs of them are held out: one run in four.
RUN_DAYS, RUNS = 28, 4
FEWEST_ERRORS = 50  # of one measure and horizon; with fewer, all errors are pooled


class FittedRegressor(RowsPredictor[RegressorRecipe]):
    """One seed's regressors. Where there is just one, the array `errors` is (output, horizon, level)."""

    @cached_property
    def _regressors(self) -> list[Pipeline]:
        content = self.files[REGRESSORS_FILE]
        named = skops.io.get_untrusted_types(data=content)
        return skops.io.loads(content, [name for name in named if name.partition(".")[0] in TRUSTED_PACKAGES])

    def change_quantiles(self, rows: Array) -> Array:
        """The one prediction plus its errors' quantiles; or the five levels, with the others interpolated."""
        predicted = np.stack([np.ravel(regressor.predict(rows)) for regressor in self._regressors], -1)
        if self.recipe.quantile_parameter:
            return interpolate_quantiles(np.sort(predicted), FITTED_LEVELS, np.array(self.problem.quantile_levels))
        outputs, horizons = rows[:, [OUTPUT_COLUMN, HORIZON_COLUMN]].astype(int).T
        return predicted + self.arrays["errors"][outputs, horizons]


def fit_regressor(job: Job[RegressorRecipe], seed: int) -> FittedRegressor:
    """The seed's regressors, fitted on all of its rows."""
    recipe, rows = job.recipe, training_rows(job, seed, job.recipe.rows)
    arrays = {"scales": rows.scales}
    if not recipe.quantile_parameter:
        arrays["errors"] = _error_quantiles(recipe, job.panel.problem, rows, seed)
    levels = FITTED_LEVELS if recipe.quantile_parameter else (0.5,)
    regressors = [_fitted(recipe, seed, level, rows.features, rows.changes) for level in levels]
    return FittedRegressor(recipe, job.panel.problem, seed, arrays, {REGRESSORS_FILE: skops.io.dumps(regressors)})


def _fitted(recipe: RegressorRecipe, seed: int, level: float, features: Array, changes: Array) -> Pipeline:
    try:
        return estimator(recipe, seed, level).fit(features, changes)
    except ValueError as error:
        cause = str(error).rstrip(".")
        raise ChromantisError(f"{recipe.regressor} cannot be fitted: {cause}. Change it or its parameters.") from None


def _error_quantiles(recipe: RegressorRecipe, problem: Problem, rows: TrainingRows, seed: int) -> Array:
    """(output, horizon, level), from a fit that never saw those weeks. A flexible model's own errors are too small."""
    _, runs = np.unique(rows.days_from_christmas // RUN_DAYS, return_inverse=True)
    is_held_out = runs % RUNS == seed % min(RUNS, runs.max() + 1)
    inner = _fitted(recipe, seed, 0.5, rows.features[~is_held_out], rows.changes[~is_held_out])
    features = rows.features[is_held_out]
    errors = rows.changes[is_held_out] - np.ravel(inner.predict(features))
    measures = len({target.measure for target in problem.targets})
    quantiles = np.empty((measures, len(problem.horizons), len(problem.quantile_levels)), np.float32)
    for output, horizon in np.ndindex(quantiles.shape[:2]):
        own = errors[(features[:, OUTPUT_COLUMN] == output) & (features[:, HORIZON_COLUMN] == horizon)]
        quantiles[output, horizon] = np.quantile(own if len(own) >= FEWEST_ERRORS else errors, problem.quantile_levels)
    return quantiles
