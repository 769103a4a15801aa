"""The learned error generator: a ridge regression's conditional mean, plus its centred residuals."""

import numpy as np

from chromantis_models.core.panel import Array, Panel, trailing
from chromantis_models.core.weeks import days_from_christmas
from chromantis_models.examples.revision_sizes import location_flags, season_peaks

PENALTY = 20
MIN_PAIRS = 30
LARGEST_MEAN = np.log(4)
VALIDATION_BLOCKS = 4


def learned_errors(source: Panel, errors: Array, recipient: Panel) -> tuple[Array, Array]:
    """The mean error of each of the recipient's cells, and the residuals of the source's."""
    mean = np.zeros((len(recipient.values), *errors.shape[1:]), np.float32)
    residuals = errors.copy()
    for signal, age in np.argwhere((~np.isnan(errors)).sum(axis=(0, 2)) >= MIN_PAIRS):
        observed = errors[:, signal, :, age]
        paired = ~np.isnan(observed)
        known = _predictors(source, signal, age)[paired]
        fitted, mean[:, signal, :, age] = _ridge(known, observed[paired], known, _predictors(recipient, signal, age))
        left = observed[paired] - fitted
        residuals[:, signal, :, age][paired] = left - left.mean()
    return mean, residuals


def generator_rmse(source: Panel, errors: Array) -> dict[str, dict[str, float]]:
    """For each signal's newest week, the error of three generators on blocks of weeks that they did not see."""
    import lightgbm  # takes a second to import

    scores = {}
    for signal in np.flatnonzero((~np.isnan(errors[..., 0])).any(axis=2).sum(axis=0) >= VALIDATION_BLOCKS).tolist():
        paired = ~np.isnan(errors[:, signal, :, 0])
        x, y = _predictors(source, signal, 0)[paired], errors[:, signal, :, 0][paired]
        week = np.unique(np.nonzero(paired)[0], return_inverse=True)[1]
        block = week * VALIDATION_BLOCKS // (week.max() + 1)
        predicted = {name: np.empty_like(y) for name in ("shared mean", "ridge", "boosting")}
        for held in (block == number for number in range(VALIDATION_BLOCKS)):
            settings = {
                "num_leaves": 7,
                "learning_rate": 0.05,
                "verbose": -1,
                "deterministic": True,
                "num_threads": 1,
            }
            trees = lightgbm.train(settings | {"force_col_wise": True}, lightgbm.Dataset(x[~held], y[~held]), 100)
            predicted["shared mean"][held] = y[~held].mean()
            predicted["ridge"][held] = _ridge(x[~held], y[~held], x[held])[0]
            predicted["boosting"][held] = trees.predict(x[held])
        name = source.problem.signals[signal].name
        scores[name] = {model: float(np.sqrt(np.mean((p - y) ** 2))) for model, p in predicted.items()}
    return scores


def _predictors(panel: Panel, signal: int, age: int) -> Array:
    """(origin, location, predictor). Growth is 0 where a neighbouring week is unknown."""
    levels = np.log(trailing(panel.values[:, signal], age + 2) / season_peaks(panel)[:, signal, :, None] + 0.05)
    days = np.array([days_from_christmas(week) - 7 * age for week in panel.weeks])[:, None]
    angle = 2 * np.pi * days / 365.25
    columns = [
        *(levels[..., age], levels[..., age] - levels[..., age + 1], levels[..., 0] - levels[..., 1]),
        *(np.sin(angle), np.cos(angle), np.exp(-((days / 10) ** 2))),
        *location_flags(levels.shape[1]).T,
    ]
    return np.nan_to_num(np.stack(np.broadcast_arrays(*columns), -1))


def _ridge(x: Array, y: Array, *queries: Array) -> list[Array]:
    centred = x - x.mean(0)
    slopes = np.linalg.solve(centred.T @ centred + PENALTY * np.eye(x.shape[1]), centred.T @ (y - y.mean()))
    return [np.clip(y.mean() + (query - x.mean(0)) @ slopes, -LARGEST_MEAN, LARGEST_MEAN) for query in queries]
