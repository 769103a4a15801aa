"""The family `chronos2`, beyond the contract that every family meets."""

import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import safetensors.numpy

from chromantis_assets.api import Project
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import leading
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.baseline import baseline_forecast
from chromantis_models.families.chronos2 import weights
from chromantis_models.families.chronos2.family import LARGEST_GROUP, Chronos2Predictor, groups_of
from chromantis_models.families.chronos2.recipe import MODEL, Chronos2Recipe
from tests import production_worlds, tiny_chronos, worlds

DAY = worlds.ROUNDS[0]


@pytest.fixture
def folder(tmp_path):
    return tiny_chronos.write(tmp_path / "weights")


@pytest.fixture(scope="module")
def real_weights():
    """A module's fixture comes before `offline`, so only this may fetch."""
    try:
        return weights.fetched(MODEL)
    except ChromantisError as error:
        pytest.skip(str(error))


def fields(folder, **further):
    return {"base": "chronos2", "folder": str(folder)} | further


def forecast(panel, **settings):
    return Chronos2Predictor(Chronos2Recipe(**settings), panel.problem, 0).forecast(panel)


def test_the_real_model_is_fetched_by_name_and_beats_the_flat_baseline(real_weights):
    recipe = Chronos2Recipe(pathogens=("flu",))
    panel, later = (worlds.panel_for(recipe, week) for week in (DAY - WEEK, DAY + 10 * WEEK))
    outcome = leading(later.target_values, panel.problem.horizons)[len(panel.values) - 1]

    def pinball(made):
        errors = np.log(outcome[..., None] + panel.target_resolution[..., None, None])
        errors = errors - np.log(made.quantiles + panel.target_resolution[..., None, None])
        return np.nanmean(errors * (np.array(panel.problem.quantile_levels) - (errors < 0)))

    assert pinball(forecast(panel)) < pinball(baseline_forecast(panel))


def test_releases_share_one_copy_of_the_weights_and_need_no_other(home, folder):
    project = Project(home.path)
    release = project.fit(fields(folder), as_of=DAY, seeds=3)
    other = project.fit(fields(folder, power=0.5), as_of=worlds.ROUNDS[1])
    before = project.forecast(release, worlds.ROUNDS[1])
    assert len(list(home.paths.releases.rglob(weights.WEIGHTS_FILE))) == 1
    shutil.rmtree(folder)
    shutil.rmtree(home.paths.models)
    assert project.forecast(release, worlds.ROUNDS[1]).equals(before)
    assert not project.forecast(other, worlds.ROUNDS[1]).equals(before)


def test_a_mixtures_next_wednesday_needs_neither_the_folder_nor_a_new_release(home, folder):
    production_worlds.set_up_production(home)
    (home.paths.recipes / "general.toml").write_text(f"base = 'chronos2'\nfolder = '{folder}'")
    (home.paths.recipes / "mixed.toml").write_text("members = { baseline = 4, general = 1 }")
    first = production_worlds.forecast(home, DAY).record
    shutil.rmtree(folder)
    shutil.rmtree(home.paths.models)
    second = production_worlds.forecast(home, worlds.ROUNDS[1]).record
    assert (second.is_fallback, second.absent_members, second.release) == (False, (), first.release)


def test_a_fold_from_before_the_weights_says_hindsight_and_cannot_be_released(home, folder):
    project, later = Project(home.path), fields(folder, published=DAY)
    assert "Hindsight" not in project.backtest(worlds.SEASON, fields(folder)).method
    assert f"Hindsight: the pretrained weights date from {DAY}" in project.backtest(worlds.SEASON, later).method
    with pytest.raises(ChromantisError, match=f"cannot be released as of {DAY}.*weights date from"):
        project.fit(later, as_of=DAY)
    assert Chronos2Recipe().weights_cutoff().date() == date(2025, 10, 20)


def test_new_weights_in_the_folder_give_a_new_fit(home, folder):
    project = Project(home.path)
    before = project.fit(fields(folder), as_of=DAY)
    tiny_chronos.write(folder, seed=1)
    assert not project.forecast(project.fit(fields(folder), as_of=DAY), DAY).equals(project.forecast(before, DAY))


def test_a_series_without_history_is_omitted_and_only_a_groups_own_series_move_it(folder):
    panel = worlds.panel()
    pathogens = np.array([target.pathogen for target in panel.problem.targets])
    values = panel.values.copy()
    values[:, 0, 1] = np.nan
    before, after = (forecast(own, folder=str(folder)) for own in (panel, replace(panel, values=values)))
    assert np.argwhere(~after.is_given).tolist() == [[0, 1]]
    has_moved = ~np.isclose(after.median[:, 2], before.median[:, 2], rtol=1e-5, atol=0).all(-1)
    assert has_moved.tolist() == (pathogens == pathogens[0]).tolist()
    assert not forecast(replace(panel, values=values * np.nan), folder=str(folder)).is_given.any()


def test_a_large_group_is_dealt_out_with_each_locations_targets_together():
    targets = [{"name": name, "pathogen": "flu", "measure": name, "unit": "count"} for name in ("cases", "visits")]
    problem = Problem(targets=targets, locations=tuple(map(str, range(300))))
    groups = list(groups_of(problem, np.ones((2, 300), bool), "pathogen"))
    assert [len(locations) for _, locations in groups] == [120] * 5
    assert LARGEST_GROUP >= 120 == 2 * len(set(groups[0][1]))
    assert len({cell for group in groups for cell in zip(*group, strict=True)}) == 600


def cut_short(folder):
    (file := folder / weights.WEIGHTS_FILE).write_bytes(file.read_bytes()[:500])


def drop_a_layer(folder):
    arrays = safetensors.numpy.load_file(file := folder / weights.WEIGHTS_FILE)
    safetensors.numpy.save_file({name: own for name, own in arrays.items() if "block" not in name}, file)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "lacks config.json or model.safetensors. Correct the recipe's `folder`"),
        (cut_short, "holds no whole Chronos-2 model"),
        (drop_a_layer, "has no weights for"),
        (lambda folder: (folder / weights.CONFIG_FILE).write_text('{"architectures": ["T5"]}'), "architectures are"),
    ],
)
def test_a_folder_without_a_whole_model_is_refused_and_nothing_is_stored(home, folder, damage, message):
    damage(folder)
    with pytest.raises(ChromantisError, match=message):
        Project(home.path).fit(fields(folder), as_of=DAY)
    assert not list(home.path.rglob(weights.WEIGHTS_FILE))


def test_without_the_extra_the_mixture_is_refused_before_anything_is_fitted(home, monkeypatch):
    monkeypatch.setattr(weights, "find_spec", lambda name: None)
    with pytest.raises(ChromantisError, match=r'pip install "\.\[chronos\]"'):
        Project(home.path).backtest(worlds.SEASON, "default_chronos2")
    assert not home.paths.fits.exists()
    book = RecipeBook(home)
    assert book.members("default_chronos2").keys() - book.members("default").keys() == {"chronos2"}


def test_a_failed_download_names_the_way_around_it(monkeypatch):
    def unreachable(*arguments, **options):
        raise OSError("no route")

    monkeypatch.setattr("huggingface_hub.snapshot_download", unreachable)
    with pytest.raises(ChromantisError, match=r"cannot be fetched.*no route.*`folder`"):
        weights.fetched(MODEL)


def test_another_model_must_say_when_it_was_published():
    with pytest.raises(ChromantisError, match="set `published`"):
        Chronos2Recipe.from_fields({"model": "ours/tuned"}, "The recipe")
