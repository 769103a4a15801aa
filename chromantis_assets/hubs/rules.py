"""A hub's rules that its configuration does not hold."""

from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

from chromantis_models.combining.categories import Thresholds
from chromantis_models.core.config import Config, read_toml
from chromantis_models.core.panel import Array


class RateChange(Thresholds):
    of: str
    target: str
    first_round: date


class Peaks(Config):
    of: str
    size_target: str
    week_target: str


class Bound(Config):
    """The largest quantile that a hub takes for a target."""

    target: str
    first_round: date
    at_most: float
    of_population: bool = False  # `at_most` is a share of the location's population

    def limits(self, populations: Array) -> Array:
        """The bound in the target's unit, for locations of these populations."""
        if self.of_population:
            return (self.at_most * populations).round(6)  # so that a count exactly at the bound passes
        return np.full(len(populations), self.at_most)


class HubRules(Config):
    """One hub's table in rules.toml."""

    bounds: tuple[Bound, ...] = ()
    horizon_timediff: bool = False
    counts_lt_popn: tuple[str, ...] = ()
    whole_numbers: tuple[str, ...] = ()  # asked for in writing, and not enforced
    rate_change: RateChange | None = None
    peaks: Peaks | None = None

    @property
    def derived_targets(self) -> set[str]:
        """The targets that are worked out from another target's forecast."""
        peaks = {self.peaks.size_target, self.peaks.week_target} if self.peaks else set()
        return peaks | ({self.rate_change.target} if self.rate_change else set())


@cache
def rules_of(hub: str) -> HubRules:
    path = Path(__file__).with_suffix(".toml")
    return HubRules.from_fields(read_toml(path).get(hub, {}), str(path))
