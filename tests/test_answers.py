"""Why a forecast moved and how the earlier ones did, by the commands and the Python API."""

import io
import json
import shlex
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from chromantis_assets import cli
from chromantis_assets.api import ChromantisError, Project
from chromantis_assets.production.explanations import PARTS, explain_round
from chromantis_assets.production.submissions import Submission
from chromantis_assets.reports.answer_text import describe_trend
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.combining.news import separate_groups
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem
from chromantis_models.core.weeks import WEEK
from tests import counties, manual, worlds
from tests.production_worlds import FLU, forecast

FIRST, SECOND, THIRD, _, FIFTH = worlds.ROUNDS
COUNT, PLACE = "Flu admissions", "03003"
COLUMNS = {"week": "Week ending", "location": "FIPS", "population": "Population", "targets": {COUNT: "count"}}


@pytest.fixture(scope="module")
def submitted(released_home, tmp_path_factory):
    home = Home(shutil.copytree(released_home.path, tmp_path_factory.mktemp("answers") / "home"))
    for day in (FIRST, SECOND):
        forecast(home, day)
    return home


@pytest.fixture
def home(submitted, tmp_path):
    return Home(shutil.copytree(submitted.path, tmp_path / "home"))


def printed(home, *arguments):
    result = CliRunner().invoke(
        cli.app, list(map(str, arguments)), env={"CHROMANTIS_HOME": str(home.path)}, catch_exceptions=False
    )
    return result.stdout


def filed(home, day, level="0.5"):
    rows = Submission.of(home, day).rows().query("output_type == 'quantile' and output_type_id == @level")
    return rows.set_index(["target", "location", "target_end_date"])["value"]


def test_a_rounds_parts_lead_exactly_from_one_file_to_the_next(home):
    workspace = Workspace.open(home)
    assert explain_round(workspace, FIRST, compute=False) is explain_round(workspace, SECOND, compute=False) is None
    explanation = explain_round(workspace, SECOND)
    parts = explanation.parts.set_index(["target", "location", "target_end_date"])
    assert len(parts) == 6 * len(worlds.LOCATIONS) * 3
    np.testing.assert_array_equal(parts["before"], filed(home, FIRST)[parts.index])
    np.testing.assert_array_equal(parts["now"], filed(home, SECOND)[parts.index])
    np.testing.assert_allclose(parts[list(PARTS)].sum(axis=1), parts["now"] - parts["before"], atol=1e-9)
    assert [name for name in PARTS if parts[name].any()] == ["revisions", "calendar", "new_week", "elsewhere"]
    weights = explanation.members.groupby("member")["weight"].first()
    assert weights.to_dict() == pytest.approx({"tiny_quantiles": 2 / 3, "tiny_paths": 1 / 3})
    pd.testing.assert_frame_equal(explain_round(workspace, SECOND, compute=False).parts, explanation.parts)

    alone = json.loads(printed(home, "explain", FLU, "--location", "California", "--round", SECOND, "--json"))
    own, among_all = pd.DataFrame(alone["parts"]), explanation.parts.query("target == @FLU and location == '06'")
    for columns in (["before"], ["revisions"], ["calendar"], ["new_week", "elsewhere"]):
        assert list(own[columns].sum(axis=1)) == list(among_all[columns].sum(axis=1))


def test_an_override_and_a_change_of_release_are_named_as_such(home):
    (home.path / "overrides.toml").write_text(
        f'[[exclude]]\nlocation = "06"\nweek = {THIRD - WEEK}\nreason = "a test"\n'
    )
    forecast(home, THIRD, recipe="baseline")
    explanation = Project(home.path).explain(FLU, "06", THIRD)
    parts, (news,) = explanation.parts, explanation.news.itertuples()
    # The baseline repeats the last report: the old one, then its revision, the new one, and the old one once more.
    np.testing.assert_array_equal(parts["before"] + parts["release"], news.old_before)
    np.testing.assert_array_equal(parts["revisions"], news.old_now - news.old_before)
    np.testing.assert_array_equal(parts["new_week"], news.reported - news.old_now)
    np.testing.assert_array_equal(parts["masks"], -parts["new_week"])
    assert parts["masks"].all()
    assert not parts[["calendar", "elsewhere", "unexplained"]].any(axis=None)
    text = printed(home, "explain", FLU, "--location", "06", "--round", THIRD)
    assert "It is masked." in text
    assert "The release changed from mixed" in text


def test_a_round_that_was_not_forecast_is_compared_across_a_week_without_data(home):
    explanation = Project(home.path).explain(FLU, "06", FIFTH, fit=Submission.of(home, FIRST).record.release)
    assert (explanation.earlier_round, list(explanation.parts["horizon"])) == (THIRD, [0, 1])
    assert not explanation.parts["unexplained"].any()
    assert not Submission.versions(home, FIFTH)


def test_a_backtests_round_is_explained_with_its_own_fits(home):
    project, day = Project(home.path), worlds.ROUNDS[2]
    forecasts = project.backtest(worlds.SEASON, "tiny_quantiles").forecasts
    shutil.rmtree(home.paths.releases)
    text = printed(home, "explain", FLU, "--location", "06", "--round", day, "--recipe", "tiny_quantiles", "--json")
    parts = pd.DataFrame(json.loads(text)["parts"])
    medians = forecasts.query("target == @FLU and location == '06' and output_type_id == 0.5")["value"].tolist()
    assert (list(parts["before"]), list(parts["now"])) == (medians[5:8], medians[8:11])
    assert not parts[["release", "unexplained"]].any(axis=None)
    assert not home.paths.releases.exists()


def test_a_file_that_is_not_reproduced_says_so_and_still_adds_up(home):
    submission = Submission.of(home, FIRST)
    rows = submission.rows()
    rows.assign(value=rows["value"] + 7).to_parquet(submission.folder / "rows.parquet")
    explanation = Project(home.path).explain(FLU, "06", SECOND)
    assert set(explanation.parts["unexplained"]) == {-7}
    assert "came out differently" in explanation.notes[0]


def test_no_group_holds_two_series_of_a_place_or_the_nation_with_a_state():
    problem = Problem.model_validate(tomllib.loads(BUILT_IN_PROBLEM.read_text()))
    groups = np.array(separate_groups(problem, np.ones((6, len(problem.locations)), bool)))
    assert len(groups) < 15
    assert (groups.sum(axis=0) == 1).all()
    assert groups.sum(axis=1).max() == 1
    assert all(group.sum() == 1 for group in groups if group[:, problem.national_index].any())


def test_the_nowcast_command_prints_what_the_hub_file_holds(submitted):
    text = printed(submitted, "nowcast", FLU, "--round", SECOND)
    rows = pd.read_csv(io.StringIO(text), dtype={"location": str})
    assert list(rows.columns) == ["location", "target_end_date", "reported", "quantile", "value"]
    assert len(rows) == len(worlds.LOCATIONS) * 4 * 23
    published = pd.read_csv(io.StringIO(printed(submitted, "as-of", FLU, "--round", SECOND)), dtype={"location": str})
    both = rows.merge(published, on=["location", "target_end_date"])
    assert list(both["reported"]) == list(both["value_y"])
    newest = rows[(rows["target_end_date"] == str(FIRST)) & (rows["quantile"] == 0.9)].set_index("location")["value"]
    assert newest.to_dict() == filed(submitted, SECOND, "0.9")[FLU].xs(FIRST, level=1).to_dict()
    header, line = printed(submitted, "nowcast", FLU, "--round", SECOND, "--location", "6", "--trend").splitlines()
    location, week, chance, words = line.split(",")
    assert header == "location,target_end_date,chance_rising,trend"
    assert (location, week, words) == ("06", str(FIRST), describe_trend(float(chance)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowcast", "flu", "--round", SECOND], "no target 'flu'"),
        (["nowcast", FLU, "--round", worlds.ROUND_WITHOUT_RELEASE], "no release was published"),
        (["nowcast", FLU, "--round", "2025-12-10"], "Did you mean 2025-12-13"),
        (["explain", FLU, "--location", "Narnia", "--round", SECOND], "'Narnia'"),
        (["explain", FLU, "--location", "Ohio", "--round", SECOND], "not forecast"),
        (["explain", FLU, "--round", worlds.ROUND_WITHOUT_RELEASE], "No hub has|stale"),
        (["explain", FLU, "--stratum", "age"], "COLUMN|column and a value"),
        (["track-record", FLU, "--round", FIRST], "chromantis backtest --season 2025-26"),
    ],
)
def test_a_mistaken_question_names_its_remedy(submitted, arguments, message):
    with pytest.raises(ChromantisError, match=message):
        printed(submitted, *arguments)


def test_a_track_record_knows_only_what_its_round_knew(home):
    project = Project(home.path)
    (row,) = project.track_record(FLU, "06", SECOND).itertuples()
    known = project.data(as_of=SECOND).query("target == @FLU and location == '06'")["observed"].iloc[-1]
    low, median, high = (filed(home, FIRST, level)[FLU, "06", FIRST] for level in ("0.025", "0.5", "0.975"))
    assert (row.horizon, row.forecasts, row.in_95, row.too_low) == (0, 1, low <= known <= high, median < known)
    assert row.typical_error == pytest.approx(abs(median / known - 1))
    assert "too few to judge" in row.summary
    assert row.summary in printed(home, "track-record", FLU, "--location", "06", "--round", SECOND)
    assert list(project.track_record(FLU, "06", FIFTH)["forecasts"]) == [2, 2, 2, 1]


def test_the_manuals_page_runs(home, monkeypatch, capsys):
    def blocks(language):
        return [block.replace("2026-01-10", str(SECOND)) for block in manual.blocks("tasks/answers.md", language)]

    output = "".join(printed(home, *shlex.split(command)[1:]) for command in blocks("sh"))
    for text in ("chance_rising,trend", *list(PARTS.values())[:-1], "They disagree most", "Horizon 0: Of"):
        assert text in output
        assert text in "".join(blocks("text"))
    monkeypatch.setenv("CHROMANTIS_HOME", str(home.path))
    exec(*blocks("python"), {})
    assert "earlier forecast" in capsys.readouterr().out


@pytest.fixture(scope="module")
def own_table():
    return Project.from_frame(counties.rows(), **COLUMNS)


def test_a_table_without_revisions_has_none_in_any_answer(own_table):
    rows = own_table.nowcast()
    assert rows["target_end_date"].max().date() == counties.LAST_WEEK
    assert (rows["value"] == rows["reported"]).all()
    assert rows["chance_rising"].between(0, 1).all()
    explanation = own_table.explain(fit=own_table.fit(worlds.TINY, as_of="2024-01-06"), reference_date="2024-01-13")
    assert [name for name in ("release", "revisions", "masks") if explanation.parts[name].any()] == []
    assert set(explanation.members["member"]) == {"seed 0", "seed 1"}


def test_the_baselines_track_record_is_the_scorers_and_ties_with_the_baseline(own_table):
    backtest = own_table.backtest("2023-24", "baseline")
    assert backtest.nowcasts.empty
    day = pd.Timestamp("2024-03-02")
    record = own_table.track_record(COUNT, PLACE, day.date()).set_index("horizon")
    given = own_table.track_record(COUNT, PLACE, day.date(), forecasts=backtest.forecasts).set_index("horizon")
    pd.testing.assert_frame_equal(record, given)
    known = backtest.forecasts.query("location == @PLACE and target_end_date < @day")
    tasks = own_table.score(known).tasks.groupby("horizon")
    np.testing.assert_allclose(record["wis"], tasks["wis"].mean())
    np.testing.assert_array_equal(record[["in_50", "in_95"]], tasks[["in_50", "in_95"]].sum())
    np.testing.assert_allclose(record["relative_wis"], 1, atol=0.02)
