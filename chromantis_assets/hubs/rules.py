"""The kinds of rule that a hub can have, and that its configuration does not hold."""

from datetime import date

import numpy as np

from chromantis_models.combining.categories import Thresholds
from chromantis_models.core.config import Config
from chromantis_models.core.panel import Array


class RateChange(Thresholds):
    """A target of categories, for how much the target `of` changes, which the hub takes from `first_round` on."""

    of: str
    target: str
    first_round: date


class Peaks(Config):
    """The targets for the size and the week of the season's highest value of the target `of`."""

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
