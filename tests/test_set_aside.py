"""What an ingest takes out of a release, and accepting it all the same."""

import tomllib

import pytest

from chromantis_assets.reports.status_text import describe_data
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.overrides import Acceptance, Override, Overrides, how_to_accept
from chromantis_models.core.exceptions import ChromantisError
from tests.feeds import ADMISSIONS, FLU, admissions, at, csv, known, load, publish, query, saturdays, set_aside

WEEK, NEXT_WEEK = "2025-01-04", "2025-01-11"
PLACES = ("US", "01", "02", "04", "05", "06")


def history(last=WEEK, value=lambda place: 50):
    return [f"{week},{place},{value(place)}" for week in saturdays(last, 20) for place in PLACES]


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def ingest_after_a_sound_release(home, *contents):
    """One release each Wednesday."""
    days = ("2025-01-08", "2025-01-15", "2025-01-22", "2025-01-29", "2025-02-05")
    commits = {f"{day} 12:00": files for day, files in zip(days, (admissions(*history()), *contents), strict=False)}
    (summary,) = load(home, publish(home.path.with_name("mirror"), commits))
    return summary


@pytest.mark.parametrize(
    ("bad_rows", "reason"),
    [
        ([f"{WEEK},01,70"], "repeat a week and location"),
        ([f"{NEXT_WEEK},,7"], "1 rows lack a location"),
        ([f"{NEXT_WEEK},99,7"], "the location '99' is unknown"),
        (["2024-01-06,US,-7"], "negative"),
        (["2025-01-18,US,7"], "a week that had not ended"),
    ],
)
def test_bad_cells_are_set_aside_and_the_rest_of_their_release_counts(home, bad_rows, reason):
    summary = ingest_after_a_sound_release(home, admissions(*history(NEXT_WEEK), *bad_rows))
    assert [reason in said for said in summary.set_aside] == [True]
    assert [reason in said for (said,) in query(home, "select distinct reason from set_aside_cells")] == [True]
    assert set_aside(home) == []
    assert known(home, FLU) == {(place, str(week)): 50 for week in saturdays(NEXT_WEEK, 21) for place in PLACES}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (admissions(*(f"{week},US,{n}" for week in saturdays(NEXT_WEEK, 20) for n in range(6))), "repeat a week"),
        (admissions(f"{NEXT_WEEK},US,7"), "it has 1 rows, and the release before it had 120"),
        (admissions(*history(NEXT_WEEK, lambda place: 500)), "its history is 10 times that of the releases before"),
        (admissions(*history(NEXT_WEEK, lambda place: 25)), "its history is 0.5 times"),
        ({ADMISSIONS: csv("day,location,value", *history())}, "lacks the column target_end_date or date"),
        ({ADMISSIONS: b""}, "is empty"),
    ],
)
def test_a_bad_file_is_set_aside_whole_and_the_release_before_stands_until_the_repair(home, content, reason):
    summary = ingest_after_a_sound_release(home, content, admissions(*history(NEXT_WEEK)))
    assert [reason in said for said in summary.set_aside + set_aside(home)] == [True, True]
    assert known(home, FLU, "2025-01-15 23:00") == known(home, FLU, "2025-01-08 23:00")
    assert known(home, FLU)["US", NEXT_WEEK] == 50


def test_a_newest_week_for_few_locations_counts_for_those(home):
    assert ingest_after_a_sound_release(home, admissions(*history(), f"{NEXT_WEEK},01,7")).set_aside == []
    assert known(home, FLU)["01", NEXT_WEEK] == 7


def one_state_rescaled(last=NEXT_WEEK):
    return admissions(*history(last, lambda place: 500 if place == "01" else 50))


def test_one_states_rescaled_history_costs_that_state_alone_until_it_has_lasted_three_weeks(home):
    ingest_after_a_sound_release(home, *(one_state_rescaled(str(week)) for week in saturdays("2025-02-01", 4)[::-1]))
    values = known(home, FLU, "2025-01-29 23:00")
    assert (values["01", WEEK], ("01", NEXT_WEEK) in values, values["02", NEXT_WEEK]) == (50, False, 50)
    assert known(home, FLU)["01", WEEK] == 500


@pytest.mark.parametrize("content", [one_state_rescaled(), admissions(*history(NEXT_WEEK, lambda place: 500))])
def test_one_line_accepts_what_was_set_aside_and_removing_it_undoes_that(home, content):
    ingest_after_a_sound_release(home, content)
    before = known(home, FLU)
    ((release,),) = query(home, "select release from set_aside_at(?)", at("2025-01-15 23:00"))
    assert f"(release {release})" in "\n".join(describe_data(home, at("2025-01-15 23:00")))
    (home.path / "overrides.toml").write_text(f'accept = [{{release = "{release}"}}]')
    assert [known(home, FLU)["01", week] for week in (WEEK, NEXT_WEEK)] == [500, 500]
    (home.path / "overrides.toml").unlink()
    assert known(home, FLU) == before


def test_the_line_that_is_offered_keeps_earlier_acceptances_and_works_at_the_end_of_the_file(home):
    old, new = Acceptance(release="abc"), Acceptance(week=WEEK, target=FLU, location="01")
    line = how_to_accept([new], [old]).partition(": ")[2]
    text = f'[[exclude]]\nlocation = "02"\nreason = "Gone."\n{line}'
    overrides = Overrides.from_fields(tomllib.loads(text), "overrides.toml")
    assert overrides == Overrides(accept=(old, new), exclude=(Override(location="02", reason="Gone."),))


@pytest.mark.parametrize("fields", [{"exclude": [{"reason": "All of it."}]}, {"accept": [{"target": FLU}]}])
def test_an_entry_that_names_nothing_is_refused(fields):
    with pytest.raises(ChromantisError, match="give "):
        Overrides.from_fields(fields, "overrides.toml")
