"""Horizon -1: the spread of the newest reported week."""

from dataclasses import replace

import numpy as np
import pytest

from chromantis_models.combining.recent_nowcast import pooled_nowcast, recent_nowcast
from chromantis_models.revisions.corrector import Corrector
from chromantis_models.revisions.nowcast import nowcast
from tests import worlds

FLU_ED = 3
LEVELS = worlds.small_world().problem.quantile_levels


def with_reports(panel, target, reports):
    changed = panel.reports.copy()
    changed[:, target] = reports
    return replace(panel, reports=changed)


@pytest.mark.parametrize("sd", [0.02, 0.2])
def test_the_spread_covers_revisions_like_the_recent_ones(sd):
    panel, generator = worlds.panel(), np.random.default_rng(0)
    final = np.full((len(panel.values), len(worlds.LOCATIONS)), 0.05, np.float32)
    is_covered = []
    for _ in range(60):
        first = final * generator.lognormal(-sd, sd, final.shape).astype(np.float32)
        known = with_reports(replace(panel, values=panel.values.copy()), FLU_ED, first[..., None])
        known.values[:, FLU_ED] = np.concatenate([final[:-1], first[-1:]])
        low, high = recent_nowcast(known).quantiles[FLU_ED, :, 0, [LEVELS.index(0.05), LEVELS.index(0.95)]]
        is_covered.append((low < final[-1]) & (final[-1] < high))
    assert 0.88 < np.mean(is_covered) < 0.98


def test_a_correction_model_that_saw_no_revision_leaves_the_spread_to_recent_ones():
    panel = worlds.panel()
    identity = Corrector({}, 1, np.full((5, *panel.values.shape[1:], 2), np.nan, np.float32), [])
    pooled = pooled_nowcast(panel, [nowcast(panel, [identity])]).quantiles
    np.testing.assert_allclose(pooled, recent_nowcast(panel).quantiles, rtol=0.1)
    assert (pooled[..., -1] > pooled[..., 0]).all()


def test_a_new_target_takes_its_spread_from_the_others_of_its_kind():
    quantiles = pooled_nowcast(with_reports(worlds.panel(), FLU_ED, np.nan)).quantiles[FLU_ED]
    assert (quantiles[..., -1] > quantiles[..., 0]).all()


def test_a_target_that_is_never_revised_stays_as_reported_and_a_missing_week_is_omitted():
    panel = replace(worlds.panel(), values=worlds.panel().values.copy())
    panel.values[-1, FLU_ED, 1] = np.nan
    pooled = pooled_nowcast(with_reports(panel, FLU_ED, panel.values[:, FLU_ED, :, None]))
    np.testing.assert_array_equal(pooled.quantiles[FLU_ED, :, 0].T, np.tile(panel.values[-1, FLU_ED], (23, 1)))
