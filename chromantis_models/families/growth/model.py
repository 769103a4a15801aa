"""One target's forecast: the season's growth, a shared epidemic and each place's departure from it, added as logs."""

from dataclasses import dataclass

import numpy as np

from chromantis_models.core.forecast import normal_scores
from chromantis_models.core.panel import Array, Panel, leading, mean_observed, trailing
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.growth.filtering import filtered
from chromantis_models.families.growth.seasons import day_of_year

OFFSET_SHARE_OF_PEAK = 0.005
RECENT_WEEKS = 12  # a series with no value in them is left out
SETTLING_WEEKS = 4  # after a series' first value, in which the filter's errors say little
# Shocks to the growth, shocks to the level and noise, as shares of the variance of the second differences.
SHARED_VARIANCES, LOCAL_VARIANCES = (0.2, 0.15, 0.05), (0.2, 0.1, 1 / 7)
LARGEST_LOCAL_SHOCKS = (0.004, 0.003)  # variances; a rougher series is noisier, and no more changeable
USUAL_ROUGHNESS = 0.1
# The errors' variance is NOISE_WEIGHT × the noise's + FIRST_VARIANCE × (weeks ahead) ** SPREAD_POWER, up to a factor.
NOISE_WEIGHT, FIRST_VARIANCE, SPREAD_POWER = 1.5, 0.01, 1.5
PRIOR_ERRORS, PRIOR_SD = 30, 1.6  # with few past errors, the factor is that of a normal
CAUTION = 1.25  # past errors are of weeks that the season's growth was learned from, and of quiet summers


@dataclass(frozen=True)
class Dynamics:
    """The recipe's settings."""

    shared_damping: float
    local_damping: float
    depletion: float


def _logs(panel: Panel, target: int, locations: Array) -> tuple[Array, Array]:
    """The logs (week, location), and the offset that was added first."""
    values = panel.values[:, target, locations]
    offset = panel.one_case[target, locations] + OFFSET_SHARE_OF_PEAK * np.fmax.reduce(values, initial=0)
    return np.log(values + offset), offset


def _roughness(logs: Array) -> Array:
    """The mean square of the second differences."""
    squares = np.diff(logs, 2, axis=0).clip(-2, 2) ** 2
    return np.nan_to_num(mean_observed(squares, 0), nan=USUAL_ROUGHNESS) + 1e-6


def shared_growth(panel: Panel, target: int, locations: Array) -> Array:
    """(week,): the places' mean change of the log, with smooth series counting most; NaN where few report."""
    logs, _ = _logs(panel, target, locations)
    changes = np.diff(logs, axis=0, prepend=np.nan).clip(-1, 1)
    is_national = np.array(panel.problem.is_national)[locations]
    weights = np.isfinite(changes) * (~is_national | is_national.all()) / (_roughness(logs) + 0.02)
    total = weights.sum(1)
    usual = np.median(total[total > 0]) if total.any() else 0
    return np.nansum(changes * weights, 1) / np.where(total > 0.2 * usual, total, np.nan)


def forecast_quantiles(panel: Panel, target: int, locations: Array, seasonal: Array, dynamics: Dynamics) -> Array:
    """(location, horizon, level), in the published unit. The spread is that of the model's errors in the panel."""
    (logs, offset), horizons = _logs(panel, target, locations), panel.problem.horizons
    days = day_of_year([panel.weeks[0] + week * WEEK for week in range(len(logs) + horizons[-1] + 1)])
    growth, season = shared_growth(panel, target, locations), np.cumsum(seasonal[days])
    centres, noise = _centres(logs, offset, growth, season, horizons, dynamics)
    scales = np.sqrt(NOISE_WEIGHT * noise[..., None] + FIRST_VARIANCE * (np.array(horizons) + 1) ** SPREAD_POWER)
    is_settled = np.isfinite(logs) & (np.isfinite(logs).cumsum(0) > SETTLING_WEEKS)
    errors = ((leading(logs, horizons) - centres) / scales)[is_settled]
    spread = np.array([_error_quantiles(own, panel.problem.quantile_levels) for own in errors.T])
    values = np.exp(centres[-1, ..., None] + scales[-1, ..., None] * spread) - offset[:, None, None]
    values[np.isnan(logs[-RECENT_WEEKS:]).all(0)] = np.nan
    return values.clip(min=0)


def _centres(
    logs: Array, offset: Array, growth: Array, season: Array, horizons: tuple[int, ...], dynamics: Dynamics
) -> tuple[Array, Array]:
    """The median log that each week would have forecast, (week, location, horizon), and the noise's variance."""
    weeks, ahead = len(logs), np.array(horizons) + 1
    shared = np.nancumsum(growth - np.diff(season, prepend=0)[:weeks])[:, None]
    seen = np.where(np.isnan(growth[:, None]), np.nan, shared)
    of_growth, of_level, of_noise = np.multiply.outer(SHARED_VARIANCES, _roughness(seen + season[:weeks, None]))
    noise = np.tile(of_noise, (weeks, 1))
    shared_level, shared_rate = filtered(seen, dynamics.shared_damping, of_growth, of_level, noise)

    local = logs - season[:weeks, None] - shared
    of_growth, of_level, of_noise = np.multiply.outer(LOCAL_VARIANCES, _roughness(local))
    # Counts are noisier, as logs, when they are low.
    lowness = offset / np.exp(logs)
    noise = of_noise * np.sqrt(np.nan_to_num(lowness / mean_observed(lowness, 0), nan=1))
    shocks = np.minimum([of_growth, of_level], np.array(LARGEST_LOCAL_SHOCKS)[:, None])
    local_level, local_rate = filtered(local, dynamics.local_damping, shocks[0], shocks[1], noise)

    level = shared_level + local_level
    excess = np.nan_to_num(level + season[:weeks, None] - np.log(mean_observed(trailing(np.exp(logs), 52), -1)))
    return (
        level[..., None]
        + season[np.arange(weeks)[:, None] + ahead][:, None]
        + shared_rate[..., None] * _sum_of_fading(dynamics.shared_damping, ahead)
        + local_rate[..., None] * _sum_of_fading(dynamics.local_damping, ahead)
        - excess.clip(min=0)[..., None] * (1 - (1 - dynamics.depletion) ** ahead)
    ), noise


def _sum_of_fading(damping: float, weeks: Array) -> Array:
    return damping * (1 - damping**weeks) / (1 - damping)


def _error_quantiles(errors: Array, levels: tuple[float, ...]) -> Array:
    """Symmetric, since a past that happened to rise or fall is no reason to expect the same."""
    errors, prior = errors[np.isfinite(errors)], PRIOR_SD * normal_scores(levels)
    if not len(errors):
        return prior
    quantiles = np.quantile(errors, levels)
    seen = CAUTION * (quantiles - quantiles[::-1]) / 2
    return (len(errors) * seen + PRIOR_ERRORS * prior) / (len(errors) + PRIOR_ERRORS)
