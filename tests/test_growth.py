"""The state-space model of growth rates."""

from datetime import date

import numpy as np
import pytest

from chromantis_models.core.weeks import WEEK
from chromantis_models.examples.folds import Fold
from chromantis_models.families.growth.family import Growth, GrowthRecipe
from chromantis_models.families.growth.filtering import filtered
from chromantis_models.families.growth.seasons import day_of_year, seasonal_growth
from chromantis_models.revisions.jobs import Job
from tests.test_pretrained import table


def forecast_of(values, **fields):
    panel = table(values)
    return Growth().fit(Job(GrowthRecipe(**fields), Fold(panel), [0]), 0).forecast(panel)


def test_the_filter_gives_the_conditional_mean_of_its_model():
    weeks, damping, (of_growth, of_level, of_noise) = 12, 0.7, (0.02, 0.01, 0.05)
    apart = np.subtract.outer(np.arange(weeks), np.arange(weeks))
    growth, sums = of_growth / (1 - damping**2) * damping ** abs(apart), np.tri(weeks)
    level = 25 + sums @ (growth + of_level * np.eye(weeks)) @ sums.T
    observed, seen = np.random.default_rng(0).normal(3, 1, weeks), np.arange(weeks) != 8
    weights = np.linalg.solve((level + of_noise * np.eye(weeks))[seen][:, seen], observed[seen])

    variances = np.array([of_growth]), np.array([of_level]), np.full((weeks, 1), of_noise)
    levels, growths = filtered(np.where(seen, observed, np.nan)[:, None], damping, *variances)
    assert levels[-1, 0] == pytest.approx(level[-1, seen] @ weights)
    assert growths[-1, 0] == pytest.approx((growth @ sums.T)[-1, seen] @ weights)


def test_the_usual_growth_comes_from_earlier_years_and_is_shrunk():
    weeks = [date(2015, 1, 3) + number * WEEK for number in range(520)]
    usual = seasonal_growth(np.array([0.2 * (week.month in (10, 11)) for week in weeks]), weeks)
    autumn, spring = usual[day_of_year([date(2025, 11, 1), date(2025, 4, 1)])]
    assert 0.15 < autumn < 0.2 and abs(spring) < 1e-6


def test_growth_goes_on_and_fades():
    forecast = forecast_of(1000 * 1.3 ** np.arange(12)[:, None] * [1, 2], depletion=0)
    steps = np.diff(np.log(forecast.median[0, 0]))
    assert (steps > 0).all() and (np.diff(steps) < 0).all()


def test_intervals_are_as_wide_as_the_past_errors():
    random = np.random.default_rng(0)
    noise = np.repeat([0.03, 0.4], 30)
    values = 1000 * np.exp(noise * random.standard_normal((61, 60)))
    low, high = forecast_of(values[:-1]).at_levels(np.array([0.05, 0.95]))[0, :, 0].T
    assert np.median((high / low)[30:]) > 1.5 * np.median((high / low)[:30])
    assert np.mean((low < values[-1]) & (values[-1] < high)) > 0.75


def test_a_place_without_recent_values_is_left_out_and_zeros_stay_near_zero():
    values = np.zeros((30, 3))
    values[-20:, 1] = np.nan
    forecast = forecast_of(values)
    assert forecast.is_given.tolist() == [[True, False, True]]
    assert forecast.median[0, 0].max() < 0.5
