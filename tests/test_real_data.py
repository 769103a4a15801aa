"""Known answers in the hubs' real archives, and agreement with an independent scorer."""

import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

from chromantis_assets.backtests.nowcast_scores import nowcast_scores
from chromantis_assets.hubs.joining.joining import join_hub
from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.hubs.rows import quantile_rows
from chromantis_assets.scoring.folder_scores import score_folder
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.panels import Panels
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.families.baseline import baseline_forecast

pytestmark = pytest.mark.xdist_group("real data")
FLU = "wk inc flu hosp"


@pytest.fixture(scope="module")
def calendar(real_home):
    return Calendar(Archive(real_home))


def test_the_reissued_release_counts_for_its_extended_deadline(chromantis, real_home):
    assert "US,2024-11-16,2886" in chromantis(real_home, "as-of", FLU, "--round", "2024-11-23").stdout.splitlines()
    assert "no release was published" in chromantis(real_home, "as-of", FLU, "--round", "2025-10-18").stderr


def test_the_nowcast_of_flu_admissions_beats_the_report_and_covers(real_home):
    newest = nowcast_scores(Workspace.open(real_home), "2025-26").set_index(["target", "age"]).loc[(FLU, 0)]
    assert newest["relative_error"] <= 0.8
    assert newest["coverage_95"] >= 0.92


def test_each_season_has_its_rounds(calendar):
    days = {season: sorted({r.reference_date for r in calendar.scored_rounds(season)}) for season in calendar.seasons}
    assert {season: (len(own), own[0]) for season, own in days.items() if season <= "2025-26"} == {
        "2023-24": (30, date(2023, 10, 14)),
        "2024-25": (26, date(2024, 11, 30)),
        "2025-26": (28, date(2025, 11, 22)),
    }


def test_voluntary_weeks_are_masked_and_the_withdrawn_release_teaches_nothing(calendar):
    first = calendar.scored_rounds("2025-26")[0]
    problem = calendar.problem.model_copy(update={"auxiliary": ()})
    training = Panels(calendar, problem, 8).training(first.deadline, first.origin)
    panel = training.panel
    assert training.borrowed_cells == 0
    assert panel.observed[panel.weeks.index(date(2024, 7, 6))].any(axis=1).tolist() == [False] * 3 + [True] * 3
    assert np.isnan(panel.reports[panel.weeks.index(date(2024, 11, 16))]).all()


def refereed(*arguments):
    return json.loads(subprocess.run([sys.executable, *arguments, "--json"], capture_output=True, check=True).stdout)


def in_referees_terms(scores):
    worst = scores.worst_months.rename(columns={"log_relative": "worst_month", "coverage_95": "worst_cover95"})
    nation = scores.steadiness.query("cut == 'nation'").rename(columns={"coverage_95": "national_cover95"})
    table = scores.targets.merge(worst, "left").merge(nation[["season", "target", "national_cover95"]], "left")
    return table.rename(columns=lambda name: name.replace("coverage_", "cover"))


def test_scores_agree_with_the_referee(calendar, shared, tmp_path):
    rows = calendar.archive.db.execute(
        """select * exclude (hub, role, committed_at) from hub_forecasts
        where output_type = 'quantile' and month(reference_date) in (1, 5)
          and (model = 'UMass-flusion' or role = 'baseline' and hub <> 'flusight')"""
    ).df()
    for (model, day), own in rows.groupby(["model", "reference_date"]):
        own.to_parquet(tmp_path / f"{day:%Y-%m-%d}-{model}.parquet")
    verdict = refereed(shared / "tools" / "referee.py", tmp_path)
    expected = pd.DataFrame(verdict["targets"]).merge(pd.DataFrame(verdict["steadiness"]))
    ours = in_referees_terms(score_folder(calendar.archive, tmp_path))
    forecast = ours["missing"] < ours["tasks"]
    assert ours["target"][~forecast].tolist() == ["wk inc flu prop ed visits"]
    ours = ours[forecast].reset_index()
    pd.testing.assert_frame_equal(ours[expected.columns], expected, check_dtype=False, atol=1e-6, rtol=0)


def test_months_go_by_a_hubs_own_dates_as_its_referees_do(shared, tmp_path):
    """RespiCast names a round by a Wednesday, which may lie in another month than our Saturday."""
    bundle, clone, home = shared / "hubs" / "respicast.bundle", tmp_path / "clone", Home(tmp_path / "home")
    (tmp_path / "mirror" / "hubs").mkdir(parents=True)
    (tmp_path / "mirror" / "hubs" / bundle.name).symlink_to(bundle)
    join_hub(home, "respicast", str(bundle))
    ingest(plan_ingest(home, tmp_path / "mirror"))
    subprocess.run(["git", "clone", "--quiet", bundle, clone], check=True)
    (files,) = (clone / "model-output").glob("*aseline")
    expected = pd.DataFrame(refereed(shared / "tools" / "hub_referee.py", "respicast", files))

    # We also score the summer, and values that the hub's last files have dropped.
    archive = Archive(home)
    tasks = score_folder(archive, files).tasks
    last = pd.concat(pd.read_csv(file, parse_dates=["truth_date"]) for file in clone.glob("target-data/latest-*"))
    tasks["truth_date"] = tasks["reference_date"] + pd.to_timedelta(7 * tasks["horizon"] + 1, "D")
    tasks = tasks.merge(last[["target", "location", "truth_date"]].drop_duplicates())
    tasks = tasks[~(tasks["reference_date"] + pd.Timedelta(days=4)).dt.month.between(6, 9)]
    ours = in_referees_terms(Scorer(archive).compare(tasks))
    ours = ours.rename(columns={"relative": "by_place", "log_relative": "log"})
    expected = expected.drop(columns=["tasks", "missing"])
    pd.testing.assert_frame_equal(ours[expected.columns], expected, check_dtype=False, atol=1e-6, rtol=0)


@pytest.mark.parametrize("hub", ["flusight", "covid", "rsv"])
def test_our_baseline_is_the_hubs(calendar, hub):
    found = calendar.round(hub, date(2026, 1, 17))
    problem = calendar.problem.model_copy(update={"auxiliary": ()})
    panel = Panels(calendar, problem, 1).published(found.deadline, found.origin, weeks=260)
    ours = quantile_rows(baseline_forecast(panel)).to_pandas()
    theirs = calendar.archive.db.execute(
        "from hub_forecasts where role = 'baseline' and hub = ? and reference_date = ? and target like 'wk inc % hosp'",
        [hub, found.reference_date],
    ).df()
    both = ours.merge(theirs, on=["target", "location", "horizon", "output_type_id"], suffixes=("", "_hub"))
    assert len(both) == 53 * 4 * 23
    assert (both["value"] - both["value_hub"]).abs().sum() < 0.02 * both["value_hub"].sum()
