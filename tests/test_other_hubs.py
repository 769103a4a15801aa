"""Hubverse hubs other than the CDC's three, which name their rounds and weeks in their own ways."""

import json
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest
import tomlkit

from chromantis_assets.cli.runs import run_backtest
from chromantis_assets.hubs.validation.submission import check_window, validate
from chromantis_assets.production.reproduction import reproduce
from chromantis_assets.production.schedule import WeeklyRun
from chromantis_assets.production.watch import current_hubs
from chromantis_assets.scoring.folder_scores import score_folder
from chromantis_assets.simulation.mirror import write_bundle
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK
from tests import counties, feeds, production_worlds, worlds
from tests.eastern import eastern

TARGET, LEVELS = "ILI ED Visits", [0.05, 0.25, 0.5, 0.75, 0.95]
CITIES = {"03001": "Austin", "03003": "El Paso", "03005": "nyc", "03007": "Elsewhere"}
SATURDAYS = [date(2024, 8, 17) + i * WEEK for i in range(3)]
# The round's column and its days after our Saturday, its days to the deadline, its first horizon, and its end column.
DIALECTS = {
    "as the CDC's": ("reference_date", 0, -4, 0, "target_end_date"),
    "from the last week seen": ("origin_date", -7, 3, 1, "target_date"),
    "from a Monday, with one target": ("forecast_date", -5, 1, 1, None),
}


def configuration(dialect, **task_ids):
    column, shift, due, first, end_column = DIALECTS[dialect]
    ids = {
        column: [str(day + timedelta(days=shift)) for day in SATURDAYS],
        "horizon": [first, first + 1],
        "location": list(CITIES.values()),
    }
    if end_column:
        ids |= {"target": [TARGET], end_column: [str(day) for day in (*SATURDAYS, SATURDAYS[-1] + WEEK)]}
    quantile = {"output_type_id": {"required": LEVELS}, "is_required": True, "value": {"type": "double", "minimum": 0}}
    task = {
        "task_ids": {
            name: {"required" if name == "horizon" else "optional": own} for name, own in (ids | task_ids).items()
        },
        "output_type": {"quantile": quantile},
        "target_metadata": [{"target_id": TARGET, "time_unit": "week"}],
    }
    due = {"relative_to": column, "start": due - 3, "end": due}
    round_ = {"round_id_from_variable": True, "round_id": column, "model_tasks": [task], "submissions_due": due}
    return json.dumps({"rounds": [round_]}).encode()


def hub_home(folder, dialect, tasks=None, more_commits=(), hub=None, **problem):
    """Every round closes on a Tuesday. Each Monday's release is revised on the Wednesday."""
    frame = counties.rows().assign(location=lambda rows: rows["FIPS"].map(CITIES))
    populations = frame[["location", "Population"]].drop_duplicates().to_csv(index=False).encode()
    commits = [
        (eastern(SATURDAYS[0] - 2 * WEEK, 9), {"hub-config/tasks.json": tasks or configuration(dialect)}),
        (eastern(SATURDAYS[1], 9), {"auxiliary-data/locations.csv": populations}),
        *more_commits,
    ]
    for week in (SATURDAYS[0] + i * WEEK for i in range(-1, 5)):
        known = frame[frame["Week ending"] <= week].rename(columns={"Week ending": "date"})
        for days, more in ((2, 0), (4, 1)):
            content = known.assign(value=known["Flu admissions"] + more).to_csv(index=False).encode()
            commits.append((eastern(week + timedelta(days=days), 12), {"target-data/series.csv": content}))
    write_bundle(folder / "metro.bundle", sorted(commits, key=lambda commit: commit[0]))
    files = [{"path": "target-data/series.csv", "values": {"value": TARGET}}]
    feeds.declare(Home(folder), hubs=[{"name": "metro", "url": "metro.bundle", "target_files": files} | (hub or {})])
    fields = {"locations": list(CITIES.values())[:3], "targets": [{"name": TARGET, "hub": "metro", "unit": "count"}]}
    (folder / "problem.toml").write_text(tomlkit.dumps(fields | {"quantile_levels": LEVELS} | problem))
    worlds.save_recipe(Home(folder), "tiny", seeds=1)
    feeds.load(Home(folder), None)
    return Home(folder)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_files_are_in_the_hubs_own_terms_and_valid_and_score_as_the_backtest_did(tmp_path, dialect):
    column, shift, _, first, end_column = DIALECTS[dialect]
    home = hub_home(tmp_path, dialect)
    backtest = run_backtest(home, "tiny", counties.SEASON, None, 0, tmp_path / "out")
    workspace, named = Workspace.open(home), SATURDAYS[0] + timedelta(days=shift)
    assert workspace.calendar.round("metro", SATURDAYS[0]).deadline == eastern(date(2024, 8, 13), 23)

    file = tmp_path / f"out/metro/model-output/chromantis-tiny/{named}-chromantis-tiny.csv"
    rows = pd.read_csv(file)
    assert (set(rows[column]), set(rows["output_type_id"])) == ({str(named)}, set(LEVELS))
    assert set(rows["horizon"]) == {first, first + 1}
    if end_column:
        assert set(rows.loc[rows["horizon"] == first, end_column]) == {str(SATURDAYS[0])}
    assert validate(workspace.calendar, "metro", file, feeds.at(feeds.LATER)).failures == []
    scores = score_folder(workspace.archive, tmp_path / "out")
    assert (scores.reference, len(scores.tasks)) == ("baseline", 3 * 3 * 2)
    assert scores.tasks["wis"].sum() == pytest.approx(backtest.tasks["wis"].sum())

    submission = production_worlds.forecast(home, SATURDAYS[0], recipe="tiny")
    assert submission.content("metro") == file.read_bytes()
    rows.iloc[1:].to_csv(file, index=False)
    assert [fault.rule for fault in validate(workspace.calendar, "metro", file, feeds.at(feeds.LATER)).failures] == [
        "req_vals"
    ]


def test_a_hub_keeps_its_own_zone_and_hour_in_deadlines_messages_and_the_schedule(tmp_path):
    home = hub_home(tmp_path, "as the CDC's")
    (tmp_path / "hubs.toml").write_text('[metro]\nzone = "Europe/Rome"\nclosing_time = "23:59"')
    round_ = Workspace.open(home).calendar.round("metro", SATURDAYS[0])
    assert round_.deadline == datetime(2024, 8, 13, 21, 59, tzinfo=UTC)
    (note,) = check_window(round_, datetime(2024, 8, 13, 22, 1, tzinfo=UTC))
    assert "from 2024-08-10 00:00 Europe/Rome to 2024-08-13 23:59 Europe/Rome" in str(note)
    run = WeeklyRun.of(current_hubs(home))
    assert (run.cron, run.hub.zone.key) == ("59 17 * * 2", "Europe/Rome")

    submission = production_worlds.forecast(home, SATURDAYS[0], recipe="baseline")
    (tmp_path / "hubs.toml").unlink()
    reproduce(home, submission)


def test_a_hubs_own_zone_dates_the_releases_that_its_file_gives_by_day(tmp_path):
    stacked = feeds.csv("as_of,date,location,value", "2024-07-03,2024-06-29,Austin,5")
    files = [{"path": "stacked.csv", "release_day": "as_of", "values": {"value": TARGET}}]
    hub = {"zone": "Europe/Rome", "release_time": "15:00", "target_files": files}
    home = hub_home(
        tmp_path, "as the CDC's", more_commits=[(eastern(SATURDAYS[0], 9), {"stacked.csv": stacked})], hub=hub
    )
    assert feeds.release_times(home, TARGET) == ["2024-07-03 09:00"]


def test_the_hubs_ensemble_is_the_reference_where_it_has_one(tmp_path):
    dialect = "from the last week seen"
    run_backtest(hub_home(tmp_path / "first", dialect), "tiny", counties.SEASON, None, 0, tmp_path / "out")
    files = {f"model-output/hub-ensemble/{f.name}": f.read_bytes() for f in (tmp_path / "out").rglob("*.csv")}
    commits, hub = [(eastern(SATURDAYS[-1], 9), files)], {"ensemble": "hub-ensemble"}
    home = hub_home(tmp_path / "second", dialect, more_commits=commits, hub=hub)
    scores = score_folder(Workspace.open(home).archive, tmp_path / "out")
    assert (scores.reference, scores.composites["composite"].item()) == ("ensemble", pytest.approx(1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"quantile_levels": [0.1, 0.5, 0.9]}, r"quantile_levels = \[0.05, 0.25"),
        ({"horizons": [0]}, r"other horizons.*\[0, 1\]"),
        ({"tasks": configuration("as the CDC's", age_group=["0-17"])}, "divides its tasks by age_group"),
        ({"tasks": configuration("as the CDC's", target=["other"])}, "Its targets are 'other'"),
        ({"tasks": b"{}"}, "is not a hubverse tasks.json"),
        ({"hub": {"target_files": [{"path": "series.csv", "values": {"value": TARGET}}]}}, "has no series.csv"),
        (
            {"hub": {"target_files": [{"path": "target-data/series.csv", "values": {"n": TARGET}}]}},
            "lacks the column n",
        ),
    ],
)
def test_a_mismatch_with_the_hub_is_named_before_any_training(tmp_path, changes, message):
    with pytest.raises(ChromantisError, match=message):
        run_backtest(hub_home(tmp_path, "as the CDC's", **changes), "tiny", counties.SEASON, None, 0, None)
    assert not (tmp_path / "models").exists()
