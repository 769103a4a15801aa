"""A stored result is reused for as long as its inputs stay the same, and no longer."""

import shutil

import pandas as pd
import pytest
import tomlkit

from chromantis_assets.api import Project
from chromantis_assets.backtests.results import Backtest, task_scores_file, write_hub_files
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.track_record import COMPARED, score_earlier
from chromantis_assets.reports.backtest_page import add_backtest_page
from chromantis_assets.reports.study_text import describe_study
from chromantis_assets.scoring.folder_scores import score_folder, score_frame
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.ensembles import Seeds, ensemble
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.studies.definition import ResolvedStudy
from chromantis_assets.studies.results import current_studies, rank_study, save_study
from chromantis_models.core.config import read_toml
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.forecaster import Forecaster
from tests import feeds, production_worlds, worlds

KEY = FoldKey(recipe="one", period=worlds.SEASON)
pytestmark = pytest.mark.xdist_group("stored results")


@pytest.fixture(scope="module")
def backtested(ingested_home, tmp_path_factory):
    home = Home(shutil.copytree(ingested_home.path, tmp_path_factory.mktemp("results") / "home"))
    worlds.save_recipe(home, "one", seeds=1, corrector_model="chain_ladder")
    forecasts = Project(home.path).backtest(worlds.SEASON, "one").forecasts
    save_study(home, ResolvedStudy(name="s", seasons=[worlds.SEASON], seeds=1, recipes={"a": "one"}, control="a"))
    rank_study(Workspace.open(home), "s")
    return home, forecasts


@pytest.fixture
def home(backtested, tmp_path):
    return Home(shutil.copytree(backtested[0].path, tmp_path / "home"))


def change_problem(home, table, **fields):
    problem = read_toml(home.path / "problem.toml")
    problem[table] = problem.get(table, {}) | fields
    (home.path / "problem.toml").write_text(tomlkit.dumps(problem))


def plan_of(home, key=KEY):
    (plan,) = FoldPlan.of_members(Workspace.open(home), key)
    return plan


def stored_names(home):
    workspace = Workspace.open(home)
    pooled, flat = ensemble(workspace, KEY, Seeds()), plan_of(home, KEY.for_recipe("baseline"))
    return (
        pooled.path,
        task_scores_file(workspace, KEY, pooled),
        flat.forecasts_file(0),
    )


def ingest_release(home, mirror, released, week):
    rows = feeds.csv("date,location,issued,ill", f"{week},06,{released},123456")
    (home.path / "late.csv").write_bytes(rows)
    table = {"name": "late", "path": "late.csv", "release_day": "issued", "values": {"ill": production_worlds.FLU}}
    feeds.declare(home, tables=[table])
    ingest(plan_ingest(home, mirror))


def test_a_later_release_and_another_seasons_deadline_keep_forecasts_and_scores(home, mirror):
    before, state = stored_names(home), Workspace.open(home).state
    ingest_release(home, mirror, "2026-09-16", "2026-09-12")
    assert Workspace.open(home).state != state
    (home.path / "deadlines.toml").write_text("[flusight]\n2026-12-26 = 2026-12-28")
    assert stored_names(home) == before


def test_a_release_that_a_round_could_see_renames_the_forecasts_and_not_the_fit(home, mirror):
    before = plan_of(home)
    fit, forecasts = before.fits[0].fit_folder(0), before.forecasts_file(0)
    ingest_release(home, mirror, "2025-12-23", "2025-12-20")
    assert plan_of(home).fits[0].fit_folder(0) == fit
    assert plan_of(home).forecasts_file(0) != forecasts


def test_after_a_release_only_the_rounds_that_saw_it_are_forecast_again(home, mirror, monkeypatch):
    forecast, days = Forecaster.forecast, []

    def counted(forecaster, panel, *others):
        days.append(panel.last_week + WEEK)
        return forecast(forecaster, panel, *others)

    monkeypatch.setattr(Forecaster, "forecast", counted)
    ingest_release(home, mirror, "2025-12-23", "2025-12-20")
    updated = Project(home.path).backtest(worlds.SEASON, "one").forecasts
    assert days == [worlds.ROUND_WITHOUT_RELEASE]  # by the next, the hub has a value, which ranks first
    shutil.rmtree(home.paths.forecasts)
    pd.testing.assert_frame_equal(
        updated, Project(home.path).backtest(worlds.SEASON, "one").forecasts, check_exact=True
    )
    assert sorted(days[1:]) == worlds.ROUNDS


def test_an_upgrade_that_keeps_the_fits_forecasts_again_with_them(home, monkeypatch):
    before = plan_of(home)
    fit, forecasts = before.fits[0].fit_folder(0), before.forecasts_file(0)
    monkeypatch.setattr("chromantis_assets.stages.plans.model_code_digest", lambda: "newer code")
    assert plan_of(home).fits[0].fit_folder(0) == fit
    assert plan_of(home).forecasts_file(0) != forecasts


@pytest.mark.parametrize(("closing_day", "sees_a_revision"), [("2025-12-11", False), ("2025-12-17", True)])
def test_an_extension_renames_the_forecasts_only_if_the_round_sees_more(home, closing_day, sees_a_revision):
    before = plan_of(home).forecasts_file(0)
    (home.path / "deadlines.toml").write_text(
        "".join(f"[{hub}]\n2025-12-13 = {closing_day}\n" for hub in home.problem.hubs)
    )
    assert (plan_of(home).forecasts_file(0) != before) == sees_a_revision


def test_prescribed_inputs_are_named_by_their_draws(home):
    key = KEY.model_copy(update={"replay": "prescribed"})
    before = plan_of(home).forecasts_file(0), plan_of(home, key).forecasts_file(0)
    change_problem(home, "evaluation", draws=2)
    assert plan_of(home).forecasts_file(0) == before[0]
    assert plan_of(home, key).forecasts_file(0) != before[1]


def test_a_fit_is_named_by_the_national_weight_that_it_was_trained_with(home):
    worlds.save_recipe(home, "fixed", national_weight=0.1)
    fit, fixed = plan_of(home).fits[0], plan_of(home, KEY.for_recipe("fixed")).fits[0].fit_folder(0)
    assert fit.fit_folder(0).exists()
    change_problem(home, "scoring", national_weight=0.7)
    assert not plan_of(home).fits[0].fit_folder(0).exists()
    assert plan_of(home, KEY.for_recipe("fixed")).fits[0].fit_folder(0) == fixed


class Pages(dict):
    def add_data(self, payload):
        return ""

    def add_page(self, name, **content):
        self[name] = content


def test_the_report_follows_a_change_of_scoring_without_a_refit(home, backtested):
    before = current_studies(Workspace.open(home))[0].ranking["pooled"].item()
    change_problem(home, "scoring", months=[1], national_weight=0.7, unscored_locations=["06"])
    workspace, pages = Workspace.open(home), Pages()
    expected = Project(home.path).score(backtested[1]).composites["composite"].item()
    assert expected != pytest.approx(before)
    add_backtest_page(pages, workspace, Backtest.all(home))
    composites = pages["backtests"]["seasons"][0]["composites"].set_index("model")["composite"]
    assert composites["simulated-one"] == pytest.approx(expected)
    assert current_studies(workspace)[0].ranking["pooled"].item() == pytest.approx(expected)


def test_an_outdated_ranking_whose_forecasts_are_gone_is_withheld(home):
    shutil.rmtree(home.path / "forecasts")
    change_problem(home, "scoring", national_weight=0.7)
    (study,) = current_studies(Workspace.open(home))
    assert study.ranking["mean"].isna().all()
    assert "Run the study again" in describe_study(study)


def test_the_backtest_the_study_the_report_and_the_api_give_the_figures_of_score(home, backtested, tmp_path):
    workspace, pages, backtest = Workspace.open(home), Pages(), Backtest.load(home, KEY)
    write_hub_files(workspace, KEY, backtest.forecasts, tmp_path / "out")
    scores = score_folder(workspace.archive, tmp_path / "out")
    composite = scores.composites["composite"].item()

    for other in (Scorer(workspace.archive).compare(backtest.tasks), Project(home.path).score(backtested[1])):
        pd.testing.assert_frame_equal(other.targets.drop(columns="model"), scores.targets.drop(columns="model"))
        assert other.composites["composite"].item() == pytest.approx(composite)

    add_backtest_page(pages, workspace, [backtest])
    season = pages["backtests"]["seasons"][0]
    board = season["board"][season["board"]["model"] == backtest.model].reset_index()
    pd.testing.assert_frame_equal(board[scores.targets.columns], scores.targets)
    assert season["composites"].set_index("model").loc[backtest.model, "composite"] == pytest.approx(composite)

    (ranked,) = rank_study(workspace, "s").ranking.to_dict("records")
    assert [ranked["mean"], ranked["pooled"]] == pytest.approx([composite, composite])
    for coverage in ("coverage_50", "coverage_95"):
        assert ranked[coverage] == pytest.approx(scores.targets[coverage].mean())


def test_the_wednesday_summary_gives_the_figures_of_score(home):
    production_worlds.forecast(home, worlds.ROUNDS[0], recipe="baseline")
    workspace = Workspace.open(home)
    scores = score_frame(workspace.archive, Submission.of(home, worlds.ROUNDS[0]).rows())
    summary = score_earlier(workspace, worlds.ROUNDS[1])
    pd.testing.assert_frame_equal(summary[COMPARED], scores.targets[COMPARED])
