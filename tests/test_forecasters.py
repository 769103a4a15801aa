"""Each choice of a network or of trees makes a difference, and keeps the forecast sound."""

import numpy as np
import pytest

from chromantis_models.core.config import read_toml
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem
from chromantis_models.examples.folds import Fold
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.families.forecaster import Forecaster
from chromantis_models.families.learned import LearnedRecipe
from chromantis_models.families.network import heads
from chromantis_models.families.network.recipe import NetworkRecipe
from chromantis_models.families.recipe_files import BUILT_IN_RECIPES, built_in_recipe
from chromantis_models.families.registry import Families
from chromantis_models.revisions.corrector import Corrector
from chromantis_models.revisions.jobs import prepare
from tests import worlds

PLAIN = {"history_source": "finalized", "forecast_view": "raw", "corrector_model": "chain_ladder"}
BY_TARGET = PLAIN | {"fit_by": "all", "transform": "fourth_root", "loss": "native"}
SAMPLED = BY_TARGET | {"head": "sampled", "training_members": 3}
BOOSTED = {"family": "boosting"}
EXCHANGES = ("neighbours", "distance", "national", "mean", "spatial_attention")
TARGET_EXCHANGES = ("pathogen_attention", "target_attention", "joint_attention")
FEATURES = ("christmas", "peak", "differences", "revisions", "dynamics", "multiscale")

# Each is a base and a change that must make a difference to it.
ARCHITECTURES = [
    *((PLAIN, {"encoder": encoder}) for encoder in ("convolution", "multiscale")),
    *((PLAIN, {"history_weeks": weeks}) for weeks in (8, 26)),
    *((PLAIN, {"exchange": exchange}) for exchange in EXCHANGES),
    *((PLAIN, {"features": (*NetworkRecipe().features, feature)}) for feature in FEATURES),
    (PLAIN, {"head": "sampled"}),
    (PLAIN, {"depth": 3}),
    (PLAIN, BOOSTED),
    *(
        (PLAIN | BOOSTED, change)
        for change in ({"trees": 4}, {"leaves": 3}, {"shrinkage": 0.2}, {"boosting_rows": 5000})
    ),
    (PLAIN, {"head_blocks": 2}),
    (PLAIN, {"covariates": ["thermometers"]}),
    (PLAIN, {"extra_epidemics": ["old flu"]}),
    (PLAIN, {"pretraining_signal": "old flu", "pretraining_epochs": 1}),
    (PLAIN, {"pathogens": ["flu", "rsv"]}),
    *((BY_TARGET, {"exchange": exchange}) for exchange in TARGET_EXCHANGES),
    *((BY_TARGET, {"head_sharing": sharing}) for sharing in ("pathogen", "target")),
    *((BY_TARGET, {"fit_by": fit_by}) for fit_by in ("pathogen", "target")),
    (BY_TARGET, {"transform": "square_root"}),
    (BY_TARGET, {"loss": "transformed"}),
    (BY_TARGET, {"log_loss_weight": 0.5}),
    (BY_TARGET | {"history_source": "artificial"}, {"reconstruction_labels": True}),
    (SAMPLED, {"noise": "local"}),
    (SAMPLED, {"head_blocks": 2}),
    (SAMPLED | {"history_source": "reported"}, {"features": ["known_final"]}),
    (SAMPLED | {"history_source": "reported", "features": ["known_final"]}, {"two_stage": True}),
]
TRAINING = [
    {"history_source": "reported"},
    {"history_source": "artificial"},
    {"training_window": 2},
    {"first_season": "2024-25"},
    {"equal_seasons": True},
    {"half_life_weeks": 20},
    {"mask_newest_share": 0.5},
    {"mask_ed_share": 0.5},
    {"late_ed_share": 0.5},
    {"mask_location_share": 0.5},
    {"speed_sd": 0.3},
    {"size_sd": 0.3},
    {"clock_jitter_weeks": 8},
    {"peak_emphasis": 1},
    {"national_weight": 0.9},
    {"schedule": "constant"},
]


def fitted(fields, seeds=(0,)):
    recipe = worlds.tiny_recipe(**fields)
    panel = worlds.panel_for(recipe)
    job = prepare(recipe, Fold.of(panel, recipe), seeds)
    return [fit for _, fit in fit_jobs([job])], [correction.corrector for correction in job.corrections], panel


@pytest.fixture(scope="module")
def flu_quantiles():
    known = {}

    def of(fields):
        if repr(fields) not in known:
            fits, correctors, panel = fitted(fields)
            known[repr(fields)] = Forecaster(fits, correctors).forecast(panel)[0].quantiles[0]
        return known[repr(fields)]

    return of


def assert_contract(fields, folder):
    (fit,), (corrector,), panel = fitted(fields)
    (forecast,) = Forecaster([fit], [corrector]).forecast(panel)
    assert forecast.is_given.all()
    assert (forecast.paths is not None) == fit.recipe.has_paths
    national = forecast.median[:, 0, 0] / panel.values[-1, : len(forecast.median), 0]
    assert ((national > 0.4) & (national < 2.5)).all(), "a barely trained network stays near the last value"

    (folder / "fit").mkdir()
    fit.save(folder / "fit")
    corrector.save(folder)
    (again,) = Forecaster([Families().load(folder / "fit")], [Corrector.load(folder)]).forecast(panel)
    np.testing.assert_array_equal(again.quantiles, forecast.quantiles)
    np.testing.assert_array_equal(again.paths, forecast.paths)
    return forecast


@pytest.mark.parametrize(("base", "change"), ARCHITECTURES, ids=lambda fields: ",".join(map(str, fields.values())))
def test_an_architecture_fits_saves_loads_and_differs_from_its_base(base, change, flu_quantiles, tmp_path):
    forecast = assert_contract(base | change, tmp_path)
    assert not np.array_equal(forecast.quantiles[0], flu_quantiles(base))


@pytest.mark.parametrize("change", TRAINING, ids=str)
def test_a_training_choice_changes_the_forecast(change, flu_quantiles):
    assert not np.array_equal(flu_quantiles(PLAIN | change), flu_quantiles(PLAIN))


@pytest.mark.parametrize("path", sorted(BUILT_IN_RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_a_named_recipe_keeps_the_contract(path, tmp_path):
    if members := read_toml(path).get("members"):
        assert all((BUILT_IN_RECIPES / f"{member}.toml").exists() for member in members)
        return
    recipe = built_in_recipe(path.stem)
    recipe.narrow(Problem.from_file(BUILT_IN_PROBLEM))
    if not isinstance(recipe, LearnedRecipe):  # test_families.py has the other families
        return
    in_this_world = {
        "covariates": ["thermometers"] if recipe.covariates else [],
        "extra_epidemics": ["old flu"] if recipe.extra_epidemics else [],
        "pretraining_signal": "old flu" if recipe.further_signals else None,
        "pretraining_epochs": 1,
    }
    assert_contract(recipe.model_dump() | worlds.TINY | in_this_world, tmp_path)


@pytest.mark.parametrize("head", ["quantile", "sampled"])
def test_training_beats_an_untrained_network_on_a_later_round(head, world):
    def error(epochs):
        fits, correctors, _ = fitted(PLAIN | {"head": head, "epochs": epochs, "steps_per_epoch": 10, "width": 32})
        errors = []
        for origin in world.weeks[-12:-4:2]:
            panel = worlds.panel(origin)
            (forecast,) = Forecaster(fits, correctors).forecast(panel)
            observed = world.release(world.weeks[-1])[world.weeks.index(origin) + 3]
            errors.append(np.nanmean(abs(np.log1p(forecast.median[:3, :, 2]) - np.log1p(observed[:3]))))
        return np.mean(errors)

    assert error(25) < 0.75 * error(1)


def test_samples_drawn_a_few_at_a_time_are_those_drawn_at_once(monkeypatch):
    fits, correctors, panel = fitted(PLAIN | {"head": "sampled", "noise": "local"})
    monkeypatch.setattr(heads, "CACHED_VALUES", 1 << 40)
    (at_once,) = Forecaster(fits, correctors).forecast(panel)
    monkeypatch.setattr(heads, "CACHED_VALUES", 1)
    np.testing.assert_allclose(Forecaster(fits, correctors).forecast(panel)[0].paths, at_once.paths, rtol=1e-4)


def test_sample_paths_are_joint_across_horizons_and_locations():
    fits, correctors, panel = fitted(PLAIN | {"head": "sampled", "epochs": 15, "steps_per_epoch": 10})
    paths = Forecaster(fits, correctors).forecast(panel, paths=200)[0].paths[0]
    assert np.corrcoef(paths[0, 2], paths[0, 3])[0, 1] > 0.5
    assert np.corrcoef(paths[0, 3], paths[2, 3])[0, 1] > 0.5


def test_a_series_with_no_history_is_omitted_and_an_empty_window_starts_from_the_nation():
    fits, correctors, panel = fitted(PLAIN)
    gappy = panel.between(panel.weeks[0], panel.last_week)
    gappy.values[:, 3, 1] = np.nan
    gappy.values[-12:, 3, 2] = np.nan
    (forecast,) = Forecaster(fits, correctors).forecast(gappy)
    assert np.argwhere(~forecast.is_given).tolist() == [[3, 1]]
    assert forecast.median[3, 2, 0] == pytest.approx(panel.values[-1, 3, 0], rel=0.3)


def test_the_calibrated_view_keeps_the_median_and_needs_a_validation_fit():
    fits, correctors, panel = fitted(PLAIN | {"forecast_view": "calibrated"})
    calibrated, corrected = (Forecaster(fits, correctors).forecast(panel, view)[0] for view in (None, "corrected"))
    np.testing.assert_allclose(calibrated.median, corrected.median, rtol=1e-4)
    assert not np.allclose(calibrated.quantiles, corrected.quantiles, rtol=0.02)
    with pytest.raises(ChromantisError, match="needs a validation fit"):
        Forecaster(*fitted(PLAIN)[:2]).forecast(panel, "calibrated")
