"""The growth that is usual at each time of the year."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from chromantis_models.core.panel import Array
from chromantis_models.core.weeks import days_from_christmas

DAYS_A_YEAR = 365
HALF_LIFE_WEEKS = 260
# Holidays come on the same days each year, and epidemics do not, so the holidays are smoothed less.
BANDWIDTH_DAYS, HOLIDAY_BANDWIDTH_DAYS, HOLIDAYS = 10, 2.5, range(-35, 21)
PRIOR_YEARS, PRIOR_YEARS_OF_OTHERS = 0.7, 6  # they keep one year from passing for the rule
SKIPPED_WEEKS = 26  # the newest; the filter reads them as the present epidemic's


def day_of_year(weeks: Sequence[date]) -> Array:
    """Positions in what `seasonal_growth` gives."""
    return np.array([days_from_christmas(week) for week in weeks]) % DAYS_A_YEAR


def seasonal_growth(growth: Array, weeks: Sequence[date], of_others: Array | None = None) -> Array:
    """(day,): a kernel mean of the weeks' growth around each day of the year.

    It is shrunk toward `of_others`, the same of like epidemics, or else toward no growth.
    """
    days, age = np.arange(DAYS_A_YEAR), np.arange(len(weeks))[::-1]
    apart = (days[:, None] - day_of_year(weeks) + DAYS_A_YEAR / 2) % DAYS_A_YEAR - DAYS_A_YEAR / 2
    bandwidth = np.where(np.isin(days, np.array(HOLIDAYS) % DAYS_A_YEAR), HOLIDAY_BANDWIDTH_DAYS, BANDWIDTH_DAYS)
    kernel = np.exp(-0.5 * (apart / bandwidth[:, None]) ** 2) * 7 / (bandwidth[:, None] * np.sqrt(2 * np.pi))
    weights = kernel * np.isfinite(growth) * (age >= SKIPPED_WEEKS) * 0.5 ** (age / HALF_LIFE_WEEKS)
    prior, years = (0, PRIOR_YEARS) if of_others is None else (of_others, PRIOR_YEARS_OF_OTHERS)
    return (weights @ np.nan_to_num(growth) + years * prior) / (weights.sum(1) + years)
