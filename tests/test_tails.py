"""Believable tails, and forecasts of series that have stopped reporting."""

from dataclasses import replace

import numpy as np
import pytest

from chromantis_models.combining.stale import bridge_stale_series
from chromantis_models.combining.tails import with_believable_tails
from chromantis_models.core.forecast import Forecast, normal_scores
from chromantis_models.core.panel import Panel
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.forecaster import Forecaster
from tests import worlds
from tests.test_forecasters import PLAIN, fitted

USUAL = {"count": 200.0, "proportion": 0.02, "rate": 20.0}
WEEKS, PEAK = 104, 5  # the peak, as a multiple of the usual value
WAVE = PEAK ** np.sin(np.arange(WEEKS) * np.pi / 52 + 0.03) ** 2  # it ends in a trough
every_unit = pytest.mark.parametrize("unit", USUAL)


def panel_of(unit, curve=WAVE, lag=0):
    """One target at seven locations of one size, which all follow the curve."""
    problem = worlds.small_world().problem
    target = problem.targets[0].model_copy(update={"unit": unit, "lag": lag})
    problem = problem.model_copy(update={"targets": (target,)})
    values = np.tile(USUAL[unit] * curve[:, None, None], (1, 1, len(problem.locations))).astype(np.float32)
    population = np.full(len(problem.locations), 1e6, np.float32)
    return Panel(problem, worlds.ROUNDS[0] - WEEK, population, values, values[..., None])


def lognormal(panel, median, sd):
    """The same for each location; `median` may be by horizon. Its paths are its quantiles."""
    problem = panel.problem
    quantiles = np.reshape(median, (-1, 1)) * np.exp(sd * normal_scores(problem.quantile_levels))
    quantiles = np.broadcast_to(quantiles, (1, len(problem.locations), 4, 23)).astype(np.float32)
    return Forecast(problem, panel.last_week + WEEK, quantiles, quantiles)


@every_unit
def test_a_wild_tail_ends_near_the_record_and_all_below_the_record_stays(unit):
    panel, record = panel_of(unit), PEAK * USUAL[unit]
    wild = lognormal(panel, USUAL[unit], 2)
    drawn_in = with_believable_tails(wild, panel)
    assert wild.quantiles.max() > 20 * record
    assert record < drawn_in.quantiles.max() < 2.5 * record
    is_below = wild.quantiles < 0.99 * record
    np.testing.assert_array_equal(drawn_in.quantiles[is_below], wild.quantiles[is_below])
    assert (np.diff(drawn_in.quantiles) > 0).all()
    np.testing.assert_array_equal(drawn_in.paths, drawn_in.quantiles)


def test_a_record_of_counts_is_by_population():
    panel = panel_of("count")
    panel.population[0] *= 100
    panel.values[..., 0] *= 100
    tops = with_believable_tails(lognormal(panel, USUAL["count"], 2), panel).quantiles[0, :, 0, -1]
    assert tops[0] > 20 * PEAK * USUAL["count"]
    assert tops[1:].max() < 2.5 * PEAK * USUAL["count"]


@every_unit
@pytest.mark.parametrize("lag", [0, 3])
def test_a_surge_past_the_record_may_go_on(unit, lag):
    panel = panel_of(unit, np.concatenate([WAVE, [2, 4, 8, 16], [np.nan] * lag]) / 100, lag)
    doubling = lognormal(panel, np.nanmax(panel.values) * 2.0 ** (lag + np.arange(1, 5)), 0.3)
    drawn_in = with_believable_tails(doubling, panel)
    np.testing.assert_allclose(drawn_in.median, doubling.median, rtol=1e-5)
    assert (drawn_in.quantiles[..., -1] > 1.5 * doubling.median).all()


@every_unit
def test_a_surge_that_has_only_just_passed_the_record_is_still_drawn_in(unit):
    panel = panel_of(unit, np.concatenate([WAVE, [1.3, 2.6, 1.02 * PEAK]]))
    level = panel.values[-1, 0, 0]
    assert with_believable_tails(lognormal(panel, 0.3 * level, 1.5), panel).quantiles.max() < 2.5 * level


@every_unit
def test_a_surge_far_past_the_record_keeps_the_tail_of_a_forecast_that_doubts_it(unit):
    panel = panel_of(unit, np.concatenate([WAVE, PEAK * 2.0 ** np.arange(1, 4)]) / 100)
    doubtful = lognormal(panel, panel.values[-1, 0, 0], 1)
    np.testing.assert_array_equal(
        with_believable_tails(doubtful, panel).quantiles[:, :, 3], doubtful.quantiles[:, :, 3]
    )


@pytest.mark.parametrize("unit", ["count", "rate"])
def test_a_stale_series_wild_median_is_drawn_in_too(unit):
    panel = panel_of(unit)
    panel.values[-20:, 0, 1] = np.nan
    drawn_in = with_believable_tails(lognormal(panel, 1.1e7, 0.1), panel)
    assert drawn_in.quantiles[0, 1].max() < 4 * PEAK * USUAL[unit]


@every_unit
def test_a_stale_series_follows_the_others_and_is_less_sure_the_longer_it_is_missing(unit):
    whole = panel_of(unit)
    whole.values[..., 1:3] /= 2
    panel = replace(whole, values=whole.values.copy())
    panel.values[-26:, 0, 1] = panel.values[-4:, 0, 2] = panel.values[-2:, 0, 3] = np.nan
    bridge = bridge_stale_series(panel)
    np.testing.assert_allclose(bridge.panel.values[..., :3], whole.values[..., :3], rtol=0.03)
    assert np.isnan(bridge.panel.values[-2:, 0, 3]).all(), "models are trained on gaps this short"
    narrow = lognormal(panel, USUAL[unit], 0.05)
    widened = bridge.widened(narrow)
    np.testing.assert_allclose(widened.median, narrow.median, rtol=1e-5)
    tops = widened.quantiles[0, :, 0, -1]
    assert tops[1] > tops[2] > tops[3] == narrow.quantiles.max()


def test_a_target_that_nobody_has_reported_for_months_is_not_made_up():
    panel = panel_of("rate")
    panel.values[-12:] = np.nan
    assert np.isnan(bridge_stale_series(panel).panel.values[-12:]).all()


@pytest.mark.parametrize("head", ["quantile", "sampled"])
def test_a_fit_forecasts_a_stale_series_from_its_likely_level_and_widely(head):
    fits, correctors, whole = fitted(PLAIN | {"head": head})
    forecaster = Forecaster(fits, correctors)
    (informed,) = forecaster.forecast(whole)
    values = whole.values.copy()
    values[-11:, :, 2] = np.nan
    (stale,) = forecaster.forecast(replace(whole, values=values))
    carried_on, estimated = (
        abs(np.log(level / informed.median[:, 2, 0])).mean() for level in (values[-12, :6, 2], stale.median[:, 2, 0])
    )
    assert estimated < carried_on / 2
    wide, usual = (own.quantiles[:, 2, 0, 17] / own.median[:, 2, 0] for own in (stale, informed))
    assert (wide > usual).all()


def test_the_forecaster_draws_in_a_networks_wild_tails():
    (fit,), correctors, panel = fitted(PLAIN)
    forecaster = Forecaster([fit], correctors)
    predict, stretch = forecaster._side_by_side, np.where(np.arange(23) > 20, 1000, 1)
    forecaster._side_by_side = lambda *given: [
        [replace(made, quantiles=made.quantiles * stretch) for made in predict(*given)[0]]
    ]
    tops = forecaster.forecast(panel)[0].quantiles[..., -1].max(axis=-1)
    per_person = np.nanmax(panel.values[:, :3] / panel.population, axis=(0, 2))
    assert (tops[:3] < 4 * per_person[:, None] * panel.population).all()
    assert (tops[3:] < 4 * np.nanmax(panel.values[:, 3:6], axis=(0, 2))[:, None]).all()
