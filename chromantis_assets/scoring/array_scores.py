"""The scores of `sql/task_scores.sql` for arrays, where the outcomes or the weeks are not those of a season's truth."""

import numpy as np

from chromantis_models.core.forecast import interpolate_quantiles
from chromantis_models.core.panel import Array

ROUNDING = 1e-6  # outcomes in single precision still count as equal to a bound


def array_scores(quantiles: Array, levels: tuple[float, ...], observed: Array) -> dict[str, Array]:
    """The median, the WIS and the hits of the 50% and 95% intervals of each task. The levels are on the last axis."""
    shortfall = observed[..., None] - quantiles
    bounds = interpolate_quantiles(quantiles, levels, np.array([0.025, 0.25, 0.75, 0.975]))
    is_above = observed[..., None] * (1 + ROUNDING) >= bounds
    is_below = observed[..., None] * (1 - ROUNDING) <= bounds + ROUNDING**2
    return {
        "median": quantiles[..., levels.index(0.5)],
        "wis": 2 * (shortfall * (np.array(levels) - (shortfall < 0))).mean(-1),
        "in_50": is_above[..., 1] & is_below[..., 2],
        "in_95": is_above[..., 0] & is_below[..., 3],
    }
