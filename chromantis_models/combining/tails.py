"""Believable upper tails.

Models forecast changes in the log, which know no limit, whereas an epidemic slows as it outgrows all before it.
So what lies above a *bend* is drawn in. The order of values stays, and there is no level that they cannot reach.
"""

from dataclasses import replace

import numpy as np

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.offsets import log_offsets
from chromantis_models.core.panel import Array, Panel

SOFTNESS = 0.35  # a log excess x over the bend becomes SOFTNESS × log(1 + x / SOFTNESS)
WEEKS_FOR_A_RECORD = 52  # a shorter history may not have seen a peak, so its bend is softer
TRUSTED_LEVEL = 0.75
FASTEST_WEEKLY_GROWTH = 3.0
WEEKS_OF_GROWTH = 4
RECENT_WEEKS = 3


def with_believable_tails(forecast: Forecast, panel: Panel) -> Forecast:
    """The forecast with its quantiles and paths drawn in above the bend. `panel` is what it was made from."""
    targets = forecast.problem.targets
    offset = log_offsets(panel)[: len(targets), :, None]
    bend = _bend(forecast, panel, offset)[..., None]
    weeks_seen = panel.observed[:, : len(targets)].any(axis=2).sum(axis=0)
    softness = SOFTNESS * WEEKS_FOR_A_RECORD / weeks_seen.clip(1, WEEKS_FOR_A_RECORD)[:, None, None, None]
    largest = np.array([target.largest for target in targets])[:, None, None, None]

    def drawn_in(values: Array) -> Array:
        excess = np.log((values + offset[..., None]) / bend).clip(min=0)
        bent = bend * (1 + excess / softness) ** softness - offset[..., None]
        return np.minimum(np.where(excess > 0, bent, values), largest).astype(values.dtype)

    paths = None if forecast.paths is None else drawn_in(forecast.paths)
    return replace(forecast, quantiles=np.sort(drawn_in(forecast.quantiles)), paths=paths)


def _bend(forecast: Forecast, panel: Panel, offset: Array) -> Array:
    """(target, location, horizon), with the offset added: the highest of three levels.

    They are the record; the forecast's upper quartile, if growth can reach it; and where a series leads if it goes on
    leaving the earlier record behind at the pace of its recent weeks. A stale series has only the first.
    """
    targets = forecast.problem.targets
    values = panel.values[:, : len(targets)]
    lags = np.array([[target.lag] for target in targets])
    is_recent = np.arange(len(values))[::-1, None, None] < RECENT_WEEKS + lags
    level = np.fmax.reduce(np.where(is_recent, values, np.nan))[..., None] + offset
    earlier_record = _record(np.where(is_recent, np.nan, values), panel) + offset
    weeks_ahead = np.minimum(np.array(forecast.problem.horizons) + 1, WEEKS_OF_GROWTH) + lags[..., None]

    quartile = forecast.at_levels(np.array([TRUSTED_LEVEL]))[..., 0] + offset
    surge = level * (level / earlier_record) ** (weeks_ahead / RECENT_WEEKS)
    within_reach = np.minimum(np.maximum(quartile, surge), level * FASTEST_WEEKLY_GROWTH**weeks_ahead)
    return np.fmax(_record(values, panel) + offset, within_reach)


def _record(values: Array, panel: Panel) -> Array:
    """(target, location, 1): the highest of `values` anywhere in its stratum, with counts scaled by population."""
    size = np.where([[target.unit == "count"] for target in panel.problem.targets], panel.population, 1)
    highest, nesting = np.fmax.reduce(values / size, axis=0, initial=0), panel.nesting
    by_stratum = np.stack([highest[:, own].max(axis=1) for own in nesting.by_stratum], -1)
    return (by_stratum[:, nesting.stratum] * size)[..., None]
