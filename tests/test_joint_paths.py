"""Joint paths from quantiles alone, and the nation from its places."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from chromantis_models.combining.joint import joint_scores
from chromantis_models.combining.mixtures import paths_on_marginals
from chromantis_models.combining.nation import with_nation_from_places
from chromantis_models.combining.totals import adding_up
from chromantis_models.core.forecast import Forecast, normal_scores
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import HUB_LEVELS, Problem

PLACES = 12
TARGETS = [
    {"name": "admissions", "pathogen": "flu", "measure": "admissions", "unit": "count"},
    {"name": "visits", "pathogen": "flu", "measure": "ed", "unit": "proportion"},
    {"name": "other", "unit": "count"},
]
PROBLEM = Problem(targets=TARGETS, national="all", locations=["all", *map(str, range(PLACES))])
SIZES = np.array([PLACES] + [1] * PLACES)
USUAL = np.array([1000 * SIZES, np.full(PLACES + 1, 0.02), 500 * SIZES])
DRIFTING = 0.1 * np.arange(1, 5) ** 0.8


def panel(values=USUAL):
    values = np.tile(values, (12, 1, 1)).astype(np.float32)
    return Panel(PROBLEM, date(2025, 12, 6), 1e6 * SIZES, values, np.full((*values.shape, 12), np.nan))


def lognormal(sd=DRIFTING, medians=USUAL):
    return Forecast.after(panel(), medians[..., None, None] * np.exp(np.outer(sd, normal_scores(HUB_LEVELS))))


def correlation(first, second):
    return np.corrcoef(first, second)[0, 1]


def test_scores_are_standard_and_share_what_the_series_have_in_common():
    scores = joint_scores(lognormal(), 4000)
    np.testing.assert_allclose(scores.std(-1), 1, atol=0.06)
    one = scores[0, 1, -1]
    assert 0.25 < correlation(one, scores[0, 2, -1]) < 0.45, "another place"
    assert 0.5 < correlation(one, scores[1, 1, -1]) < 0.7, "the pathogen's other measure"
    assert abs(correlation(one, scores[2, 1, -1])) < 0.06, "another disease"
    assert correlation(scores[0, 0, -1], scores[0, 1:, -1].sum(0)) > 0.99, "the nation"


def test_paths_are_rougher_where_the_intervals_do_not_widen():
    drifting, noisy = (joint_scores(lognormal(sd), 4000)[0, 1] for sd in (DRIFTING, np.full(4, 0.3)))
    assert correlation(*drifting[:2]) > 0.8 > 0.55 > correlation(*noisy[:2]) > 0.2


def test_paths_have_the_forecasts_marginals_and_a_missing_series_has_none():
    forecast = lognormal()
    forecast.quantiles[0, 3] = np.nan
    paths = paths_on_marginals(forecast, 200)
    quantiles = np.moveaxis(np.quantile(paths, HUB_LEVELS, axis=-1, method="hazen"), 0, -1)
    np.testing.assert_allclose(quantiles, forecast.quantiles, rtol=0.01)


def test_a_series_without_paths_of_its_own_gets_drawn_ones():
    own = np.random.default_rng(0).random((*USUAL.shape, 4, 50))
    own[2] = np.nan
    paths = paths_on_marginals(replace(lognormal(), paths=own), 50)
    np.testing.assert_array_equal(paths[0].argsort(), own[0].argsort())
    np.testing.assert_array_equal(paths[2], paths_on_marginals(lognormal(), 50)[2])


def test_places_add_up_to_the_nation_only_if_they_do_in_the_data():
    paths = paths_on_marginals(lognormal(), 100)
    paths[::2] = paths[::2].round()
    observed = USUAL.copy()
    observed[2, 0] *= 1.05
    added = adding_up(paths, panel(observed))
    np.testing.assert_array_equal(added[0, 0], added[0, 1:].sum(0))
    np.testing.assert_array_equal(np.sort(added[0, 0]), np.sort(paths[0, 0]))
    np.testing.assert_array_equal(added[1:], paths[1:])


@pytest.mark.parametrize("target", [0, 1], ids=["counts", "shares"])
def test_the_nation_follows_its_places_and_is_narrower_than_they_are(target):
    rising = USUAL * np.where(SIZES == 1, 1.5, 1)
    own = lognormal(medians=rising)
    made = with_nation_from_places(own, panel())
    np.testing.assert_allclose(made.median[target, 0], 1.5 * USUAL[target, 0], rtol=0.03)
    nation, place = np.log(made.quantiles[target, :2, :, -2] / made.quantiles[target, :2, :, 1])
    assert (0.7 * place < nation).all() and (nation < 0.9 * place).all()
    np.testing.assert_array_equal(made.quantiles[:, 1:], own.quantiles[:, 1:])


def test_a_nation_that_its_places_do_not_make_up_keeps_its_own_forecast():
    larger = replace(panel(USUAL * np.where(SIZES == 1, 1, 2)), population=1e6 * SIZES * np.where(SIZES == 1, 1, 2))
    np.testing.assert_array_equal(with_nation_from_places(lognormal(), larger).quantiles, lognormal().quantiles)
