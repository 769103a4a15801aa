"""A second model family: LightGBM quantile regression, pooled over locations, pathogens and sources.

It learns from the same augmented examples and features as a network, and stands in the network's place.
"""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
import torch
from torch import Tensor, nn

from chromantis_models.core.forecast import interpolate_quantiles
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import BoostingChoices
from chromantis_models.families.network.heads import Sampling
from chromantis_models.revisions.regressors import REPEATABLE

# One booster for each; the other levels are interpolated.
FITTED_LEVELS = (0.025, 0.15, 0.5, 0.85, 0.975)
TREE_SETTINGS = {"objective": "quantile", "min_data_in_leaf": 50, "feature_fraction": 0.4, "max_bin": 63}
TREE_SETTINGS |= {"force_col_wise": False, "force_row_wise": True}  # the same trees, sooner


def task_features(series: Tensor, context: Tensor, tasks: tuple[Tensor, ...]) -> Array:
    """A row for each task, given as indices of (example, location, output, horizon) into one member's inputs."""
    example, location, output, horizon = tasks
    values = series[..., 0, :].masked_fill(series[..., 1, :] == 0, torch.nan)[example, location]
    own_first = (output[:, None] + torch.arange(values.shape[1])) % values.shape[1]
    histories = values[torch.arange(len(values))[:, None], own_first].flatten(1)
    return torch.cat([output[:, None], horizon[:, None], histories, context[example, location]], 1).numpy()


def fit_boosters(features: Array, labels: Array, choices: BoostingChoices, seed: int) -> tuple[list[str], list[float]]:
    """The boosters as text, and their mean training loss after each tree."""
    settings = (
        REPEATABLE | TREE_SETTINGS | {"num_leaves": choices.leaves, "learning_rate": choices.shrinkage, "seed": seed}
    )
    rows = lightgbm.Dataset(features, labels)
    boosters, curves = [], []
    for level in FITTED_LEVELS:
        log: dict[str, Any] = {}
        record = [lightgbm.record_evaluation(log)]
        booster = lightgbm.train(settings | {"alpha": level}, rows, choices.trees, [rows], callbacks=record)
        boosters.append(booster.model_to_string())
        curves.append(log["training"]["quantile"])
    return boosters, (2 * np.mean(curves, axis=0)).round(5).tolist()


class BoostedStack(nn.Module):
    def __init__(self, members: Sequence[Sequence[str]], problem: Problem, outputs: int) -> None:
        super().__init__()
        self.members = [[lightgbm.Booster(model_str=text) for text in boosters] for boosters in members]
        self.levels, self.outputs, self.horizons = np.array(problem.quantile_levels), outputs, len(problem.horizons)

    def forward(self, series: Tensor, context: Tensor, sampling: Sampling) -> Tensor:
        shape = (*series.shape[1:3], self.outputs, self.horizons)
        tasks = torch.unravel_index(torch.arange(int(np.prod(shape))), shape)
        fitted = []
        for boosters, own_series, own_context in zip(self.members, series.cpu(), context.cpu(), strict=True):
            rows = task_features(own_series, own_context, tasks)
            fitted.append(np.sort(np.stack([booster.predict(rows, num_threads=1) for booster in boosters], -1)))
        quantiles = interpolate_quantiles(np.array(fitted, np.float32), FITTED_LEVELS, self.levels)
        return torch.from_numpy(quantiles).reshape(len(fitted), *shape, -1).to(series.device)
