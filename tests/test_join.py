"""`chromantis join`: from a hub's name or address to files that it accepts."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
import yaml

from chromantis_assets.hubs.joining.joining import join_hub
from chromantis_assets.hubs.team import metadata_text
from chromantis_assets.hubs.validation.submission import validate
from chromantis_assets.production.submissions import Submission
from chromantis_assets.scoring.folder_scores import score_folder
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK
from tests import feeds, production_worlds
from tests.eastern import eastern
from tests.joined_hubs import (
    CITIES,
    COUNTRIES,
    FLU,
    ILI,
    ROUNDS,
    city_commits,
    city_configuration,
    city_data,
    country_commits,
    ingested,
    joined,
    level,
)


def valid_file(home, day, recipe="baseline"):
    """The round's file, which the hub accepts, as it does the default metadata."""
    (hub,), calendar = home.problem.hubs, Workspace.open(home).calendar
    submission = production_worlds.forecast(home, day, recipe=recipe)
    assert not submission.record.is_fallback, submission.record.fallback_because
    file = production_worlds.plain_file(submission, hub, home.path / "out")
    assert validate(calendar, hub, file, feeds.at(feeds.LATER)).failures == []
    assert yaml.safe_load(metadata_text(home, calendar.round(hub, day), "team-model"))["team_name"] == "CHANGE ME"
    return file


@pytest.mark.parametrize(("name", "hour"), [("metrocast", 20), ("cities", 23)])
def test_a_hub_of_percents_gets_percents_from_what_was_out_by_its_true_deadline(tmp_path, name, hour):
    home, said = joined(tmp_path, name, city_commits(), by_address=name == "cities")
    workspace = Workspace.open(home)
    assert "Flu ED visits pct, a percent" in said
    assert workspace.calendar.round(name, ROUNDS[1]).deadline == eastern(date(2025, 1, 15), hour)

    rows = pd.read_csv(file := valid_file(home, ROUNDS[1]))
    assert set(zip(rows["target"].str[:3], rows["location"], strict=True)) == {
        *(("Flu", city) for city in CITIES),
        ("ILI", "nyc"),
    }
    assert Submission.of(home, ROUNDS[1]).record.omitted.get(ILI) is None  # it is asked for in one city only
    medians = rows.query("location == 'austin' and output_type_id == 0.5")["value"]
    assert medians.tolist() == pytest.approx([level(ROUNDS[0])] * 4, abs=0.05)  # Thursday's release has 1 more
    scores = score_folder(workspace.archive, file.parent)
    assert scores.targets["relative"].tolist() == pytest.approx([1, 1])
    # Near 6.5%, an error of one point is one of 1 / 7.5 on log(1 + percent).
    assert scores.tasks["log_wis"].sum() / (100 * scores.tasks["wis"].sum()) == pytest.approx(1 / 7.5, rel=0.1)

    rows.assign(value=rows["value"] / 100).to_csv(small := tmp_path / file.name, index=False)
    notes = validate(workspace.calendar, name, small, feeds.at(feeds.LATER)).notes
    assert "It is a percent" in " ".join(map(str, notes))


@pytest.mark.parametrize("name", ["respicast", "europe"])
def test_late_and_stopped_countries_and_a_round_without_news_are_forecast_in_iso_weeks(tmp_path, name):
    home, said = joined(tmp_path, name, country_commits(), by_address=name == "europe")
    calendar, origin = Workspace.open(home).calendar, ROUNDS[2] + timedelta(days=4)
    assert "origin_date, a Wednesday" in said
    assert "end on Sunday; horizons 1, 2, 3, 4" in said
    assert calendar.round_named(str(origin)) == ROUNDS[2]
    assert calendar.round(name, ROUNDS[2]).deadline.astimezone(UTC).strftime("%F %H") == f"{origin} 22"
    assert [found.reference_date for found in calendar.scored_rounds("2024-25")] == ROUNDS

    file = valid_file(home, ROUNDS[2], "tiny" if name == "europe" else "baseline")
    rows = pd.read_csv(file).query("horizon > 0")
    assert file.name.startswith(str(origin))
    assert len(rows.drop_duplicates(["target", "location", "horizon"])) == 2 * len(COUNTRIES) * 4
    assert set(rows.query("horizon == 1")["target_end_date"]) == {str(origin - timedelta(days=3))}


def test_a_hub_that_shows_no_calendar_is_taken_to_count_as_the_shipped_one_with_its_weekdays(tmp_path):
    commits = country_commits()
    del commits[0][1]["supporting-files/forecasting_weeks.csv"]
    home, said = joined(tmp_path, "europe", commits)
    assert "counted as in respicast" in said
    assert home.problem.horizon_zero_days == {"europe": -10}


def test_a_new_season_with_samples_in_parquet_and_a_new_city_needs_only_an_ingest(tmp_path):
    joined(tmp_path, "metrocast", commits := city_commits()[:5], by_address=False)
    cities = [*CITIES, "newtown"]
    files = city_configuration(["sample"], cities, file_format=["parquet"])
    files["target-data/latest-data.csv"] = city_data(ROUNDS[1], cities).to_csv(index=False).encode()
    home = ingested(tmp_path, "metrocast", [*commits, (production_worlds.wednesday(ROUNDS[2], 9), files)])

    table = parquet.read_table(valid_file(home, ROUNDS[2]))
    assert table["reference_date"].type == table["target_end_date"].type == pa.date32()
    paths = (
        table.to_pandas()
        .query("location == 'newtown'")
        .pivot(index="output_type_id", columns="horizon", values="value")
    )
    assert paths.shape == (100, 4)
    assert paths[2].corr(paths[3]) > 0.5


@pytest.mark.parametrize("output_type", ["mean", "median", "sample"])
def test_a_hub_that_takes_no_quantiles_gets_what_it_takes(tmp_path, output_type):
    home, _ = joined(tmp_path, "cities", city_commits(city_configuration([output_type])))
    rows = pd.read_csv(valid_file(home, ROUNDS[0])).query("location == 'austin'")
    assert set(rows["output_type"]) == {output_type}
    assert rows["value"].median() == pytest.approx(level(ROUNDS[0] - WEEK), abs=0.2)


def test_deleting_later_releases_and_populations_changes_no_byte(tmp_path):
    populations = [
        (eastern(day, 9), {"auxiliary-data/locations.csv": feeds.csv("location,population", f"{city},{people}")})
        for day, city, people in ((ROUNDS[0] - WEEK, "austin", 90_000), (ROUNDS[2], "boston", 5_000_000))
    ]
    commits = sorted([*city_commits(), *populations], key=lambda commit: commit[0])
    early = [commit for commit in commits if commit[0] <= production_worlds.wednesday(ROUNDS[1], 23)]
    homes = (joined(tmp_path / str(len(own)), "cities", own)[0] for own in (commits, early))
    whole, cut = (valid_file(home, ROUNDS[1], "tiny").read_bytes() for home in homes)
    assert whole == cut


def test_the_states_epidemics_are_dealt_to_a_hubs_own_locations(tmp_path):
    rows = [f"{state},2023,{week},{value}" for state, value in (("Ohio", 1), ("Utah", 3)) for week in (45, 46)]
    (table := tmp_path / "mirror/data/fluview/state_ILINet.csv.gz").parent.mkdir(parents=True)
    pd.DataFrame([row.split(",") for row in rows], columns=["REGION", "YEAR", "WEEK", "%UNWEIGHTED ILI"]).to_csv(
        table, index=False
    )
    workspace = Workspace.open(joined(tmp_path, "europe", country_commits())[0])
    round_ = workspace.calendar.round("europe", ROUNDS[0])
    panel = workspace.training(workspace.problem, 8, round_.deadline, round_.origin).panel
    dealt = panel.values[:, [signal.name for signal in panel.problem.signals].index("all ili")]
    assert np.nanmax(dealt, axis=0) == pytest.approx([0.01, 0.03, 0.01, 0.03])


def test_changed_target_files_are_read_again_in_the_same_home(tmp_path):
    commits = city_commits()
    for _, files in commits[1:]:
        lines = files["target-data/latest-data.csv"].decode().splitlines()
        files["target-data/latest-data.csv"] = feeds.csv(f"{lines[0]},other", *(f"{line},1" for line in lines[1:]))
    home, _ = joined(tmp_path, "cities", commits)
    sources, right = home.path / "sources.toml", feeds.known(home, FLU, "2025-01-15 20:00")
    declared = sources.read_text()

    sources.write_text(declared.replace('value = "observation"', 'value = "other"'))
    assert set(feeds.known(ingested(tmp_path, "cities", commits), FLU).values()) == {0.01}
    sources.write_text(declared)
    assert feeds.known(ingested(tmp_path, "cities", commits), FLU, "2025-01-15 20:00") == right
    stored = feeds.stored_files(home)
    assert feeds.stored_files(ingested(tmp_path, "cities", commits)) == stored


def test_a_first_release_on_the_wrong_scale_gives_way_to_its_prompt_correction(tmp_path):
    configuration, (released_at, files), *_ = city_commits()
    wrong = city_data(ROUNDS[0] - WEEK).eval("observation = observation / 100").to_csv(index=False).encode()
    commits = [configuration, (released_at - timedelta(hours=1), dict.fromkeys(files, wrong)), (released_at, files)]
    home, _ = joined(tmp_path, "cities", commits)
    assert min(feeds.known(home, FLU).values()) > 0.019


def test_a_folder_without_history_is_read_by_the_dates_in_its_time_series(tmp_path):
    stacked = pd.concat(city_data(day - WEEK).assign(as_of=day - timedelta(days=3)) for day in ROUNDS)
    tasks = json.loads((files := city_configuration())["hub-config/tasks.json"])
    for task in tasks["rounds"][0]["model_tasks"]:
        task["task_ids"]["age_group"] = {"optional": ["young", "all"]}
    by_age = pd.concat(stacked.assign(age_group=group) for group in ("young", "all"))
    files["hub-config/tasks.json"] = json.dumps(tasks).encode()
    files["target-data/time-series.parquet"] = by_age.to_parquet(index=False)
    files["target-data/oracle-output.csv"] = stacked.assign(observation=0).to_csv(index=False).encode()
    for name, content in files.items():
        (tmp_path / "hub" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "hub" / name).write_bytes(content)
    said = join_hub(Home(tmp_path / "home"), "cities", str(tmp_path / "hub"))
    assert "Its time zone: America/New_York is assumed" in said
    assert "all is the total" in said
    feeds.load(Home(tmp_path / "home"), tmp_path, datetime.now(UTC).strftime("%F 23:00"))
    rows = pd.read_csv(valid_file(Home(tmp_path / "home"), ROUNDS[1])).query(
        "location == 'austin' and output_type_id == 0.5"
    )
    assert set(rows["age_group"]) == {"young", "all"}
    assert rows["value"].tolist() == pytest.approx([level(ROUNDS[0])] * 8, abs=0.05)


def test_what_cannot_be_joined_is_named_and_nothing_is_written(tmp_path):
    home = Home(tmp_path / "home")
    for name, url, message in [
        ("other", None, "Give its address with --url"),
        ("flusight", None, "Just run `chromantis ingest`"),
        ("../up", None, "cannot name a hub"),
        ("other", str(tmp_path / "absent"), "Cannot read a hub at"),
    ]:
        with pytest.raises(ChromantisError, match=message):
            join_hub(home, name, url)
    with pytest.raises(ChromantisError, match="no CSV or Parquet file in its target-data"):
        joined(tmp_path, "cities", city_commits()[:1])
    assert not home.path.exists()
    join_hub(home, "metrocast")
    with pytest.raises(ChromantisError, match="already in use"):
        join_hub(home, "respicast")
