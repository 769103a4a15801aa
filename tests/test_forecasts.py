"""The forecast type, mixtures, calibration and the baseline."""

from dataclasses import replace
from datetime import date
from statistics import NormalDist

import numpy as np
import pytest

from chromantis_models.combining import mixtures
from chromantis_models.combining.calibration import fit_spread, with_spread
from chromantis_models.combining.mixtures import average_quantiles, mix, paths_on_marginals
from chromantis_models.core.forecast import Forecast, midpoints
from chromantis_models.core.weeks import days_from_christmas, mmwr_saturday, season_of, season_weeks
from chromantis_models.families.baseline import baseline_forecast
from tests import worlds

PROBLEM = worlds.small_world().problem
LEVELS = PROBLEM.quantile_levels
SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
TASKS = (6, len(worlds.LOCATIONS), 4)


def normal(mean, sd, paths=None):
    return Forecast(PROBLEM, worlds.ROUNDS[0], np.tile(mean + sd * SCORES, (*TASKS, 1)).astype(np.float32), paths)


@pytest.mark.parametrize("value", [np.nan, -1, np.inf, 1e6])
def test_a_forecast_refuses_gaps_negatives_and_crossing(value):
    quantiles = normal(100, 10).quantiles
    quantiles[0, 0, 0, 0] = value
    with pytest.raises(ValueError, match="quantiles must be"):
        Forecast(PROBLEM, worlds.ROUNDS[0], quantiles)


@pytest.mark.parametrize("weights", [None, [3, 1]])
def test_a_mixture_has_the_weighted_mean_of_its_members_distribution_functions(weights):
    quantiles = mix([normal(100, 10), normal(130, 20)], weights).quantiles[0, 0, 0]
    reached = [np.average([NormalDist(100, 10).cdf(q), NormalDist(130, 20).cdf(q)], weights=weights) for q in quantiles]
    np.testing.assert_allclose(reached, LEVELS, atol=0.002)


@pytest.mark.parametrize("weights", [[1, 1, 1], [2, 0.7, 1]])
def test_each_task_is_mixed_as_it_would_be_alone(weights, monkeypatch):
    monkeypatch.setattr(mixtures, "POINTS_AT_ONCE", 5000)
    values = np.random.default_rng(0).gamma(2, size=(3, *TASKS, len(LEVELS))).cumsum(-1).astype(np.float32)
    members = [Forecast(PROBLEM, worlds.ROUNDS[0], own) for own in values]
    mixed, mass = mix(members, weights).quantiles, np.repeat(weights, 256) / (256 * sum(weights))
    points = np.concatenate([member.at_levels(midpoints(256)) for member in members], -1)
    for task in np.ndindex(TASKS):
        order = points[task].argsort()
        expected = np.interp(LEVELS, mass[order].cumsum() - mass[order] / 2, points[task][order])
        np.testing.assert_allclose(mixed[task], expected, rtol=1e-6)


def test_mixing_a_forecast_with_itself_keeps_its_tails():
    np.testing.assert_allclose(mix([normal(100, 10)] * 5).quantiles, normal(100, 10).quantiles, rtol=0.01)


def test_averaging_quantiles_averages_means_and_spreads():
    averaged = average_quantiles([normal(100, 10), normal(140, 30)], [3, 1])
    np.testing.assert_allclose(averaged.quantiles, normal(110, 15).quantiles, rtol=1e-5)


@pytest.mark.parametrize("combine", [mix, average_quantiles])
def test_a_member_that_omits_a_series_leaves_it_to_the_others(combine):
    first, second = normal(100, 10), normal(200, 10)
    first.quantiles[0, :2] = second.quantiles[0, 1] = np.nan
    medians = combine([first, second]).median[0, :3, 0]
    np.testing.assert_allclose(medians, [200, np.nan, 150], rtol=0.01)


def test_paths_keep_their_ranks_and_take_the_mixtures_marginals():
    paths = np.random.default_rng(0).gamma(2, size=(*TASKS, 200)).cumsum(axis=2)
    mixed = mix([normal(100, 10, paths), normal(130, 20)])
    mapped = paths_on_marginals(mixed, 200)
    np.testing.assert_array_equal(mapped.argsort(), paths.argsort())
    np.testing.assert_allclose(
        np.quantile(mapped[0, 0, 0], LEVELS, method="hazen"), mixed.quantiles[0, 0, 0], rtol=0.01
    )


def test_calibration_finds_how_much_too_narrow_a_forecast_is():
    observed = np.expm1(np.random.default_rng(0).normal(5, [0.1, 0.2], size=(300, 5, 2)))
    quantiles = np.expm1(5 + 0.1 * SCORES)
    spread = fit_spread(np.tile(quantiles, (300, 5, 2, 1)), observed, np.ones(5), LEVELS)
    np.testing.assert_allclose(spread, [1, 2], rtol=0.08)
    forecast = Forecast(PROBLEM, worlds.ROUNDS[0], np.tile(quantiles, (*TASKS, 1)))
    widened = with_spread(forecast, np.full((6, 4), 2), np.ones(TASKS[:2]))
    np.testing.assert_allclose(widened.quantiles[0, 0, 0], np.expm1(5 + 0.2 * SCORES))


def test_the_baseline_is_flat_and_widens_with_each_week_since_the_last_value():
    panel = worlds.panel()
    steps = np.random.default_rng(0).choice([-10, 10], panel.values.shape)
    values = (5000 + steps.cumsum(axis=0)).astype(np.float32)
    values[-1, 1] = np.nan
    forecast = baseline_forecast(replace(panel, values=values))
    np.testing.assert_allclose(forecast.median[0, 0], values[-1, 0, 0], atol=1)
    np.testing.assert_allclose(forecast.paths[0].std(axis=-1).mean(axis=0), 10 * np.sqrt([1, 2, 3, 4]), rtol=0.1)
    np.testing.assert_allclose(forecast.paths[1].std(axis=-1).mean(axis=0), 10 * np.sqrt([2, 3, 4, 5]), rtol=0.1)


def test_the_calendar_follows_mmwr_weeks():
    assert [mmwr_saturday(*week) for week in [(2025, 53), (2026, 1), (2026, 52)]] == [
        date(2026, 1, 3),
        date(2026, 1, 10),
        date(2027, 1, 2),
    ]
    assert (len(season_weeks("2024-25")), len(season_weeks("2025-26"))) == (52, 53)
    assert {season_of(week) for week in season_weeks("2025-26")} == {"2025-26"}
    assert [days_from_christmas(day) for day in (date(2025, 12, 20), date(2026, 1, 3))] == [-5, 9]
