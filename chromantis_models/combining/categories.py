"""Rate-change categories: how far a week's count will lie from the origin week's."""

import numpy as np

from chromantis_models.core.config import Config
from chromantis_models.core.panel import Array

CATEGORIES = ("large_decrease", "decrease", "stable", "increase", "large_increase")
SMALLEST_CHANCE = 0.001


class Thresholds(Config):
    """The sizes of change that divide the categories, per 100,000 people and by horizon from 0."""

    stable_below: tuple[float, ...]
    large_above: tuple[float, ...]
    always_stable_below_count: float

    def category(self, change: Array, population: Array, horizon: Array) -> Array:
        """The position in CATEGORIES of a change in the count. The arguments broadcast."""
        rate = np.abs(change) * 1e5 / population
        is_stable = (rate < np.take(self.stable_below, horizon)) | (np.abs(change) < self.always_stable_below_count)
        steps = np.where(is_stable, 0, 1 + (rate > np.take(self.large_above, horizon)))
        return CATEGORIES.index("stable") + np.where(change < 0, -steps, steps)


def category_chances(categories: Array) -> Array:
    """From draws on the last axis to probabilities. No category is ever called impossible."""
    shares = (categories[..., None] == np.arange(len(CATEGORIES))).mean(axis=-2)
    return SMALLEST_CHANCE + (1 - len(CATEGORIES) * SMALLEST_CHANCE) * shares
