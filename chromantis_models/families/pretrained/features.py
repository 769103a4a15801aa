"""What the networks see of a series. No feature depends on a unit or on the number of places, so any table will do."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chromantis_models.core.panel import Array, mean_observed
from chromantis_models.families.pretrained.epidemics import RECENT_WEEKS, WEEKS_A_YEAR, YEARS, Epidemic, Windows

OFFSET_SHARE_OF_PEAK = 0.005
OFFSET_SHARE_OF_RECENT_PEAK = 0.02  # for the series of which only the recent weeks are read
WAVE_WEEKS, TWO_YEARS = 20, 104
LARGEST_CHANGE = 1.5  # of the log, in a week
HOLIDAY_DAYS = np.arange(-39, 25, 7)  # from Christmas: from before Thanksgiving to the middle of January
HOLIDAY_WIDTH_DAYS = 4
YEARS_AGO = np.round(WEEKS_A_YEAR * np.arange(1, YEARS + 1)).astype(int)
AROUND_THE_DATE = np.arange(-4, 3)  # ages: the four weeks to come, and the last three


@dataclass(frozen=True, eq=False)
class Logs:
    """The windows' values as logs, after an offset that keeps a few cases from counting for much."""

    history: Array
    companion: Array
    sibling: Array
    covariates: Array
    future: Array
    offset: Array  # (example, location, 1), in the published unit
    usual_unit: Array  # (example, location, 1)
    revision_size: Array  # (example, location)

    @classmethod
    def of(cls, windows: Windows, epidemic: Epidemic) -> Self:
        """The logs of the epidemic's windows."""
        one_case, history = epidemic.one_case[..., None], windows.history
        offset = one_case[0] + OFFSET_SHARE_OF_PEAK * _highest(history[..., :TWO_YEARS])

        def of_recent(values: Array, smallest: Array) -> Array:
            return np.log(values + smallest + OFFSET_SHARE_OF_RECENT_PEAK * _highest(values))

        return cls(
            history=np.log(history + offset),
            companion=of_recent(windows.companion, one_case[1]),
            sibling=of_recent(windows.sibling, one_case[2]),
            covariates=of_recent(windows.covariates, one_case[3:].swapaxes(0, 1)),
            future=np.log(windows.future + offset),
            offset=offset,
            usual_unit=np.broadcast_to(np.log(epidemic.usual_unit)[:, None], offset.shape),
            revision_size=np.nan_to_num(windows.revision_size),
        )


def carried_forward(history: Array) -> Array:
    """The recent weeks, with each gap filled by the value before it."""
    filled = history[..., :RECENT_WEEKS].copy()
    for age in reversed(range(RECENT_WEEKS - 1)):
        filled[..., age] = np.where(np.isnan(filled[..., age]), filled[..., age + 1], filled[..., age])
    return filled


def newest(history: Array) -> Array:
    """(example, location, 1): the last value of the recent weeks, or NaN."""
    return carried_forward(history)[..., :1]


def feature_groups(logs: Logs, windows: Windows, epidemic: Epidemic) -> dict[str, list[Array]]:
    """Named groups of features, each of which broadcasts to (example, location, feature). NaN means unknown.

    The factors bring them to about the same size. None tells the year, which would give the labels away.
    """
    history, filled = logs.history, carried_forward(logs.history)
    last, changes, companion = filled[..., :1], _changes(history), _changes(logs.companion)[..., :6]
    sibling = _changes(logs.sibling)[..., :4]
    roughness = np.sqrt(_mean(np.diff(changes[..., :26]) ** 2))
    weights = windows.peer_weights / (np.nan_to_num(roughness[..., 0], nan=0.5) + 0.1)

    def of_peers(values: Array) -> Array:
        return _weighted_mean(values, weights.astype(np.float32))

    peers, levels, size = of_peers(changes[..., : RECENT_WEEKS - 1]), _levels(history, last), last - logs.usual_unit
    disagreement = np.sqrt(of_peers((changes[..., :3] - peers[..., :3]) ** 2).mean(-1, keepdims=True))
    usual = mean_observed(changes[..., YEARS_AGO[:, None] + AROUND_THE_DATE], -2)
    usual_kinks = usual - _mean(usual)
    usual_course = np.concatenate([4 * _mean(usual), (last - _mean(history[..., YEARS_AGO])) / 2], -1)
    angle = 2 * np.pi * windows.clock[:, None, None] / 365.25
    return {
        "own": [3 * _changes(filled), np.isnan(history[..., [0, 1, 2, 3, 7, 11]]), filled[..., [2, 4, 8]] - last],
        "companion": [3 * companion, np.isnan(companion[..., :3])],
        "sibling": [3 * (sibling - of_peers(sibling)), 2 * of_peers(sibling[..., :2]), np.isnan(sibling[..., :1])],
        "peers": [4 * peers, np.isnan(peers[..., :2]), 3 * disagreement, 4 * of_peers(companion)],
        "peak": [levels[..., :1], of_peers(levels[..., :1])],
        "wave": [levels[..., 1:], of_peers(levels[..., 1:])],
        "size": [size / 2, np.isnan(size), of_peers(size) / 2],
        "kinks": [3 * usual_kinks, 4 * of_peers(usual_kinks), np.isnan(_mean(usual))],
        "course": [usual_course, of_peers(usual_course)],
        "noise": [
            np.log(roughness + 0.02) + 1.5,
            (last - np.log(epidemic.one_case[0, :, None])) / 3 - 1,
            logs.offset / np.exp(last),
            8 * logs.revision_size[..., None],
            epidemic.is_national[:, None],
            np.isfinite(history[..., :TWO_YEARS]).sum(-1, keepdims=True) < 26,
        ],
        "calendar": [
            *(wave(turns * angle) / turns for turns in (1, 2) for wave in (np.sin, np.cos)),
            np.exp(-0.5 * ((windows.days[:, None, None] - HOLIDAY_DAYS) / HOLIDAY_WIDTH_DAYS) ** 2),
        ],
        "kind": [windows.pathogen[:, None], np.array(epidemic.unit)],
        "covariates": [3 * _changes(logs.covariates)[..., :6].reshape(*last.shape[:2], -1)],
    }


def _levels(history: Array, last: Array) -> Array:
    """The last value against the peak of two years, and then its place in the present wave."""
    wave, two_years = history[..., :WAVE_WEEKS], history[..., :TWO_YEARS]
    lowest = np.fmin.reduce(history[..., :52], -1, keepdims=True)
    marks = [_highest(two_years), _highest(wave), lowest, _mean(two_years), np.log(_mean(np.exp(wave)))]
    weeks_since_peak = np.nan_to_num(wave, nan=-np.inf).argmax(-1, keepdims=True)
    return np.concatenate([*(last - mark for mark in marks), weeks_since_peak / 7], -1, dtype=np.float32) / 2


def _changes(logs: Array) -> Array:
    return (logs[..., :-1] - logs[..., 1:]).clip(-LARGEST_CHANGE, LARGEST_CHANGE)


def _highest(values: Array) -> Array:
    return np.fmax.reduce(values, -1, keepdims=True)


def _mean(values: Array) -> Array:
    return mean_observed(values, -1)[..., None]


def _weighted_mean(values: Array, weights: Array) -> Array:
    """(example, 1, feature): over the locations that have a value."""
    is_known = np.isfinite(values)
    total = weights[:, None] @ is_known.astype(np.float32)
    return weights[:, None] @ np.where(is_known, values, 0) / np.where(total > 0, total, np.nan)
