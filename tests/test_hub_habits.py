"""A hub's clock and a source's clock are data."""

import shutil
from datetime import UTC, date, datetime, timedelta

import pytest

from chromantis_assets.hubs.registry import Hubs, built_in_hub
from chromantis_assets.production.schedule import WeeklyRun
from chromantis_assets.production.submissions import Record
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK
from tests import counties, feeds
from tests.eastern import eastern

DAY = date(2026, 1, 10)


def hubs_with(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.toml").write_text(text)
    return Hubs.of(Home(folder))


def test_the_cdcs_hubs_close_on_wednesday_night_but_for_their_holidays(tmp_path):
    hubs = hubs_with(tmp_path)
    assert {hub.spoken(hub.deadline(DAY)) for hub in hubs.values()} == {"2026-01-07 23:00 Eastern"}
    assert {hub.deadline(DAY - WEEK) for hub in hubs.values()} == {eastern(date(2026, 1, 4), 23)}
    assert hubs.open_round(eastern(date(2026, 1, 4), 22)) == DAY - WEEK
    assert WeeklyRun.of(hubs).cron == "0 17 * * 3"


def test_the_homes_files_change_only_what_they_give(tmp_path):
    hubs = hubs_with(tmp_path, hubs="[covid]\nclosing_time = 20:00:00", deadlines=f"[covid]\n{DAY} = 2026-01-08")
    assert hubs["covid"].deadline(DAY) == eastern(date(2026, 1, 8), 20)
    assert hubs["covid"].deadline(DAY - WEEK) == eastern(date(2026, 1, 4), 20)
    assert hubs["rsv"] == built_in_hub("rsv")
    assert WeeklyRun.of(hubs).cron == "0 14 * * 3"


def test_a_run_for_a_deadline_in_the_small_hours_starts_the_day_before(tmp_path):
    run = WeeklyRun.of(hubs_with(tmp_path, hubs='[rsv]\ncloses_days_before = 6\nclosing_time = "02:30"'))
    assert run.cron == "30 20 * * 6"
    assert run.round_at(eastern(DAY - WEEK, 20) + timedelta(minutes=30)) == DAY


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[rsv]\nzone = "Europe"', r"\[rsv\] in .*hubs.toml .* it is not a time zone"),
        ("[rsv]\nclosing_time = 20", "write a time of day"),
        ('[rsv]\nclosing_tme = "20:00"', "did you mean 'closing_time'"),
        ('[flu]\nzone = "UTC"', r"has 'flu'.*Use \[flusight\]"),
        ('zone = "UTC"', "has 'zone'"),
    ],
)
def test_a_mistake_in_the_habits_is_named(tmp_path, text, message):
    with pytest.raises(ChromantisError, match=message):
        hubs_with(tmp_path, hubs=text)


def assumed_release(home, week):
    statement = "select distinct epoch(released_at) from revisions where is_assumed and target_end_date = ?"
    return [datetime.fromtimestamp(seconds, UTC) for (seconds,) in feeds.query(home, statement, week)]


def test_a_table_without_release_dates_is_assumed_to_keep_its_own_timetable(tmp_path):
    week = date(2024, 1, 6)
    home = counties.export(counties.declare(tmp_path), counties.rows())
    assert assumed_release(home, week) == [eastern(date(2024, 1, 10), 12)]

    shutil.rmtree(home.paths.warehouse / "assumed_times")  # as in a home from before they were stored
    (home.paths.warehouse / "manifest.json").unlink()
    assert assumed_release(home, week) == [eastern(date(2024, 1, 10), 12)]

    timetable = {"zone": "Asia/Tokyo", "release_weekday": "Tuesday", "release_time": "09:30"}
    home = counties.export(counties.declare(tmp_path, timetable), counties.rows())
    assert assumed_release(home, week) == [datetime(2024, 1, 9, 0, 30, tzinfo=UTC)]


def test_a_stored_records_overrides_say_which_masks_are_the_users():
    cell = {"target": "flu", "week": "2026-01-03", "value": 1, "reason": "any words"}
    fields = {"reference_date": DAY, "made_at": eastern(DAY, 9), "model": "a-b", "release": None, "files": {}}
    masked = [cell | {"location": "01"}, cell | {"location": "06"}]
    record = Record.model_validate(fields | {"masked": masked, "overrides": [{"location": "06", "reason": "outage"}]})
    assert [cell.is_excluded for cell in record.masked] == [False, True]
