"""The pretrained networks: their weights' cutoffs, what they do with no tuning, and short histories."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from chromantis_assets.api import Project
from chromantis_assets.production.pretraining import CUTOFFS, corpus
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK
from chromantis_models.examples.folds import Fold
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.families.pretrained.family import PretrainedRecipe
from chromantis_models.families.pretrained.pretraining import pretrain
from chromantis_models.families.pretrained.weight_files import SHIPPED_WEIGHTS, weight_files, weights_as_bytes
from chromantis_models.revisions.jobs import Job
from tests import counties, worlds


def fitted(panel, held_out=None, **fields):
    recipe = PretrainedRecipe(**{"tuning_steps": 0} | fields)
    ((_, predictor),) = fit_jobs([Job(recipe, Fold.of(panel, recipe, held_out), [0])])
    return predictor


def table(values, last_week=date(2025, 11, 29), unit="count", **fields):
    """The panel of one target, from values by week and place."""
    values = np.array(values, np.float32)[:, None]
    places = [f"place {number}" for number in range(values.shape[-1])]
    problem = Problem.model_validate({"targets": [{"name": "flu cases", "unit": unit}], "locations": places} | fields)
    reports = np.full((*values.shape, 12), np.nan, np.float32)
    return Panel(problem, last_week, np.full(len(places), 1e6, np.float32), values, reports)


def growing(rate, weeks=8):
    return np.round(400 * rate ** np.arange(1.0 - weeks, 1)[:, None] * [1, 2, 0.5])


def test_the_package_has_a_few_megabytes_of_weights_for_each_seasons_start():
    files = weight_files(SHIPPED_WEIGHTS)
    assert list(files) == CUTOFFS
    assert sum(file.stat().st_size for file in files.values()) < 4e6


@pytest.mark.parametrize(
    ("last_week", "held_out", "cutoff"),
    [
        (date(2025, 7, 19), None, "2024-07-25"),
        (date(2025, 7, 26), None, "2025-07-25"),
        (date(2025, 11, 29), "2023-24", "2023-07-25"),
        (date(2019, 11, 30), None, None),
    ],
)
def test_a_fit_takes_no_weights_that_know_what_it_is_scored_on(last_week, held_out, cutoff):
    assert fitted(table(growing(1, 40), last_week), held_out).provenance["weights_cutoff"] == cutoff


def test_untuned_networks_tell_a_rise_from_a_fall_in_eight_weeks():
    medians = {}
    for rate in (0.75, 1.4):
        panel = table(growing(rate), date(2025, 11, 8))
        forecast = fitted(panel).forecast(panel)
        assert (np.diff(np.log(forecast.quantiles[..., 17] / forecast.quantiles[..., 5])) > 0).all(), "it widens"
        medians[rate] = forecast.median[0, :, 0] / panel.values[-1, 0]
    assert (medians[0.75] < 1).all() and (medians[1.4] > 1.15).all()


def test_horizons_beyond_the_pretrained_ones_get_wider():
    panel = table(growing(1.1), horizons=[0, 3, 9])
    quantiles = fitted(panel).forecast(panel).quantiles
    assert (np.diff(np.log(quantiles[..., 17] / quantiles[..., 5])) > 0.1).all()


def test_the_unit_of_a_rate_hardly_matters():
    panels = [table(growing(1.2) * factor, unit="rate") for factor in (1, 1000)]
    small, large = (fitted(panel).forecast(panel).median for panel in panels)
    np.testing.assert_allclose(large / 1000, small, rtol=0.25)


@pytest.mark.parametrize("last_week", [date(2025, 11, 29), date(2019, 11, 30)], ids=["tuned", "with no weights"])
def test_a_fit_learns_a_habit_that_no_epidemic_has(last_week):
    panel = table((200 + 200 * (np.arange(160) % 2))[:, None] * [1, 2, 3], last_week)
    medians = fitted(panel, tuning_steps=200, tuning_rate=0.01).forecast(panel).median[0, 0]
    assert (medians[::2] < 0.75 * medians[1::2]).all()


def test_a_forecast_reads_the_older_years_from_its_fit():
    whole = worlds.panel()
    predictor, recent = fitted(whole), whole.between(whole.last_week - 103 * WEEK, whole.last_week)
    np.testing.assert_allclose(predictor.forecast(recent).quantiles, predictor.forecast(whole).quantiles, rtol=0.03)
    forgetful = replace(predictor, arrays=predictor.arrays | {"past": predictor.arrays["past"] * np.nan})
    assert not np.allclose(forgetful.forecast(recent).quantiles, predictor.forecast(whole).quantiles, rtol=0.03)


def test_pretraining_reads_only_earlier_releases_and_gives_weights_that_a_recipe_can_name(ingested_home, tmp_path):
    cutoff = date(2025, 9, 2)
    (panel,) = corpus([ingested_home], cutoff)
    published = worlds.small_world().release(date(2025, 8, 23))
    np.testing.assert_allclose(panel.values[-2, :3], published[-1, :3])
    assert np.isnan(panel.values[-1]).all(), "that week had ended, but was not out"

    recipe = PretrainedRecipe(pretrained_weights=str(tmp_path))
    with pytest.raises(ChromantisError, match="holds no pretrained weights"):
        recipe.require_inputs()
    names = []
    for steps in (3, 4):
        weights = pretrain([panel], lambda *_: None, steps)
        (tmp_path / f"{cutoff}.safetensors").write_bytes(weights_as_bytes(weights))
        names.append(recipe.training_choices(panel.problem))
    assert names[0] != names[1], "new weights must give new fits"
    assert fitted(worlds.panel(), pretrained_weights=str(tmp_path)).provenance["weights_cutoff"] == str(cutoff)


def test_pretraining_takes_only_old_weeks_from_a_table_that_was_exported_after_its_cutoff(tmp_path):
    home = counties.export(counties.declare(tmp_path), counties.rows())
    for cutoff, newest in ((date(2024, 3, 2), date(2023, 12, 9)), (date(2024, 10, 1), counties.LAST_WEEK)):
        (panel,) = corpus([home], cutoff)
        assert panel.weeks[np.flatnonzero(panel.has_targets)[-1]] == newest


def test_the_default_forecasts_a_table_of_eight_weeks(tmp_path):
    frame = counties.rows()
    frame = frame[frame["Week ending"] > counties.LAST_WEEK - 8 * WEEK]
    project = Project(counties.export(counties.declare(tmp_path), frame).path)
    fit = project.fit()
    assert "pretrained stands in" in " ".join(fit.notes)
    medians = project.forecast(fit).query("output_type_id == 0.5 and horizon == 0")["value"]
    last = frame.loc[frame["Week ending"] == counties.LAST_WEEK, "Flu admissions"]
    assert len(medians) == len(last)
    assert 0.5 < (medians.sum() + 5) / (last.sum() + 5) < 2
