"""A season's peak, in size and in time, from the weeks so far and sample paths of the rest."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from chromantis_models.core.forecast import Forecast, midpoints
from chromantis_models.core.panel import Array
from chromantis_models.core.weeks import WEEK

SHIFT_KEPT_EACH_WEEK = 0.8  # of the short-range forecast's disagreement with the paths, beyond its last horizon
REVISION_SD = (0.08, 0.04, 0.03)  # of the log, by age; the last holds for all older weeks
WEEK_TO_WEEK_SD = 0.1
TIMING_SD = (1.0, 0.15)  # weeks, plus this many for each week ahead
SHARE_SPREAD_EVENLY = 0.02
REPEATS = 4  # of each path, with fresh noise


@dataclass(frozen=True)
class PeakForecast:
    """How high each location's season will peak, and when."""

    size: Array  # (location, level); NaN where the forecast omits the location
    week: Array  # (location, week) probabilities


def peak_forecast(history: Array, forecast: Forecast, season: Forecast, target: int, weeks: list[date]) -> PeakForecast:
    """The peak's size and week.

    `history` is (week, location) up to the origin. Only `weeks` compete: a path that would peak after the last of them
    peaks in its highest week among them.
    """
    generator = np.random.default_rng(forecast.reference_date.toordinal())
    future = np.tile(_on_short_range(forecast, season, target), REPEATS)
    future *= generator.lognormal(0, WEEK_TO_WEEK_SD, future.shape)
    horizons = np.array([(week - forecast.reference_date) // WEEK for week in weeks])
    ages = -1 - horizons[horizons < 0]
    spread = np.take(REVISION_SD, ages, mode="clip")[:, None]
    past = history[::-1].take(ages, axis=0, mode="clip").T[..., None]
    past = past * generator.lognormal(0, spread, (*past.shape[:2], future.shape[-1]))
    # Weeks beyond the paths' end, in a round long before the season, get a chance only by the spreading below.
    counts = np.nan_to_num(
        np.concatenate([past, future[:, horizons[(horizons >= 0) & (horizons < future.shape[1])]]], 1)
    )
    if not counts.shape[1]:
        counts = np.full_like(future[:, :1], np.nan)
    wins = (counts + generator.random(counts.shape) / 2).argmax(axis=1)[..., None] == np.arange(len(weeks))
    size = np.quantile(counts.max(axis=1), forecast.problem.quantile_levels, axis=-1).T
    size[~(forecast.is_given & season.is_given)[target]] = np.nan
    return PeakForecast(size, wins.mean(axis=1) @ _spreading(horizons))


def _on_short_range(forecast: Forecast, season: Forecast, target: int) -> Array:
    """(location, horizon, sample): the paths, moved by rank onto the forecast, which is better at its horizons."""
    assert season.paths is not None
    paths, near = np.log1p(season.paths[target].astype(float)), list(forecast.problem.horizons)
    ranks = paths[:, near].argsort(-1, kind="stable").argsort(-1)
    moved = np.log1p(np.take_along_axis(forecast.at_levels(midpoints(paths.shape[-1]))[target], ranks, -1))
    fading = SHIFT_KEPT_EACH_WEEK ** np.arange(1, paths.shape[1] - near[-1])
    paths[:, near[-1] + 1 :] += (moved - paths[:, near])[:, -1:] * fading[:, None]
    paths[:, near] = moved
    return np.expm1(paths).clip(min=0)


def _spreading(horizons: Array) -> Array:
    """(from week, to week). Paths are trained week by week, and so are too sure of a peak's timing."""
    ahead = horizons >= 0
    sd = TIMING_SD[0] + TIMING_SD[1] * horizons.clip(min=0)
    kernel = np.exp(-0.5 * ((horizons[:, None] - horizons) / sd[:, None]) ** 2) * ahead
    kernel = np.where(ahead[:, None], kernel, np.eye(len(horizons)))
    anywhere = np.where(ahead, 1, SHARE_SPREAD_EVENLY)
    return (1 - SHARE_SPREAD_EVENLY) * kernel / kernel.sum(
        1, keepdims=True
    ) + SHARE_SPREAD_EVENLY * anywhere / anywhere.sum()
