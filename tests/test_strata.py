"""Forecasts by age group, from a user's table to the files and their scores."""

from datetime import UTC, date, datetime

import duckdb
import numpy as np
import pandas as pd
import pytest
import tomlkit

from chromantis_assets.api import Project
from chromantis_assets.formats.places import location_names
from chromantis_assets.formats.series import drafted_division
from chromantis_assets.production.overrides import overrides_for
from chromantis_assets.production.writing import Order, write_submission
from chromantis_assets.scoring.folder_scores import score_folder
from chromantis_assets.sources.drafting.draft import draft_of, write_draft
from chromantis_assets.sources.drafting.guesses import Choices
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.overrides import Acceptance, Overrides, how_to_accept
from chromantis_models.combining.totals import adding_up
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.nesting import NONE, Nesting
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.zeros import false_zeros
from tests import age_groups, feeds, worlds

AGES = {"values": ["All", "0-4", "5-64", "65+"], "total": "All"}
PROBLEM = {"targets": [{"name": "cases", "unit": "count"}], "national": "US", "strata": {"age": AGES}}
ROUND = date(2024, 12, 7)


def rows():
    return age_groups.counts({"0-4": 6, "5-64": 0.5, "65+": 3}, "All")


def ingested(folder, frame, **table):
    home, table = Home(folder), {"name": "counts", "path": "counts.csv", "week": "week"} | table
    feeds.declare(home, locations={"path": "counts.csv"}, tables=[table | {"values": {"cases": "cases"}}])
    (folder / "problem.toml").write_text(tomlkit.dumps(PROBLEM))
    frame.to_csv(folder / "counts.csv", index=False)
    feeds.load(home, None, "2025-01-29 09:00")
    return Home(folder)


def baseline_file(home, folder):
    workspace = Workspace.open(home)
    order = Order(
        workspace.calendar.listed(ROUND), "a-b", {"local": "csv"}, overrides_for(home, ROUND), {}, datetime.now(UTC)
    )
    return folder / write_submission(workspace, order, None, folder).files["local"].path


def panel_of(values, **fields):
    problem = Problem.model_validate(PROBLEM | {"locations": ["US", "06"]} | fields)
    values = np.array(values, np.float32)[:, None]
    return Panel(problem, ROUND, np.full(values.shape[-1], 1e6), values, np.full((*values.shape, 1), np.nan))


def test_a_stratum_lies_within_its_own_stratum_of_the_nation_and_within_its_place():
    problem = Problem.model_validate(PROBLEM | {"locations": ["US", "06"]})
    nesting = Nesting.of(problem)
    assert list(nesting.parent) == [NONE] * 4 + [0, 1, 2, 3]
    assert nesting.sums == {0: [1, 2, 3], 4: [5, 6, 7]}
    assert problem.scored_apart == list(problem.locations[:4])
    assert location_names(problem, problem.locations[3:]) == "United States (age 65+), California"
    assert Problem.model_validate_json(problem.model_dump_json()) == problem


def test_a_zero_is_judged_by_its_own_stratum_of_the_nation():
    quiet = [[400, 390, 5, 5, 200, 195, 3, 2]] * 5
    assert not false_zeros(panel_of([*quiet, [4000, 3990, 5, 5, 2000, 1998, 0, 2]])).any()
    assert false_zeros(panel_of([*quiet, [400, 390, 5, 5, 200, 0, 3, 2]]))[-1, 0, 5]


def test_a_file_has_the_stratum_in_a_column_and_is_scored_by_it(tmp_path):
    spelled = rows().rename(columns={"age": "Age group"}).replace({"All": "ALL"})
    home = ingested(tmp_path / "home", spelled, strata={"age": "Age group"})
    file = baseline_file(home, tmp_path / "out")
    written = pd.read_csv(file, dtype=str).query("horizon == '0' and output_type_id == '0.5'")
    last = rows()
    last = last[last["week"] == date(2024, 11, 30)].set_index(["location", "age"])["cases"]
    assert written.set_index(["location", "age"])["value"].astype(int).to_dict() == last.to_dict()

    scores = score_folder(Workspace.open(home).archive, file.parent)
    assert scores.tasks.groupby(["location", "age"]).size().to_dict() == dict.fromkeys(last.index, 4)
    assert list(scores.strata["age"]) == AGES["values"] and list(scores.strata["tasks"]) == [12] * 4
    assert scores.strata["relative"].to_numpy() == pytest.approx(1)


def test_an_override_takes_out_one_stratum_or_a_whole_place(tmp_path):
    home = ingested(tmp_path / "home", rows())
    excluded = [{"location": "California", "strata": {"age": "65+"}, "reason": "x"}, {"location": "NY", "reason": "y"}]
    (home.path / "overrides.toml").write_text(tomlkit.dumps({"exclude": excluded}))
    ages = pd.read_csv(baseline_file(home, tmp_path / "out"), dtype=str).groupby("location")["age"].agg(set)
    assert ages.to_dict() == {"06": {"All", "0-4", "5-64"}, "48": {*AGES["values"]}, "US": {*AGES["values"]}}

    entry = Acceptance(week=ROUND, location="06", strata={"age": "65+"})
    (home.path / "overrides.toml").write_text(how_to_accept([entry], []).partition(": ")[2])
    assert Overrides.of(home).accept == (entry,)
    (home.path / "overrides.toml").write_text('exclude = [{ strata = { age = "70+" }, reason = "x" }]')
    with pytest.raises(ChromantisError, match=r"the age '70\+', which is not under \[strata.age\]"):
        overrides_for(home, ROUND)


def test_an_undeclared_stratum_is_refused_until_it_is_left_out(tmp_path):
    frame = pd.concat([rows(), rows().query("age == 'All'").assign(age="Unknown", cases=1)])
    with pytest.raises(ChromantisError, match=r"the age 'Unknown'.*other_strata"):
        ingested(tmp_path / "home", frame)
    assert len(ingested(tmp_path / "home", frame, other_strata="unknown").problem.locations) == 16


def test_paths_add_up_only_where_the_data_does():
    paths = np.random.default_rng(0).poisson([[[[m]] for m in (60, 30, 10, 15) * 2]], (1, 8, 4, 100)).astype(float)
    added = adding_up(paths, panel_of([[55, 30, 10, 15, 45, 15, 5, 7]]))[0]
    assert (added[0] == added[1:4].sum(0)).all() and (added == added.round()).all()
    assert (np.sort(added[0]) == np.sort(paths[0, 0])).all()
    assert (added[4:] == paths[0, 4:]).all()


def test_paths_add_up_by_stratum_and_by_place_at_once():
    means = np.array([[100, 60, 10, 30], [70, 40, 6, 24], [30, 20, 4, 6]])
    paths = np.random.default_rng(0).poisson(means.reshape(12, 1, 1), (1, 12, 4, 100)).astype(float)
    added = adding_up(paths, panel_of([means.ravel()], locations=["US", "06", "36"]))[0].reshape(3, 4, 4, 100)
    assert (added[0] == added[1:].sum(0)).all() and (added[:, 0] == added[:, 1:].sum(1)).all()


def test_totals_are_known_by_their_names_or_their_ranges():
    assert drafted_division(["<1", "65+", "All ages"])["total"] == "All ages"
    assert drafted_division(["F", "M"]) == {"values": ["F", "M"]}
    drafted = drafted_division(["0-130", "0-0.99", "1-4", "5-17", "5-64", "18-64", "65-130"])
    assert (drafted["total"], drafted["subtotals"]) == ("0-130", {"5-64": ["5-17", "18-64"]})


def test_a_frame_of_rates_keeps_its_strata_through_the_python_api():
    frame = rows().assign(rate=lambda own: own["cases"] / 10)
    project = Project.from_frame(frame, targets={"rate": "rate"}, strata={"age": "All"}, population=None, national="US")
    assert list(project.data().columns) == ["target", "location", "age", "target_end_date", "observed"]
    forecasts = project.forecast(project.fit(worlds.TINY | {"seeds": 1, "epochs": 1}, as_of=ROUND), ROUND)
    medians = forecasts.query("location == '06' and horizon == 0 and output_type_id == 0.5").set_index("age")["value"]
    assert medians["All"] > medians["0-4"] > medians["65+"] > medians["5-64"]
    assert set(project.score(forecasts).strata["age"]) == set(AGES["values"])
    assert "California (age 65+)" in project.plot(forecasts, "CA", {"age": "65+"}).get_suptitle()


def test_populations_may_differ_by_stratum_and_the_catalog_names_the_strata(tmp_path):
    frame = rows().assign(population=lambda own: own["population"].where(own["age"] == "All", 1000))
    home = ingested(tmp_path, frame)
    assert list(Workspace.open(home).final(home.problem, 1, "2024-25").population[:2]) == [4e6, 1000]
    with duckdb.connect(home.paths.catalog, read_only=True) as db:
        query = "select count(distinct (place, age)) from revisions join strata using (location)"
        assert db.execute(query).fetchall() == [(16,)]


def test_init_drafts_the_strata_of_a_column(tmp_path):
    home, table = Home(tmp_path / "home"), tmp_path / "counts.csv"
    rows().rename(columns={"age": "Age group"}).to_csv(table, index=False)
    write_draft(home, draft_of(home, table, Choices(by=("age group",)), None, None), replace=False)
    feeds.load(home, None, "2025-01-29 09:00")
    assert (home.problem.strata["Age group"].total, home.problem.populations["06"]) == ("All", 4e6)
    assert Project(home.path).data()["observed"].sum() == rows()["cases"].sum()
