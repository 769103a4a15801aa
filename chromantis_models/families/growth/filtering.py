"""A Kalman filter of a level and its fading growth, for many series at once."""

import numpy as np

from chromantis_models.core.panel import Array

UNKNOWN_LEVEL_VARIANCE = 25.0


def filtered(
    observed: Array, damping: float, growth_variance: Array, level_variance: Array, noise_variance: Array
) -> tuple[Array, Array]:
    """The level and the growth of each (week, series), from that week and the earlier ones. NaN is a gap.

    The first two variances are of a week's shocks, by series. The last is of the observations, by week and series.
    """
    level, growth, covariance = np.zeros((3, observed.shape[1]))
    of_level, of_growth = np.full_like(level, UNKNOWN_LEVEL_VARIANCE), growth_variance / (1 - damping**2)
    levels, growths = np.zeros((2, *observed.shape))
    for week, seen in enumerate(observed):
        growth = damping * growth
        level = level + growth
        of_growth = damping**2 * of_growth + growth_variance
        of_level = of_level + 2 * damping * covariance + of_growth + level_variance
        covariance = damping * covariance + of_growth

        surprise, trust = np.nan_to_num(seen - level), np.isfinite(seen) / (of_level + noise_variance[week])
        levels[week] = level = level + trust * of_level * surprise
        growths[week] = growth = growth + trust * covariance * surprise
        of_growth = of_growth - trust * covariance**2
        covariance, of_level = (1 - trust * of_level) * covariance, (1 - trust * of_level) * of_level
    return levels, growths
