"""Random changes to examples. There are few seasons, and a network would otherwise learn each by heart."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from chromantis_models.core.panel import Array
from chromantis_models.families.pretrained.epidemics import (
    MEMORY_WEEKS,
    RECENT_WEEKS,
    WEEKS_A_YEAR,
    Epidemic,
    Windows,
)
from chromantis_models.families.pretrained.features import Logs, newest

HOLIDAY_REACH_DAYS = 60
SPEED_SD, SIZE_SD, CLOCK_SD_DAYS = 0.2, 0.4, 14
ERROR_BY_AGE = (1, 0.4, 0.2)  # of an artificial reporting error
# The shares of examples that get each change.
SHORT_SHARE, ALONE_SHARE, LATE_SHARE, ERROR_SHARE = 0.1, 0.1, 0.05, 0.8
NO_COMPANION_SHARE, LATE_COMPANION_SHARE, LATE_PLACE_SHARE, NO_SIZE_SHARE = 0.25, 0.15, 0.03, 0.2


def _chosen(windows: Windows, random: Generator, share: float) -> Array:
    return random.random(len(windows.days)) < share


def spliced(
    windows: Windows, epidemic: Epidemic, origins: Array, horizons: tuple[int, ...], random: Generator, share: float
) -> Windows:
    """Add another year's wave to that share of the examples, which makes double peaks and long tails.

    Around the holidays it keeps its dates, so that the two waves' holidays fall together.
    """
    count, years = len(origins), max(len(epidemic.values) // 52, 1)
    may_move = _chosen(windows, random, 0.5) & (abs(windows.days) > HOLIDAY_REACH_DAYS)
    weeks_apart = np.round(WEEKS_A_YEAR * random.integers(-years, years + 1, count)).astype(int)
    other = (origins + weeks_apart + may_move * random.integers(-12, 13, count))[:, None]
    history, future = epidemic.weeks(other - np.arange(MEMORY_WEEKS)), epidemic.weeks(other + 1 + np.array(horizons))
    is_whole = np.isfinite(history[..., :RECENT_WEEKS]).all(-1) & np.isfinite(future).all(-1)
    is_spliced = (_chosen(windows, random, share)[:, None] & np.isnan(windows.revision_size) & is_whole)[..., None]
    size = random.lognormal(-0.3, 0.7, (count, 1, 1)).astype(np.float32)

    def added(own: Array, wave: Array) -> Array:
        return np.where(is_spliced, own + size * wave, own)

    return replace(
        windows,
        history=added(windows.history, np.where(np.isnan(history), windows.history, history)),
        companion=added(windows.companion, epidemic.weeks(other - np.arange(RECENT_WEEKS), channel=1)),
        future=added(windows.future, future),
    )


def with_gaps(windows: Windows, random: Generator) -> Windows:
    """Hide what a user's table may lack: its older weeks, its newest ones, a second measure, or other places."""
    count, locations = windows.peer_weights.shape

    def weeks_in(share: float, weeks: Array | int) -> Array:
        return np.where(_chosen(windows, random, share), weeks, 0)[:, None, None]

    ages = np.arange(MEMORY_WEEKS)
    forgotten = weeks_in(SHORT_SHARE, MEMORY_WEEKS - np.exp(random.uniform(np.log(7), np.log(100), count)))
    late_places = (random.random((count, locations, 1)) < LATE_PLACE_SHARE) * random.geometric(0.7, (count, 1, 1))
    late = weeks_in(LATE_SHARE, random.geometric(0.6, count)) + late_places
    no_companion = weeks_in(NO_COMPANION_SHARE, RECENT_WEEKS)
    late_companion = no_companion + weeks_in(LATE_COMPANION_SHARE, random.choice([1, 2, 2], count))
    share_of_peers = np.where(_chosen(windows, random, 0.5), 1, random.uniform(0.1, 1, count))
    share_of_peers[_chosen(windows, random, ALONE_SHARE)] = 0
    return replace(
        windows,
        history=np.where((ages < late) | (ages >= MEMORY_WEEKS - forgotten), np.nan, windows.history),
        companion=np.where(ages[:RECENT_WEEKS] < late_companion, np.nan, windows.companion),
        sibling=np.where(_chosen(windows, random, NO_COMPANION_SHARE)[:, None, None], np.nan, windows.sibling),
        peer_weights=windows.peer_weights * (random.random((count, locations)) < share_of_peers[:, None]),
    )


def disguised(windows: Windows, random: Generator, nameless_share: float) -> Windows:
    """Shift the place in the season, though not the holidays, and make some examples those of an unknown disease.

    Its season may be any, so half of those are moved to a random one.
    """
    count, is_nameless = len(windows.days), _chosen(windows, random, nameless_share)
    elsewhere = (is_nameless & _chosen(windows, random, 0.5)) * random.uniform(0, 365, count)
    clock = windows.clock + random.normal(0, CLOCK_SD_DAYS, count) + elsewhere
    return replace(windows, clock=clock, pathogen=windows.pathogen * ~is_nameless[:, None])


def reshaped(logs: Logs, windows: Windows, random: Generator) -> Logs:
    """Stretch each log curve about its last value, which changes how fast it grows, and blur its size."""
    count, pivot = len(windows.days), newest(logs.history)
    speed = random.lognormal(0, SPEED_SD, (count, 1, 1)).astype(np.float32)
    has_size = windows.pathogen.any(-1) & ~_chosen(windows, random, NO_SIZE_SHARE)
    size = np.where(has_size, random.normal(0, SIZE_SD, count), np.nan)
    return replace(
        logs,
        history=pivot + speed * (logs.history - pivot),
        future=pivot + speed * (logs.future - pivot),
        companion=speed * logs.companion,
        covariates=speed[..., None] * logs.covariates,
        usual_unit=logs.usual_unit + size[:, None, None],
    )


def preliminary(logs: Logs, windows: Windows, random: Generator) -> Logs:
    """Give final histories errors like those that a correction leaves, and tell the model roughly how large."""
    count, locations = shape = windows.revision_size.shape
    is_changed = _chosen(windows, random, ERROR_SHARE)[:, None] & np.isnan(windows.revision_size)
    size = is_changed * random.lognormal(np.log(0.03), 0.6, (count, 1)) * random.lognormal(0, 0.7, shape)
    errors = size * (0.8 * random.standard_t(4, (count, locations)) + random.normal(0, 0.4, (count, 1)))
    history = logs.history.copy()
    history[..., : len(ERROR_BY_AGE)] += errors.clip(-0.7, 0.7)[..., None] * ERROR_BY_AGE
    return replace(logs, history=history, revision_size=logs.revision_size + size * random.lognormal(0, 0.35, shape))
