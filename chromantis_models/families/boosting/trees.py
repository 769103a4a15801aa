"""Fitting and forecasting with LightGBM."""

from functools import cached_property
from typing import Any

import lightgbm
import numpy as np

from chromantis_models.core.forecast import interpolate_quantiles
from chromantis_models.core.panel import Array
from chromantis_models.families.boosting.family import BoostingRecipe
from chromantis_models.families.task_rows import FITTED_LEVELS, RowsPredictor, training_rows
from chromantis_models.revisions.jobs import Job
from chromantis_models.revisions.regressors import REPEATABLE

TREE_SETTINGS = {"objective": "quantile", "min_data_in_leaf": 50, "feature_fraction": 0.4, "max_bin": 63}
TREE_SETTINGS |= {"force_col_wise": False, "force_row_wise": True}  # the same trees, sooner
BOOSTER_FILES = tuple(f"booster-{number}.txt" for number in range(len(FITTED_LEVELS)))


class BoostedTrees(RowsPredictor[BoostingRecipe]):
    """One seed's boosters, kept as LightGBM's text."""

    @cached_property
    def _boosters(self) -> list[lightgbm.Booster]:
        return [lightgbm.Booster(model_str=self.files[name].decode()) for name in BOOSTER_FILES]

    def change_quantiles(self, rows: Array) -> Array:
        """The fitted levels, in order, with the others interpolated."""
        fitted = np.sort(np.stack([booster.predict(rows, num_threads=1) for booster in self._boosters], -1))
        return interpolate_quantiles(fitted.astype(np.float32), FITTED_LEVELS, np.array(self.problem.quantile_levels))


def fit_trees(job: Job[BoostingRecipe], seed: int) -> BoostedTrees:
    """The seed's boosters, with their mean training loss after each tree."""
    recipe, drawn = job.recipe, training_rows(job, seed, job.recipe.boosting_rows)
    own = {"num_leaves": recipe.leaves, "learning_rate": recipe.shrinkage, "seed": seed}
    rows = lightgbm.Dataset(drawn.features, drawn.changes)
    files, curves = {}, []
    for name, level in zip(BOOSTER_FILES, FITTED_LEVELS, strict=True):
        log: dict[str, Any] = {}
        settings = REPEATABLE | TREE_SETTINGS | own | {"alpha": level}
        booster = lightgbm.train(settings, rows, recipe.trees, [rows], callbacks=[lightgbm.record_evaluation(log)])
        files[name] = booster.model_to_string().encode()
        curves.append(log["training"]["quantile"])
    losses = (2 * np.mean(curves, axis=0)).round(5).tolist()
    return BoostedTrees(recipe, job.panel.problem, seed, {"scales": drawn.scales}, files, [losses])
