"""The Python API."""

import gc

import pandas as pd
import pytest

from chromantis_assets.api import ChromantisError, Project
from chromantis_assets.cli.runs import run_backtest
from chromantis_assets.storage.home import Home
from chromantis_models.core.weeks import WEEK
from tests import counties, feeds, production_worlds, worlds

COUNT = "Flu admissions"
COLUMNS = {"week": "Week ending", "location": "FIPS", "population": "Population", "targets": {COUNT: "count"}}


@pytest.fixture(scope="module")
def project():
    return Project.from_frame(counties.rows(), **COLUMNS)


def test_a_frame_leads_to_a_fit_a_forecast_scores_and_a_plot(project):
    forecast = project.forecast(project.fit(worlds.TINY, as_of="2024-01-06"), "2024-01-13")
    assert forecast.groupby(["location", "horizon"]).size().tolist() == [23] * 16
    observed = counties.rows().set_index(["FIPS", "Week ending"])[COUNT]
    task = forecast.query("location == '03003' and horizon == 1")
    error = observed["03003", task["target_end_date"].iloc[0].date()] - task["value"]
    by_hand = 2 * (error * (task["output_type_id"] - (error < 0))).mean()
    assert project.score(forecast).tasks.query("location == '03003' and horizon == 1")["wis"].item() == pytest.approx(
        by_hand
    )
    (axes,) = project.plot(forecast, "3003").axes
    medians = forecast.query("location == '03003' and output_type_id == 0.5")["value"]
    assert list(axes.lines[-1].get_ydata()) == medians.tolist()


def test_a_fit_never_forecasts_a_round_that_it_learned_from(project):
    with pytest.raises(ChromantisError, match="after the deadline"):
        project.forecast(project.fit(worlds.TINY), "2024-01-06")
    assert project.data(as_of="2024-01-06")["target_end_date"].max() == pd.Timestamp("2023-12-30")


def test_each_target_has_its_own_lag():
    frame = counties.rows()
    frame["Deaths"] = frame[COUNT].where(frame["Week ending"] <= counties.LAST_WEEK - 2 * WEEK)
    choices = {"targets": {COUNT: "count", "Deaths": "count"}, "lags": {"Deaths": 2}}
    project = Project.from_frame(frame, **COLUMNS | choices)
    first_weeks = project.forecast(project.fit(worlds.TINY)).groupby("target")["target_end_date"].min().dt.date
    assert first_weeks.to_dict() == dict.fromkeys([COUNT, "Deaths"], counties.LAST_WEEK + WEEK)


def test_a_frames_types_and_index_change_nothing(project):
    frame = counties.rows().astype({"FIPS": int, COUNT: object, "Week ending": "datetime64[ns]"})
    other = Project.from_frame(frame.sample(frac=1, random_state=0).set_index(["Week ending", "FIPS"]), **COLUMNS)
    pd.testing.assert_frame_equal(other.data(), project.data())
    home = other.home
    del other
    gc.collect()
    assert not home.exists()


def test_a_home_keeps_its_fits_and_takes_a_frame_as_a_further_release(tmp_path):
    frame = counties.rows()
    first = Project.from_frame(frame[frame["Week ending"] < counties.LAST_WEEK], **COLUMNS, home=tmp_path)
    fit = first.fit(worlds.TINY)
    Project.from_frame(frame, **COLUMNS, home=tmp_path)
    assert set(Project(tmp_path).forecast(fit.name)["reference_date"].dt.date) == {counties.LAST_WEEK + WEEK}


def test_a_refused_frame_leaves_the_home_as_it_was(tmp_path):
    before = Project.from_frame(counties.rows(), **COLUMNS, home=tmp_path).data()
    with pytest.raises(ChromantisError, match="not a plain number"):
        Project.from_frame(
            counties.rows().assign(Other="many"), **COLUMNS | {"targets": {"Other": "count"}}, home=tmp_path
        )
    pd.testing.assert_frame_equal(Project(tmp_path).data(), before)


def test_it_gives_what_the_commands_write(home, tmp_path):
    project, day = Project(home.path), worlds.ROUNDS[0]
    backtest = project.backtest(worlds.SEASON, "tiny", seeds=1)
    run_backtest(home, "tiny", worlds.SEASON, 1, 0, tmp_path / "out")
    written = production_worlds.read(next((tmp_path / "out" / "covid").rglob(f"{day}*.csv")))
    rows = backtest.forecasts[backtest.forecasts["reference_date"] == str(day)].query("target.str.contains('covid')")
    assert rows["value"].tolist() == written["value"].tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"week": "date"}, "no columns named 'date'. It has: Week ending"),
        ({"targets": {COUNT: "people"}}, "'count', 'proportion' or 'rate'"),
        ({"lags": {"flu": 1}}, "no target or covariate"),
        ({"national": "NC"}, "must be one of the locations"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(ChromantisError, match=message):
        Project.from_frame(counties.rows(), **COLUMNS | changes)


def test_a_home_with_other_data_is_not_overwritten(home):
    with pytest.raises(ChromantisError, match="a home with other data"):
        Project.from_frame(counties.rows(), **COLUMNS, home=home.path)


def test_a_frame_of_totals_so_far_is_refused_until_its_layout_says_so():
    frame = counties.rows().dropna()
    totals = frame.assign(**{COUNT: frame.groupby("FIPS")[COUNT].cumsum()})
    with pytest.raises(ChromantisError, match=r"`cumulative = true`.*`layout`"):
        Project.from_frame(totals, **COLUMNS)
    project = Project.from_frame(totals, **COLUMNS, layout={"cumulative": True})
    newest = frame[frame["Week ending"] == counties.LAST_WEEK]
    weekly = feeds.known(Home(project.home), COUNT)
    assert [weekly[code, str(counties.LAST_WEEK)] for code in newest["FIPS"]] == list(newest[COUNT])
