"""One contract for every family, ours and a user's, and what a user can do with theirs."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from chromantis_assets.api import Project
from chromantis_assets.hubs.rows import quantile_rows
from chromantis_assets.production import watch
from chromantis_assets.production.alerts import collected_alerts
from chromantis_assets.production.reproduction import reproduce
from chromantis_assets.stages.names import fit_name
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK
from chromantis_models.examples.folds import Fold
from chromantis_models.families.baseline import baseline_forecast
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.families.forecaster import Forecaster
from chromantis_models.families.network.recipe import NetworkRecipe
from chromantis_models.families.registry import BUILT_IN, Families
from chromantis_models.revisions.jobs import prepare
from tests import commands, manual, tiny_chronos, worlds
from tests.production_worlds import forecast, set_up_production, wednesday

(EXAMPLE,) = manual.blocks("tasks/add-model.md", "python")
DEFAULTS = Path(__file__).with_name("family_defaults.json")
DAY = worlds.ROUNDS[0]
QUICK = {"corrector_model": "chain_ladder"}
RECIPES = {
    "quantile network": QUICK | worlds.TINY,
    "sampled network": QUICK | worlds.TINY | {"head": "sampled"},
    "boosting": QUICK | worlds.TINY | {"family": "boosting"},
    "pretrained": {"family": "pretrained", "tuning_steps": 3},
    "growth": {"family": "growth"},
    "ridge": QUICK | {"family": "sklearn", "regressor": "Ridge", "rows": 1000, "parameters": {"alpha": 3000}},
    "quantile regressor": QUICK
    | {"family": "sklearn", "regressor": "HistGradientBoostingRegressor", "rows": 1000}
    | {"parameters": {"loss": "quantile", "max_iter": 3}, "quantile_parameter": "quantile"},
    "baseline": {"family": "baseline"},
    "chronos2": {"family": "chronos2", "folder": "chronos", "context_weeks": 8},
    "hub files": {"family": "hub_files", "folder": "theirs"},
    "the manual's": {"family": "trend"},
    "the manual's, corrected": QUICK | {"family": "corrected_trend"},
}


def add_users_models(home):
    """The manual's family, the same with corrected reports, weights, and another model's files for a round."""
    home.paths.families.mkdir()
    (home.paths.families / "trend.py").write_text(EXAMPLE)
    (home.paths.families / "corrected_trend.py").write_text(re.sub(r"\bRecipe\b", "RevisedRecipe", EXAMPLE))
    tiny_chronos.write(home.path / "chronos")
    write_their_file(home, DAY)
    return home


def write_their_file(home, day, factor=1):
    flat = baseline_forecast(worlds.panel(day - WEEK))
    (path := home.path / "theirs" / f"{day}-their-model.csv").parent.mkdir(exist_ok=True)
    quantile_rows(replace(flat, quantiles=factor * flat.quantiles)).to_pandas().to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def users_home(ingested_home, tmp_path_factory):
    return add_users_models(Home(shutil.copytree(ingested_home.path, tmp_path_factory.mktemp("users") / "home")))


@pytest.fixture
def home(users_home, tmp_path):
    return Home(shutil.copytree(users_home.path, tmp_path / "home"))


def recipe_in(home, fields):
    book = RecipeBook(home)
    return book[book.define("recipe", fields, {}, home.path, "The recipe")]


@pytest.fixture(scope="module", params=RECIPES)
def fitting(request, users_home):
    """A family's recipe, and a function from a seed to its predictor and any correction models."""
    recipe, families = recipe_in(users_home, RECIPES[request.param]), RecipeBook(users_home).families
    panel = worlds.panel_for(recipe)

    def fit(seed):
        if not recipe.learns:
            return families.of(recipe).predictor(recipe=recipe, problem=panel.problem, seed=0), []
        job = prepare(recipe, Fold.of(panel, recipe), [seed])
        ((_, predictor),) = fit_jobs([job], families=families)
        return predictor, [correction.corrector for correction in job.corrections]

    return fit, families, panel, fit(3)


def forecast_of(predictor, correctors, panel):
    (made,) = Forecaster([predictor], correctors).forecast(panel)
    return made


def test_a_family_forecasts_every_task_in_order_and_near_the_last_value(fitting):
    _, _, panel, (predictor, correctors) = fitting
    problem = panel.problem
    for made in (forecast_of(predictor, correctors, panel), predictor.forecast(panel)):
        shape = (len(problem.targets), len(problem.locations), len(problem.horizons))
        assert (made.reference_date, made.quantiles.shape) == (DAY, (*shape, len(problem.quantile_levels)))
        assert made.is_given.all()
        assert (np.diff(made.quantiles) >= 0).all()
        assert (made.quantiles[:, 0, :, -1] > made.quantiles[:, 0, :, 0]).all()
        assert made.paths is not None or not predictor.recipe.has_paths
        np.testing.assert_allclose(np.log(made.median[:, 0, 0] / panel.values[-1, : shape[0], 0]), 0, atol=1)


def test_a_saved_fit_is_no_pickle_and_forecasts_the_same(fitting, tmp_path):
    _, families, panel, (predictor, correctors) = fitting
    predictor.save(tmp_path)
    assert {file.suffix for file in tmp_path.iterdir()} <= {".json", ".safetensors", ".txt", ".skops"}
    before, after = (forecast_of(own, correctors, panel) for own in (predictor, families.load(tmp_path)))
    np.testing.assert_array_equal(after.quantiles, before.quantiles)
    np.testing.assert_array_equal(after.paths, before.paths)


def test_the_same_seed_gives_the_same_forecast(fitting):
    fit, _, panel, first = fitting
    np.testing.assert_array_equal(forecast_of(*fit(3), panel).quantiles, forecast_of(*first, panel).quantiles)


@pytest.fixture(scope="module")
def home_without_later_releases(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    return add_users_models(worlds.ingested(folder, world, [week for week in worlds.ORIGINS if week < DAY], [DAY]))


@pytest.mark.parametrize("name", RECIPES)
def test_later_releases_change_nothing_in_a_familys_first_round(
    name, users_home, home_without_later_releases, monkeypatch
):
    def first_round(home):
        monkeypatch.chdir(home.path)
        rows = Project(home.path).backtest(worlds.SEASON, RECIPES[name], seeds=1).forecasts
        return rows[rows["reference_date"] == pd.Timestamp(DAY)].reset_index(drop=True)

    rows = first_round(users_home)
    assert len(rows)
    pd.testing.assert_frame_equal(rows, first_round(home_without_later_releases))


def test_a_family_that_asks_for_corrected_reports_forecasts_from_them(users_home):
    plain, corrected = (Project(users_home.path).backtest(worlds.SEASON, RECIPES[name]) for name in list(RECIPES)[-2:])
    medians = [
        rows.forecasts.query("output_type_id == 0.5 and target.str.contains('hosp')") for rows in (plain, corrected)
    ]
    assert medians[1]["value"].sum() > 1.02 * medians[0]["value"].sum(), "the newest reports fall short"


def test_training_histories_carry_artificial_errors(users_home):
    recipe = recipe_in(users_home, RECIPES["the manual's, corrected"])
    job = prepare(recipe, Fold.of(worlds.panel(), recipe), [0])
    histories = job.training_histories(0)
    assert histories.shape == (*job.panel.values.shape, recipe.history_weeks)
    assert np.nansum(histories[:, 0, :, 0]) < 0.98 * np.nansum(job.panel.values[:, 0])


def test_the_manuals_example_is_short():
    assert len(EXAMPLE.splitlines()) < 40


def test_a_users_family_is_backtested_studied_mixed_released_and_submitted(home, tmp_path):
    set_up_production(home)
    (home.path / "trend.toml").write_text("family = 'trend'\ndamping = 0.6")
    (home.path / "theirs.toml").write_text("family = 'hub_files'\nfolder = 'theirs'")
    (home.path / "all.toml").write_text("members = { tiny_paths = 1, 'trend.toml' = 1, 'theirs.toml' = 1 }\nepochs = 1")
    study = "seasons = ['2025-26']\nseeds = 1\n[recipes]\ntrend.family = 'trend'\n[grid]\ndamping = [0.2, 0.8]"
    (home.path / "dampings.toml").write_text(study)

    def run(*arguments):
        return commands.run(home, *arguments, folder=home.path)

    said = run("backtest", "--season", worlds.SEASON, "--recipe", "all.toml", "--out", tmp_path / "backtest")
    assert all(text in said for text in ("composite 2025-26", "trend: 1 seeds", "no forecast for 3 of 4 rounds"))
    assert "damping=0.8" in run("study", "dampings.toml")
    run("release", "create", "--round", DAY, "--recipe", "all.toml")
    run("forecast", "--round", DAY, "--out", tmp_path / "out")
    assert len(list((tmp_path / "out").rglob("*.csv"))) == 3
    assert "came out the same" in run("reproduce", "--round", DAY)


def test_an_edit_to_a_users_family_gives_new_fits_and_a_note_on_its_release(home):
    project, file = Project(home.path), home.paths.families / "trend.py"
    release, before = project.fit({"family": "trend"}, as_of=DAY), set(home.paths.fits.iterdir())
    file.write_text(EXAMPLE.replace("= 0.5", "= 0.9"))
    project.fit({"family": "trend"}, as_of=DAY)
    assert len(set(home.paths.fits.iterdir()) - before) == 1
    assert "The code of the family trend has changed" in " ".join(
        forecast(home, DAY, release=release.name).record.notes
    )


def test_a_family_comes_from_an_installed_package(tmp_path, monkeypatch):
    (tmp_path / "our_trend.py").write_text(EXAMPLE)
    (info := tmp_path / "our_trend-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: our-trend\nVersion: 1.0")
    (info / "entry_points.txt").write_text("[chromantis.families]\ninstalled = our_trend:Trend")
    monkeypatch.syspath_prepend(tmp_path)
    assert recipe_in(Home(tmp_path / "home"), {"family": "installed", "damping": 0.1}).damping == 0.1


def test_a_members_file_is_read_as_given_and_its_arrival_calls_for_a_new_run(home):
    set_up_production(home)
    (home.paths.recipes / "theirs.toml").write_text("family = 'hub_files'\nfolder = '../theirs'")
    (home.paths.recipes / "mixed.toml").write_text("members = { tiny_quantiles = 1, theirs = 1 }")
    day = worlds.ROUNDS[1]
    with collected_alerts() as alerts:
        alone = forecast(home, day)
    assert (alone.record.absent_members, [one.kind for one in alerts]) == (("theirs",), ["data"])

    inputs, path = watch.inputs_digest(Workspace.open(home), day), write_their_file(home, day, factor=2)
    assert watch.inputs_digest(Workspace.open(home), day) != inputs
    mixed = forecast(home, day, wednesday(day, 18))
    assert (mixed.record.absent_members, mixed.record.release) == ((), alone.record.release)
    assert mixed.rows()["value"].sum() > 1.2 * alone.rows()["value"].sum()
    reproduce(home, mixed)

    keys = ["target", "location", "horizon", "output_type_id"]
    ours = Project(home.path).backtest(worlds.SEASON, "theirs").forecasts.query(f"reference_date == '{day}'")
    both = ours.merge(pd.read_csv(path, dtype={"location": str}), on=keys)
    assert len(both) == len(ours)
    np.testing.assert_allclose(both["value_x"], both["value_y"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"family": "trnd"}, "no family 'trnd'. Choose one of network, .*trend"),
        ({"family": "trend", "dampng": 1}, "did you mean 'damping'"),
        ({"family": "trend", "epochs": 1}, "unknown field 'epochs'"),
        ({"family": "baseline", "seeds": 3}, "learns nothing, so it takes no seeds"),
        ({"base": "paths", "family": "boosting"}, "leave head alone"),
        ({"base": "default", "epocs": 1}, "did you mean 'epochs'"),
        ({"family": "sklearn", "regressor": "Rigde"}, "did you mean 'Ridge'"),
        ({"family": "sklearn", "regressor": "Ridge", "parameters": {"alfa": 1}}, "unexpected keyword argument 'alfa'"),
        ({"family": "sklearn", "regressor": "Ridge", "parameters": {"alpha": -1}, **QUICK}, "Ridge cannot be fitted"),
        ({"family": "hub_files", "folder": "nowhere"}, "nowhere holds no hub files"),
        ({"family": "broken"}, r"broken.py, line 2, cannot be loaded \(ZeroDivisionError"),
        ({"family": "empty"}, "defines 0 subclasses of Family"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(home, fields, message):
    (home.paths.families / "broken.py").write_text("\n1 / 0")
    (home.paths.families / "empty.py").write_text("")
    with pytest.raises(ChromantisError, match=message):
        Project(home.path).backtest(worlds.SEASON, fields, seeds=1)


def test_a_fit_keeps_its_name_through_a_new_field_and_another_familys_settings(world, users_home):
    class WithNewField(NetworkRecipe):
        novelty: int = 3

    def name(recipe):
        return fit_name(Families().of(recipe), recipe, world.problem, "the data", seed=0)

    assert name(WithNewField(width=8)) == name(NetworkRecipe(width=8)) != name(WithNewField(width=8, novelty=4))
    trees = [recipe_in(users_home, {"base": "trees"} | change) for change in ({}, {"epochs": 7}, {"trees": 7})]
    assert name(trees[0]) == name(trees[1]) != name(trees[2])


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_default_changes_only_with_its_familys_version(name):
    """Fits are named by the fields that differ from the defaults. After raising a version, record the defaults anew."""
    family, recorded = BUILT_IN[name], json.loads(DEFAULTS.read_text())[name]
    fields = family.recipe.model_construct().model_dump(mode="json")
    assert family.code_version == recorded["code_version"]
    assert {field: fields[field] for field in recorded["defaults"] if field in fields} == {
        field: value for field, value in recorded["defaults"].items() if field in fields
    }
