"""Nothing published after a deadline may reach that round's forecast."""

import copy
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from chromantis_assets.backtests import results
from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.simulation.demo import simulated_home
from chromantis_assets.simulation.mirror import write_mirror
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages import training
from chromantis_assets.stages.ensembles import Seeds, ensemble
from chromantis_assets.stages.forecasting import forecast_rounds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.panels import Panels
from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.weeks import WEEK
from chromantis_models.examples.folds import Fold
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.revisions.jobs import prepare
from tests import worlds

ROUND = worlds.ROUNDS[1]
EVERY_STAGE = {
    "actual_share": 0.5,
    "history_correction": True,
    "features": ["season", "population", "peak", "revisions", "national_mean"],
    "refit_weeks": 1,
    "seeds": 1,
}


def home_with(world, origins, folder):
    write_mirror(folder / "mirror", world, origins, worlds.ROUNDS)
    home = simulated_home(folder / "home", world.problem)
    ingest(plan_ingest(home, folder / "mirror"))
    return home


@pytest.fixture(scope="module")
def later_releases_deleted(world, tmp_path_factory):
    return home_with(world, [origin for origin in worlds.ORIGINS if origin < ROUND], tmp_path_factory.mktemp("deleted"))


@pytest.fixture(scope="module")
def later_releases_changed(world, tmp_path_factory):
    """They revise every week, back to the first."""
    changed = copy.copy(world)
    changed.release = lambda origin: world.release(origin) * (2 if origin >= ROUND else 1)
    return home_with(changed, worlds.ORIGINS, tmp_path_factory.mktemp("changed"))


def files_of_the_round(home, out, recipe="checked"):
    worlds.save_recipe(home, recipe, **EVERY_STAGE)
    workspace, key = Workspace(home, state=str(out)), FoldKey(recipe=recipe, period=worlds.SEASON)
    (plan,) = FoldPlan.of_members(workspace, key)
    training.train([(fit, [0]) for fit in plan.fits])
    forecast_rounds(plan, [0])
    results.write_hub_files(workspace, key, ensemble(workspace, key, Seeds()), out)
    files = {path.relative_to(out): path.read_bytes() for path in out.rglob(f"{ROUND}-*.csv")}
    assert len(files) == 3
    return files


def test_later_releases_cannot_change_a_rounds_files(home, later_releases_deleted, later_releases_changed, tmp_path):
    expected = files_of_the_round(home, tmp_path / "all")
    assert files_of_the_round(later_releases_deleted, tmp_path / "deleted") == expected
    assert files_of_the_round(later_releases_changed, tmp_path / "changed") == expected


@pytest.mark.parametrize("door", ["published", "training"])
def test_that_check_fails_when_a_leak_is_planted(door, home, later_releases_deleted, tmp_path, monkeypatch):
    honest = getattr(Panels, door)
    monkeypatch.setattr(Panels, door, lambda self, deadline, *weeks: honest(self, deadline + WEEK, *weeks))
    assert files_of_the_round(home, tmp_path / "all") != files_of_the_round(
        later_releases_deleted, tmp_path / "deleted"
    )


def test_a_source_with_no_release_yet_lends_only_old_weeks_and_only_to_training(ingested_home):
    panels = Panels(Calendar(Archive(ingested_home)), ingested_home.problem.model_copy(update={"auxiliary": ()}), 8)
    cutoff, origin = datetime(2025, 1, 8, 23, tzinfo=UTC), date(2025, 1, 4)
    assert origin < worlds.ORIGINS[0]
    panels._populations = lambda deadline: np.ones(len(worlds.LOCATIONS), np.float32)
    lent = panels.training(cutoff, origin)
    assert lent.panel.weeks[np.flatnonzero(lent.panel.observed.any(axis=(1, 2)))[-1]] == date(2024, 10, 12)
    assert lent.borrowed_cells >= lent.panel.observed.sum() > 0
    assert np.isnan(lent.panel.reports).all()
    assert not panels.published(cutoff, origin).observed.any()
    assert panels.training(datetime(2025, 6, 1, tzinfo=UTC), date(2025, 5, 24)).borrowed_cells == 0


HELD_OUT = "2024-25"


def everything_fitted(panel, recipe, reference=None):
    job = prepare(recipe, Fold.of(panel, recipe, HELD_OUT, reference), [0])
    ((_, fit),) = fit_jobs([job])
    correction = job.corrections[0]
    return [
        job.fold.digest,
        vars(job.bank),
        correction.histories,
        correction.corrector.residuals,
        fit.arrays["scales"],
        fit.weights,
    ]


def with_another_held_out_season(panel):
    """Every value of the season, every report of one, and every report made during it."""
    weeks = panel.seasons == HELD_OUT
    generator = np.random.default_rng(0)
    is_of_season = np.isnan(panel.without(weeks).reports)
    return replace(
        panel,
        values=np.where(weeks[:, None, None], panel.values * 1.5, panel.values),
        reports=np.where(
            is_of_season, panel.reports * generator.uniform(0.5, 1, panel.reports.shape), panel.reports
        ).astype(np.float32),
    )


def test_a_held_out_season_reaches_no_input_label_scale_donor_or_pair():
    recipe = worlds.tiny_recipe(**EVERY_STAGE, error_seasons="all", patience=1, schedule="constant")
    panel = worlds.panel_for(recipe)
    fold = Fold.of(panel, recipe, HELD_OUT)
    of_season = fold.panel.seasons == HELD_OUT
    assert not fold.panel.observed[of_season].any()
    assert np.isnan(fold.panel.reports[of_season]).all()
    assert np.isnan(fold.panel.reports[np.flatnonzero(of_season)[-1] + 3, ..., 3:]).all()
    assert fold.training_seasons == ["2022-23", "2023-24", "2025-26"]
    np.testing.assert_equal(
        everything_fitted(with_another_held_out_season(panel), recipe), everything_fitted(panel, recipe)
    )


def test_error_reference_lets_it_in_and_the_plan_says_so(home):
    recipe = worlds.tiny_recipe(error_reference=HELD_OUT, corrector_model="chain_ladder")
    panel = worlds.panel_for(recipe)
    other = with_another_held_out_season(panel)
    weights = [everything_fitted(version, recipe, version)[-1] for version in (panel, other)]
    assert any((weights[0][name] != weights[1][name]).any() for name in weights[0])

    workspace, key = Workspace.open(home), FoldKey(recipe="tiny", period=worlds.SEASON)
    earlier = FoldPlan(workspace, key, recipe)
    assert (earlier.notes, earlier.fits[0].fold.reference.last_week) == ([], worlds.ROUNDS[0] - WEEK)
    (note,) = FoldPlan(workspace, key, recipe.model_copy(update={"error_reference": worlds.SEASON})).notes
    assert note.startswith("Hindsight")


@pytest.mark.parametrize("days_late", [-1, 1])
def test_pretrained_weights_from_after_the_cutoff_are_hindsight(home, monkeypatch, days_late):
    workspace, key = Workspace.open(home), FoldKey(recipe="tiny", period=worlds.SEASON)
    recipe = worlds.tiny_recipe()
    published = FoldPlan(workspace, key, recipe).fits[0].cutoff + timedelta(days=days_late)
    monkeypatch.setattr(type(recipe), "weights_cutoff", lambda self: published)
    plan = FoldPlan(workspace, key, recipe)
    assert plan.has_hindsight == (days_late > 0)
    assert (f"weights date from {published:%Y-%m-%d}" in " ".join(plan.notes)) == plan.has_hindsight
