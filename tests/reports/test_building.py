"""What goes into the pages, and the command that writes them."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.definitions.runner import open_instance
from chromantis_assets.production.submissions import Record, Submission
from chromantis_assets.reports.briefings import production_briefing
from chromantis_assets.reports.changes import largest_changes
from chromantis_assets.reports.error_check import ONLY_ARTIFICIAL, compare_errors
from chromantis_assets.reports.method_summary import summarize_method, summarize_study
from chromantis_assets.reports.names import describe_locations
from chromantis_assets.reports.notices import notices
from chromantis_assets.reports.report import write_report
from chromantis_assets.reports.vintages import Vintages
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.studies.results import StudyResult
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.network.recipe import NetworkRecipe
from tests import worlds

FLU = "wk inc flu hosp"
shares_a_backtest = pytest.mark.xdist_group("report")


def embedded(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text(encoding="utf-8"))[1])


@shares_a_backtest
def test_the_command_replaces_its_own_files_keeps_others_and_records_plots(chromantis, own_home, tmp_path):
    out = tmp_path / "my report"
    (out / "report-files").mkdir(parents=True)
    (out / "report-files" / "data-outdated.js").touch()
    (out / "notes.txt").write_text("mine")
    done = chromantis(own_home, "report", "--out", out, "--round", worlds.ROUNDS[1])
    assert done.stdout.splitlines()[-1] == f"Report: {out / 'index.html'}", done.stderr
    assert embedded(out / "index.html")["opens_on"] == str(worlds.ROUNDS[1])
    assert (out / "notes.txt").exists()
    assert not (out / "report-files" / "data-outdated.js").exists()
    with open_instance(own_home) as instance:
        (key,) = (key for key in instance.get_asset_keys() if key.path == ["report"])
        metadata = instance.get_latest_materialization_event(key).asset_materialization.metadata
    assert all("data:image/png" in metadata[name].value for name in ("forecast", "revisions"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "index.html is not part of a Chromantis report"),
        (["--out", "{}/new", "--round", "2020-01-04"], "No forecast"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(chromantis, home, tmp_path, arguments, message):
    (tmp_path / "index.html").write_text("my own site")
    done = chromantis(home, "report", "--out", tmp_path, *(argument.format(tmp_path) for argument in arguments))
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert message in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "index.html"]
    assert (tmp_path / "index.html").read_text() == "my own site"


@shares_a_backtest
def test_a_backtest_whose_recipe_is_gone_is_still_reported(own_home, tmp_path):
    (own_home.path / "recipes" / "tiny.toml").unlink()
    briefing = write_report(Workspace.open(own_home), tmp_path / "report").briefing
    assert briefing.forecast.is_given.all()


@shares_a_backtest
def test_a_damaged_backtest_is_named_and_left_out(own_home, tmp_path):
    Backtest.all(own_home)[0].forecasts.path.write_bytes(b"cut short")
    assert write_report(Workspace.open(own_home), tmp_path / "report").briefing is None
    (season,) = embedded(tmp_path / "report" / "backtests.html")["seasons"]
    assert "tiny@2025-26 is left out" in season["notes"][0]


@shares_a_backtest
def test_hindsight_is_named_with_its_share(backtested):
    (backtest,), (study,) = Backtest.all(backtested.home), StudyResult.all(backtested.home)
    assert not summarize_method(backtest.method)["hindsight"]
    assert not summarize_study(study)["hindsight"]
    members = [backtest.method["members"][0] | {"filled_cells": 30, "newest_cells": 120}]
    method = summarize_method({"folds": "leave_one_season_out", "inputs": "reported", "members": members})
    assert method["hindsight"]
    assert re.match("Retrospective.*gaps filled.*25.0%", method["summary"])


@pytest.mark.parametrize("gap", [1, 2])
def test_the_largest_change_compares_the_same_week(world, gap):
    problem = world.problem
    shape = [*map(len, (problem.targets, problem.locations, problem.horizons, problem.quantile_levels))]
    before = Forecast(problem, worlds.ROUNDS[0], np.broadcast_to([[100.0], [200], [300], [400]], shape))
    now = Forecast(problem, before.reference_date + gap * WEEK, np.roll(before.quantiles, -gap, axis=2))
    assert largest_changes(now, [before]) == []
    quantiles = now.quantiles.copy()
    quantiles[0, 2, 1] = 900
    (change,) = largest_changes(replace(now, quantiles=quantiles), [before])
    assert (change.kind, change.target, change.places) == ("Up", FLU, ((worlds.LOCATIONS[2], ""),))
    assert change.text.split()[:5] == [f"{200 + 100 * gap}", "→", "900", "for", "Dec"]
    assert largest_changes(now, []) is None
    assert largest_changes(replace(now, reference_date=before.reference_date + 4 * WEEK), [before]) is None


@shares_a_backtest
def test_a_fallback_newer_data_and_stale_data_head_the_notices(weekly_run, tmp_path):
    home, day = Home(shutil.copytree(weekly_run.home.path, tmp_path / "home")), worlds.ROUNDS[1]
    assert {notice.kind for notice in notices(production_briefing(Workspace.open(home), day))} <= {
        "Override",
        "Late",
        "Note",
    }
    submission = Submission.of(home, day)
    record = submission.record.model_dump()
    record["fallback_because"] = "the fit diverged"
    record["freshness"] = [{"target": FLU, "newest_week": day - 2 * WEEK, "weeks_behind": 1, "late_locations": {}}]
    record["data_releases"] = [
        r | {"released_at": r["released_at"] - WEEK} for r in record["data_releases"] if r["signal"] == FLU
    ]
    (submission.folder / "record.json").write_text(Record(**record).model_dump_json())
    briefing = production_briefing(Workspace.open(home), day)
    assert [notice.kind for notice in notices(briefing)][:4] == ["Fallback", "Newer data", "Stale", "Override"]


def test_revision_sizes_and_delays_are_those_of_the_simulated_releases(ingested_home, world):
    vintages = Vintages.read(Workspace.open(ingested_home), world.problem.targets[0])
    origins = [week for week in worlds.ORIGINS if week + WEEK in vintages.rounds[:-8] and week.month in (4, 5, 6)]
    origins += [week for week in worlds.ORIGINS if week.month == 7 and week.day < 26]
    final = world.release(worlds.ORIGINS[-1])[:, 0, 0]
    short = sum(final[world.weeks.index(week)] - world.release(week)[-1, 0, 0] for week in origins)
    sizes = vintages.revision_sizes()["2024-25"]
    assert (sizes["absolute"][0, 0], sizes["net"][0, 0], sizes["absolute"][0, 7]) == (short, -short, 0)
    late = [day for day, behind in zip(vintages.rounds, vintages.weeks_behind[0], strict=True) if behind]
    assert late == [worlds.ROUND_WITHOUT_RELEASE]


def test_the_generator_is_judged_on_a_season_that_it_never_saw():
    panel, recipe = worlds.panel(), NetworkRecipe(**ONLY_ARTIFICIAL)
    halved = replace(panel, reports=np.where((panel.seasons == "2025-26")[:, None, None, None], 0.5, 1) * panel.reports)
    usual, changed = (compare_errors(own, recipe)[FLU] for own in (panel, halved))
    newest = [
        {kind: own["2025-26"][kind]["boxes"][0][0] for kind in ("real", "artificial")} for own in (usual, changed)
    ]
    assert newest[1]["real"] < newest[0]["real"] < 0
    assert newest[1]["artificial"] == pytest.approx(newest[0]["artificial"])
    assert newest[0]["artificial"] < 0
    assert usual["2023-24"]["donors"] == 0
    assert not usual["2023-24"]["artificial"]["boxes"][0].any()


def test_every_state_has_a_tile_of_its_own():
    places = describe_locations(Problem.from_file(BUILT_IN_PROBLEM))
    assert len({place["tile"][1:] for place in places if not place["national"]}) == len(places) - 1


@pytest.mark.xdist_group("real data")
def test_the_explorers_releases_are_those_of_as_of_across_sources(real_home):
    workspace = Workspace.open(real_home)
    for target in workspace.problem.targets[::3]:
        vintages, locations = Vintages.read(workspace, target), workspace.problem.locations
        for step in range(0, len(vintages.rounds), 19):
            cells = np.argwhere(~np.isnan(vintages.values[step]))
            shown = {(locations[i], vintages.weeks[j], vintages.values[step, i, j]) for i, j in cells}
            published = workspace.archive.as_of(target.name, vintages.deadlines[step])
            assert shown == {row for row in published if row[0] in locations}
