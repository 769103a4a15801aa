from datetime import date, timedelta

import numpy as np
import pytest

from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.stages.panels import Panels
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.exceptions import ChromantisError
from tests import feeds, worlds
from tests.feeds import FLU, at, csv, declare, known, notices, release_times, set_aside, stored_files

WEEK, NEXT_WEEK = "2025-01-11", "2025-01-18"
CLAIMS = "flu inpatient claims"
KINSA = {"week": "day", "daily": "mean", "is_national": True, "values": {"ill": "kinsa"}}
WEEKLY = {"percent": True, "values": {"flu": CLAIMS}}
STACKED = WEEKLY | {"release_day": "issue"}


@pytest.fixture(scope="module")
def small_mirror(tmp_path_factory):
    return feeds.publish(tmp_path_factory.mktemp("hubs"), {"2025-01-15 13:00": feeds.admissions(f"{WEEK},US,300")})


@pytest.fixture
def own(tmp_path):
    return Home(tmp_path / "own")


@pytest.fixture
def export(own, small_mirror):
    """Saves the user's table, and ingests it."""

    def save(layout, content, now=feeds.LATER):
        declare(own, tables=[{"name": "mine", "path": "mine.csv"} | layout])
        (own.path / "mine.csv").write_bytes(content)
        return notices(feeds.load(own, small_mirror, now))

    return save


def days(first, last):
    return [f"2025-01-{day:02d},{day}" for day in range(first, last + 1)]


def claims(value):
    return csv("date,location,flu", f"{WEEK},AL,{value}")


def test_a_week_counts_once_all_seven_days_are_out(own, export):
    export(KINSA, csv("day,ill", *days(3, 17)), now="2025-01-18 09:00")
    assert known(own, "kinsa") == {("US", WEEK): 8}
    export(KINSA, csv("day,ill", *days(3, 18)), now="2025-01-19 09:00")
    assert known(own, "kinsa", "2025-01-19 08:59") == {("US", WEEK): 8}
    assert known(own, "kinsa", "2025-01-19 09:00") == {("US", WEEK): 8, ("US", NEXT_WEEK): 15}


def test_a_week_with_an_empty_day_is_missing_and_not_smaller(own, export):
    export(KINSA | {"daily": "sum"}, csv("day,ill", *days(5, 17), "2025-01-18,"))
    assert known(own, "kinsa") == {("US", WEEK): 56}


def test_days_that_came_out_one_by_one_make_a_week_with_the_last_and_revise_it_later(own, export):
    rows = [f"2025-01-{day:02d},{day},2025-01-{day + 2:02d}" for day in range(5, 13)]
    export(KINSA | {"release_day": "issue"}, csv("day,ill,issue", *rows, "2025-01-05,12,2025-01-20"))
    times = ("2025-01-13 11:59", "2025-01-13 12:00", "2025-01-20 12:00")
    assert [known(own, "kinsa", time) for time in times] == [{}, {("US", WEEK): 8}, {("US", WEEK): 9}]


def test_each_export_with_other_values_counts_from_when_it_was_seen_even_if_it_goes_back(own, export):
    layout = WEEKLY | {"exported_on": date(2025, 1, 14)}
    for value, now in ((2, "2025-01-20"), (3, "2025-01-21"), (3.0, "2025-01-22"), (2, "2025-01-23")):
        export(layout, claims(value), f"{now} 09:00")
    times = release_times(own, CLAIMS)
    assert times == ["2025-01-14 12:00", "2025-01-21 09:00", "2025-01-23 09:00"]
    assert [known(own, CLAIMS, time)["01", WEEK] for time in times] == [0.02, 0.03, 0.02]
    before = stored_files(own)
    export(layout, claims(2))
    assert stored_files(own) == before


@pytest.mark.parametrize(
    ("exported_on", "counts_from"),
    [("01-16", "01-16 12:00"), ("01-13", "01-20 09:00"), ("01-20", "01-20 09:00"), ("12-31", "01-20 09:00")],
    ids=["since the last", "before the last", "this morning", "in the future"],
)
def test_a_new_export_date_is_believed_only_if_it_can_be_true(own, export, exported_on, counts_from):
    export(WEEKLY, claims(2), "2025-01-14 09:00")
    export(WEEKLY | {"exported_on": date.fromisoformat(f"2025-{exported_on}")}, claims(3), "2025-01-20 09:00")
    assert release_times(own, CLAIMS) == ["2025-01-14 09:00", f"2025-{counts_from}"]


def test_a_repaired_export_is_not_backdated_to_the_broken_one(own, export):
    layout = WEEKLY | {"exported_on": date(2025, 1, 14)}
    export(layout, claims(250), "2025-01-20 09:00")
    export(layout, claims(2.5), "2025-01-21 09:00")
    assert "too large for the signal's unit" in set_aside(own)[0]
    assert (known(own, CLAIMS, "2025-01-21 08:59"), known(own, CLAIMS)) == ({}, {("01", WEEK): 0.025})


def test_a_corrected_declaration_rereads_the_same_file(own, export):
    export(WEEKLY | {"percent": False}, claims(0.8), "2025-01-20 09:00")
    export(WEEKLY, claims(0.8), "2025-01-20 09:00")
    assert known(own, CLAIMS) == {("01", WEEK): 0.008}


def test_an_export_of_only_the_recent_weeks_keeps_the_older_ones(own, export):
    export(
        WEEKLY, csv("date,location,flu", *(f"{week},AL,1" for week in feeds.saturdays(WEEK, 20))), "2025-01-20 09:00"
    )
    export(WEEKLY, claims(2), "2025-01-21 09:00")
    assert sorted(known(own, CLAIMS).values()) == [0.01] * 19 + [0.02]


def test_a_release_with_a_time_of_day_is_not_moved_to_noon(own, export):
    export(STACKED, csv("date,location,flu,issue", f"{WEEK},AL,2,2025-01-14", f"{WEEK},AL,3,2025-01-15T23:30-05:00"))
    assert release_times(own, CLAIMS) == ["2025-01-14 12:00", "2025-01-15 23:30"]


def test_values_revised_under_an_old_release_date_are_neither_lost_nor_backdated(own, export):
    def table(alabama, alaska, *more):
        rows = (f"{WEEK},AL,{alabama},2025-01-14", f"{WEEK},AK,{alaska},2025-01-14", f"{WEEK},AK,5,2025-01-15")
        return csv("date,location,flu,issue", *rows, *more)

    export(STACKED, table(1, 1), "2025-01-16 09:00")
    export(STACKED, table(2, 2), "2025-01-17 15:00")
    assert known(own, CLAIMS, "2025-01-17 14:59") == {("01", WEEK): 0.01, ("02", WEEK): 0.05}
    assert known(own, CLAIMS) == {("01", WEEK): 0.02, ("02", WEEK): 0.05}
    export(STACKED, table(2, 2, f"{WEEK},AL,7,2025-01-17"), "2025-01-17 18:00")  # noon would be before the revision
    assert known(own, CLAIMS) == {("01", WEEK): 0.07, ("02", WEEK): 0.05}


@pytest.mark.parametrize(
    ("layout", "content", "message"),
    [
        (WEEKLY | {"path": "gone.csv"}, b"", "gone.csv (No such file"),
        (WEEKLY, csv("date,location,flu", "2025-01-12,AL,1"), "'2025-01-12', which is not a Saturday"),
        (KINSA, csv("day,ill", *days(5, 11), "2025-01-05,1"), "two values for 2025-01-05"),
        (KINSA, csv("day,ill", *days(5, 10), "2025-01-11,-1"), "negative value for 2025-01-11"),
        (KINSA, csv("day,ill", *days(5, 10)), "no rows for kinsa that make a whole week"),
        (KINSA | {"is_national": False}, csv("day,ill,location", "2025-01-05,1,Narnia"), "location 'Narnia'"),
        (STACKED, csv("date,location,flu,issue", f"{WEEK},AL,2,2025-01-14 23:30"), "a time without a zone"),
    ],
)
def test_an_unreadable_table_is_a_notice_and_the_hubs_are_still_ingested(own, export, layout, content, message):
    (notice,) = export(layout, content)
    assert message in notice
    assert feeds.query(own, "select signal from releases") == [(FLU,)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": {"flu": "kinza"}}, "'kinza', which the problem lacks"),
        ({"persent": True}, "did you mean 'percent'"),
        ({"name": "nhsn"}, "two sources are named 'nhsn'"),
        ({"name": "../mine"}, "should match pattern"),
        ({"values": {}}, "either `values` or `long`"),
        ({"other_places": "("}, "not a regular expression"),
    ],
)
def test_a_mistake_in_the_declaration_is_named_before_anything_is_read(own, export, change, message):
    with pytest.raises(ChromantisError, match=message):
        export(WEEKLY | change, claims(1))
    assert not (own.path / "warehouse").exists()


def test_a_declared_table_reaches_a_round_as_it_stood_at_the_deadline(home, mirror):
    origin = worlds.ROUNDS[0] - timedelta(days=7)
    rows = [f"{day},2,{day + timedelta(days=1)}" for day in (origin - timedelta(days=n) for n in range(14))]
    (home.path / "kinsa.csv").write_bytes(csv("day,ill,issue", *rows, f"{origin},9,{worlds.ROUNDS[0]}"))
    declare(home, tables=[{"name": "kinsa", "path": "kinsa.csv", "release_day": "issue"} | KINSA])
    feeds.load(home, mirror)
    panel = Panels(Calendar(Archive(home)), home.problem, 4).published(
        at(f"{origin + timedelta(days=4)} 23:00"), origin
    )
    kinsa = panel.values[:, [signal.name for signal in home.problem.signals].index("kinsa")]
    assert (kinsa[-2:] == 2).all()
    assert np.isnan(kinsa[:-2]).all()
