"""Tables as people keep them: each is read right, or refused with the field that declares it."""

from itertools import accumulate

import pytest

from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.sources.layouts import LocationTable
from chromantis_assets.sources.location_tables import location_fields
from chromantis_models.core.strata import Strata
from tests import feeds
from tests.clinics import NAMES, WAVE, cells, content_of, export, home_with, read, releases_of, series, week

STACKED = "week,place,n,issued"
ONE = {"A": "Añasco"}


def test_a_line_list_is_refused_until_it_is_declared_and_then_has_zeros(tmp_path):
    rows = [(week(0), "A", 1)] * 3 + [(week(2), "A", 1), (week(2), "B", 1), (week(2), "", 1)]
    with pytest.raises(UnreadableTable, match="`line_list = true`"):
        read(tmp_path, rows)
    values, notes = read(tmp_path, rows, line_list=True)
    assert values == cells([*series([3, 0, 1]), *series([0, 0, 1], "B"), *series([0, 0, 0], "C")])
    assert "1 row without a location" in notes


def test_cases_by_day_are_counted_and_a_week_that_may_be_partial_waits(tmp_path):
    rows, counted = [(week(0, day), "A") for day in (-6, -1, 0, 1, 1, 7, 9)], {"values": None, "count_rows": "cases"}
    with pytest.raises(UnreadableTable, match=r"lacks the column n.*`count_rows`"):
        read(tmp_path, rows, "week,place")
    values, notes = read(tmp_path, rows, "week,place", names=ONE, **counted)
    assert (values, "`complete_through`" in notes) == (cells(series([3, 3])), True)
    values, _ = read(tmp_path, rows, "week,place", names=ONE, complete_through=week(3), **counted)
    assert values == cells(series([3, 3, 1, 0]))


def test_a_line_list_with_report_days_shows_each_round_the_cases_known_by_then(tmp_path):
    rows = [(week(0, -2), "A", 1, week(0, -1)), (week(0), "A", 1, week(0, 3)), (week(0), "A", 1, week(1, 3))]
    rows.append((week(1), "B", 1, week(1, 3)))
    releases, _ = releases_of(tmp_path, rows, STACKED, line_list=True, release_day="issued")
    assert [release["A", week(0)] for release in releases] == [2, 3]
    assert [release.get(("A", week(1))) for release in releases] == [None, 0]


def test_parts_add_up_only_when_declared_and_a_missing_part_makes_the_sum_missing(tmp_path):
    rows = [(week(0), "A", 4), (week(0), "A", 4), (week(1), "A", 5), (week(1), "A", "")]
    assert read(tmp_path, rows, sum_rows=True)[0] == {("A", week(0)): 8}
    values, notes = read(tmp_path, rows[:3])
    assert values == cells(series([4, 5]))
    assert "Not read: 1 row" in notes
    assert "`sum_rows = true`" in notes


def triangle(shares):
    return [(week(w), "A", n * s, week(w + late, 4)) for w, n in enumerate(WAVE[:12]) for late, s in enumerate(shares)]


@pytest.mark.parametrize("shares", [(6, 3, 1), (2, 7, 1)])
def test_new_reports_are_refused_as_revisions_and_add_up_when_declared(tmp_path, shares):
    with pytest.raises(UnreadableTable, match="`increments = true`"):
        read(tmp_path, triangle(shares), STACKED, release_day="issued")
    releases, _ = releases_of(tmp_path, triangle(shares), STACKED, release_day="issued", increments=True)
    assert [release["A", week(0)] for release in releases[:3]] == [9 * share for share in accumulate(shares)]


def test_a_report_by_delay_counts_from_the_end_of_the_week_in_which_it_came(tmp_path):
    rows, layout = [(week(0), "A", 5, 0), (week(0), "A", 2, 1), (week(0), "A", "", 2)], {"release_day": "issued"}
    with pytest.raises(UnreadableTable, match="`delay_in"):
        read(tmp_path, rows, STACKED, **layout)
    home = home_with(tmp_path, increments=True, delay_in="weeks", **layout)
    export(home, rows, feeds.LATER, STACKED)
    assert [feeds.known(home, "cases", f"{week(late)} 23:00").get(("A", week(0))) for late in range(3)] == [None, 5, 7]


def test_revisions_that_rise_or_fall_a_little_are_not_taken_for_increments(tmp_path):
    values, notes = read(tmp_path, triangle((6, 10, 9)), STACKED, release_day="issued")
    assert (values["A", week(0)], notes) == (81, "")


def test_totals_so_far_are_refused_until_declared_and_start_again_each_season(tmp_path):
    rows = series([*accumulate(WAVE), *accumulate(WAVE)])
    with pytest.raises(UnreadableTable, match="`cumulative = true`"):
        read(tmp_path, rows)
    assert read(tmp_path, rows, cumulative=True) == (cells(series(WAVE * 2)), "")
    assert read(tmp_path, rows, cumulative=False) == (cells(rows), "")


@pytest.mark.parametrize(
    "values",
    [WAVE, [round(3 * 1.2**n) for n in range(30)], range(100, 140), [0] * 30, [0, 0, 1, 0, 0, 0, 2] * 5, WAVE[4:13]],
    ids=["a wave", "an outbreak's start", "a slow rise", "none", "rare", "short"],
)
def test_weekly_values_are_not_refused_as_totals(tmp_path, values):
    assert read(tmp_path, series(values))[0] == cells(series(values))


def test_a_week_that_totals_do_not_determine_is_missing_and_named(tmp_path):
    values, notes = read(tmp_path, series([500, 510, "", 530, 528, 540, 54, 560, 575]), cumulative=True)
    assert values == {("A", week(1)): 10, ("A", week(5)): 12, ("A", week(8)): 15}
    assert all(f"A on {week(number)}" in notes for number in (0, 3, 4, 6, 7))


def test_a_revised_total_changes_the_next_week_too_from_its_release_on(tmp_path):
    rows = [(*row, week(2, 4)) for row in series([5, 15, 30])] + [(week(1), "A", 18, week(3, 4))]
    releases, _ = releases_of(tmp_path, rows, STACKED, cumulative=True, release_day="issued")
    assert releases == [cells(series([5, 10, 15])), {("A", week(1)): 13, ("A", week(2)): 12}]


def test_daily_totals_that_start_again_in_midweek_lose_no_day(tmp_path):
    totals = [*range(10, 180, 10), *range(10, 50, 10)]
    rows = [(week(0, day - 6), "A", total) for day, total in enumerate(totals)]
    assert read(tmp_path, rows, cumulative=True, daily="sum")[0] == cells(series([70, 70, 70]))


def test_rows_left_out_for_zero_are_missing_unless_declared(tmp_path):
    rows = [(week(0), "A", 2), (week(1), "A", ""), (week(2), "B", 3)]
    assert len(read(tmp_path, rows)[0]) == 2
    values, _ = read(tmp_path, rows, absent_rows="zero")
    expected = cells([*series([2, None, 0]), *series([0, 0, 3], "B"), *series([0, 0, 0], "C")])
    assert values == {cell: value for cell, value in expected.items() if value is not None}


@pytest.mark.parametrize(("daily", "value"), [("sum", 10), ("mean", 2)])
def test_a_week_is_whole_without_the_days_that_are_left_out(tmp_path, daily, value):
    rows = [(week(number, day), "A", 2) for number in (0, 1) for day in range(-5, 0)][:-1]
    with pytest.raises(UnreadableTable, match="`days_left_out"):
        read(tmp_path, rows, daily=daily)
    values, notes = read(tmp_path, rows, daily=daily, days_left_out=["Saturday", "Sunday"])
    assert values == {("A", week(0)): value}
    assert f"4 rows of weeks that lack a day (A on {week(1)})" in notes


def test_days_left_out_for_zero_make_whole_weeks(tmp_path):
    rows = [(week(0, -6), "A", 2), (week(0, -2), "A", 3), (week(2), "A", 1)]
    assert read(tmp_path, rows, names=ONE, daily="sum", absent_rows="zero")[0] == cells(series([5, 0, 1]))


@pytest.mark.parametrize(
    "layout", [{"values": None, "location_columns": "cases"}, {"values": {"Añasco": "cases", "B": "cases"}}]
)
def test_a_column_for_each_location_is_read(tmp_path, layout):
    rows = [(week(0), 1, 2, 3, "late"), (week(1), 4, "", 4, "")]
    values, _ = read(tmp_path, rows, "week,AÑASCO,B,Total,Notes", location=None, **layout)
    assert values == cells([*series([1, 4]), *series([2], "B")])


def test_a_column_for_each_week_is_read_and_other_columns_are_named(tmp_path):
    header = "place,population,1/6/2024,1/13/2024"
    values, notes = read(tmp_path, [("A", 900, 1, 4)], header, values=None, week_columns="cases")
    assert (values, "'population'" in notes) == (cells(series([1, 4])), True)


@pytest.mark.parametrize(
    ("header", "labels", "saturday"),
    [
        ("week", ["2025-W52", "2026-W01"], "2026-01-03"),
        ("week", ["2025w52", "2026w1"], "2026-01-03"),
        ("week", ["KW 52/2025", "KW 1/2026"], "2026-01-03"),
        ("week", ["202552", "202601"], "2026-01-03"),
        ("week", ["202553", "202601"], "2026-01-10"),
        ("week", ["2025-W53", "2026-W01"], "2026-01-10"),
        ("week", ["2020-W52", "2020-W53"], "2021-01-02"),
        ("epiweek", ["202601", "202602"], "2026-01-17"),
        ("week", ["2025-12-22/2025-12-28", "2025-12-29/2026-01-04"], "2026-01-03"),
    ],
)
def test_numbered_weeks_need_no_declaration(tmp_path, header, labels, saturday):
    values, _ = read(tmp_path, [(label, "A", n) for n, label in enumerate(labels, 5)], f"{header},place,n", week=header)
    assert values["A", saturday] == 6


@pytest.mark.parametrize("labels", [["202620", "202621"], ["2025-01", "2025-02"]])
def test_numbers_that_could_be_other_weeks_or_months_are_not_guessed(tmp_path, labels):
    rows = [(label, "A", 5) for label in labels]
    with pytest.raises(UnreadableTable, match="`week_numbering"):
        read(tmp_path, rows)
    assert len(read(tmp_path, rows, week_numbering="mmwr")[0]) == 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_excels_encodings_need_no_declaration(tmp_path, encoding):
    content = content_of([(week(0), name, 7) for name in NAMES.values()]).decode().encode(encoding)
    assert read(tmp_path, content)[0] == {(code, week(0)): 7 for code in NAMES}


def test_a_code_is_text_whatever_it_looks_like(tmp_path):
    codes = ["NA", "None", "X", "007", "7", "1.0", "1.1", "1.10", "1E5", "100000"]
    home = home_with(tmp_path)
    (home.path / "problem.toml").write_text('[[targets]]\nname = "cases"\nunit = "count"')
    with (home.path / "sources.toml").open("a") as file:
        file.write('\n[locations]\npath = "mine.csv"\nlocation = "place"\npopulation = "n"')
    rows = [(week(0), code, n) for n, code in enumerate(codes, 10)]
    export(home, rows, feeds.LATER)
    assert feeds.known(home, "cases") == cells(rows)


@pytest.mark.parametrize("city", ["Baltimore city", "Baltimore"])
def test_a_county_is_not_ambiguous_beside_its_city(tmp_path, city):
    rows = [(week(0), "BALTIMORE COUNTY", 1), (week(0), city, 2)]
    values, _ = read(tmp_path, rows, names={"24005": "Baltimore County", "24510": city})
    assert values == {("24005", week(0)): 1, ("24510", week(0)): 2}


def test_a_single_series_is_the_one_locations_and_is_refused_among_several(tmp_path):
    single = {"location": None, "is_national": True}
    assert read(tmp_path, [(week(0), 7)], "week,n", names=ONE, **single)[0] == {("A", week(0)): 7}
    with pytest.raises(UnreadableTable, match="`national` in problem"):
        read(tmp_path, [(week(0), 7)], "week,n", **single)


def test_every_row_that_is_not_read_is_counted_with_its_reason(tmp_path):
    rows = [
        (week(0), "A", 1, "Flu", "all"),
        *[(week(number), "A", 2, "Flu.", "all") for number in (1, 2)],
        (week(3), "A", 3, "Flu", "all ages"),
        (week(0), "Unknown", 4, "Flu", "all"),
        ("Total", "", 12, "Flu", "all"),
        ("Source: clinics", "", "", "", ""),
        ("Printed today",),
    ]
    layout = {"values": None, "long": {"key": "what", "value": "n", "signals": {"Flu": "cases"}}, "has_footer": True}
    values, notes = read(
        tmp_path, rows, "week,place,n,what,age", where={"age": "all"}, other_places="unknown", **layout
    )
    assert values == {("A", week(0)): 1}
    assert "2 rows whose what is 'Flu.'" in notes
    assert notes.count("Not read: 1 row ") == 5
    assert all(entry in notes for entry in ("'all ages'", "'Unknown'", "'Total'", "'Source: clinics'", "'Printed"))


def test_a_row_deleted_from_an_export_is_missing_from_then_on(tmp_path):
    home, rows = home_with(tmp_path), series(WAVE[:10])
    export(home, rows, "2024-04-01 09:00")
    said = export(home, [*rows[2:5], *rows[6:9]], "2024-04-02 09:00")
    assert f"Deleted: 2 rows that it had before (A on {week(5)}, A on {week(9)})" in said
    assert feeds.known(home, "cases", "2024-04-02 08:59") == cells(rows)
    assert feeds.known(home, "cases") == cells([*rows[:5], *rows[6:9]])
    assert "`changes_only = false`" in export(home, [(week(1), "A", 5)], "2024-04-03 09:00")
    assert len(feeds.known(home, "cases")) == 8


def test_a_row_that_a_whole_release_lacks_is_missing_and_one_that_changes_lack_stands(tmp_path):
    rows = series(WAVE[:8])
    first = [(*row, week(8)) for row in rows]
    whole, changes = (
        [(*row, week(9)) for row in kept] for kept in (rows[:3] + rows[4:], series([1, 1, 1, 1, 1, 1, 1]))
    )
    assert read(tmp_path, first + whole, STACKED, release_day="issued")[0] == cells(rows[:3] + rows[4:])
    assert len(read(tmp_path, first + changes, STACKED, release_day="issued")[0]) == 8


def test_a_row_deleted_from_stacked_releases_gives_way_to_the_one_before(tmp_path):
    home = home_with(tmp_path, release_day="issued")
    rows = [(week(0), "A", 5, week(0, 4)), (week(1), "A", 6, week(1, 4))]
    export(home, [*rows, (week(0), "A", 999, week(1, 4)), (week(1), "B", 999, week(1, 4))], "2024-02-01 09:00", STACKED)
    assert "Deleted: 2 rows" in export(home, rows, "2024-02-02 09:00", STACKED)
    assert feeds.known(home, "cases", "2024-02-02 08:59")["A", week(0)] == 999
    assert feeds.known(home, "cases") == cells(series([5, 6]))
    assert "Deleted" not in export(home, [*rows, (week(2), "A", 7, week(2, 4))], "2024-02-03 09:00", STACKED)
    assert feeds.known(home, "cases") == cells(series([5, 6, 7]))


def test_one_negative_cell_in_an_old_release_costs_only_that_cell(tmp_path):
    home = home_with(tmp_path, release_day="issued")
    rows = [(week(0), "A", 5, week(0, 4)), (week(0), "B", -2, week(0, 4)), (week(0), "B", 2, week(1, 4))]
    assert f"-2 for B on {week(0)}" in export(home, rows, feeds.LATER, STACKED)
    assert feeds.known(home, "cases") == {("A", week(0)): 5, ("B", week(0)): 2}


def test_a_table_that_was_read_before_its_meaning_was_declared_is_read_afresh(tmp_path):
    rows = series(accumulate(WAVE))
    export(home_with(tmp_path, cumulative=False), rows, "2024-08-01 09:00")
    home = home_with(tmp_path, cumulative=True)
    assert "read afresh" in export(home, rows, "2024-08-02 09:00")
    assert feeds.known(home, "cases") == feeds.known(home, "cases", "2024-08-01 09:00") == cells(series(WAVE))


def test_a_row_of_totals_is_no_location_unless_it_is_named(tmp_path):
    content, declared, notes = b"location,population\nA,50\nB,60\nTotal,110\n", LocationTable(path="places.csv"), []
    assert location_fields(content, declared, Strata(), [], notes)["locations"] == ["A", "B"]
    assert "1 row whose location is 'Total'" in notes[0]
    assert location_fields(content, declared, Strata(), ["Total"], [])["locations"] == ["A", "B", "Total"]
