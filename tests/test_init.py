"""`init` drafts a home that reads the table right, whatever its shape."""

from datetime import date
from itertools import accumulate

import pandas as pd
import pytest

from chromantis_assets.sources.drafting.draft import draft_of, preview, write_draft
from chromantis_assets.sources.drafting.guesses import Choices
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from tests import commands, feeds
from tests.clinics import WAVE, cells, content_of, series, week

A, B = "Añasco", "Lake County"
ROWS = [*series(WAVE, A), *series([2 * n for n in WAVE], B)]
NUMBERED = [(number, place, n * times) for number, n in enumerate(WAVE) for place, times in ((A, 1), (B, 2))]
SHAPES = {
    "plain": ("Week ending,County,Admissions", ROWS),
    "a title and a note": ("Admissions\nExported,2024\n\nweek,place,n", [*ROWS, ("Total", 2, 9), ("Source: us",)]),
    "by Monday": ("week,place,n", [(week(w, -5), place, n) for w, place, n in NUMBERED]),
    "numbered": ("week,place,n", [(f"2024-W{w + 1:02d}", place, n) for w, place, n in NUMBERED]),
    "year and week": ("MMWR year,MMWR week,place,n", [(2024, w + 1, place, n) for w, place, n in NUMBERED]),
    "wide": (f"week,{A},{B},Total", [(week(w), n, 2 * n, 3 * n) for w, n in enumerate(WAVE)]),
    "weeks across": (",".join(["place", *map(week, range(26))]), [(A, *WAVE), (B, *(2 * n for n in WAVE))]),
    "line list": (
        "Case ID,onset,county,age",
        [(f"{w}{p}{i}", week(w, -(i % 7)), p, 30) for w, p, n in NUMBERED for i in range(n)],
    ),
    "totals": ("week,place,n", [*series(accumulate(WAVE), A), *series(accumulate(2 * n for n in WAVE), B)]),
    "totals too": (
        "week,place,n,cumulative",
        [(week(w), place, n, n * sum(WAVE[: w + 1]) // WAVE[w]) for w, place, n in NUMBERED],
    ),
    "new reports": (
        "week,reported,place,n",
        [(week(w), week(w + late, 4), p, part) for w, p, n in NUMBERED for late, part in enumerate((n - 1, 1))],
    ),
    "delays": (
        "week,delay,place,n",
        [(week(w), late, p, part) for w, p, n in NUMBERED for late, part in enumerate((n - 1, 1))],
    ),
    "revisions": (
        "week,as_of,place,n",
        [(week(w), week(w + late, 4), p, n - 1 + late) for w, p, n in NUMBERED for late in (0, 1)],
    ),
    "weekdays": (
        "date,place,n",
        [(week(w, day), p, n - 4 if day == -5 else 1) for w, p, n in NUMBERED for day in range(-5, 0)],
    ),
    "ages": ("week,place,age group,n", [(d, p, *part) for d, p, n in ROWS for part in (("0-17", 1), ("18+", n - 1))]),
    "ages and all": ("week,place,age,n", [(d, p, *part) for d, p, n in ROWS for part in (("0-17", 1), ("All", n))]),
}


def drafted(folder, name, choices=None, **options):
    home = Home(folder / "home")
    draft = draft_of(home, folder / name, choices or Choices(), options.get("sheet"), options.get("locations"))
    write_draft(home, draft, replace=False)
    found = preview(home, date(2025, 1, 1)).rows
    return draft, {
        target: {(place, f"{day:%Y-%m-%d}"): value for day, place, value in rows.itertuples(index=False)}
        for target, rows in found.items()
    }


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_one_table_is_drafted_to_the_same_counts(tmp_path, shape):
    header, rows = SHAPES[shape]
    (tmp_path / "table.csv").write_bytes(content_of(rows, header))
    draft, found = drafted(tmp_path, "table.csv")
    assert list(found.values()) == [cells(ROWS)]
    assert draft.problem["locations"] == [A, B]
    assert [target["unit"] for target in draft.problem["targets"]] == ["count"]
    assert any("population" in sentence for sentence in draft.unknowns)


def test_codes_names_populations_and_units_are_told_apart(tmp_path):
    rows = [(day, code, name, 5000, n, 2.5, 0.5) for day, _, n in ROWS[:9] for code, name in ((1001, A), (35013, B))]
    header = "date,FIPS,County,Population,Flu,ILI %,Rate per 100k"
    (tmp_path / "table.csv").write_bytes(content_of([*rows, (week(9), 1001, A, 5000, "<5", 2.5, 0.5)], header))
    draft, found = drafted(tmp_path, "table.csv")
    assert draft.problem["location_names"] == {"01001": A, "35013": B}
    assert draft.problem["populations"] == {"01001": 5000, "35013": 5000}
    assert [target["unit"] for target in draft.problem["targets"]] == ["count", "proportion", "rate"]
    assert {target: values["01001", week(0)] for target, values in found.items()} == {
        "Flu": 9,
        "ILI %": 0.025,
        "Rate per 100k": 0.5,
    }


def test_kinds_of_row_are_targets_and_are_never_added_up(tmp_path):
    rows = [(day, place, kind, n * times) for day, place, n in ROWS for kind, times in (("Flu", 1), ("RSV", 3))]
    (tmp_path / "table.csv").write_bytes(content_of(rows, "week,place,type,n"))
    _, found = drafted(tmp_path, "table.csv")
    assert {target: values[A, week(0)] for target, values in found.items()} == {"Flu": 9, "RSV": 27}


def test_a_workbooks_other_sheet_gives_the_locations(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        places = pd.DataFrame({"code": ["a", "b"], "name": [A, B], "population": [900, 800]})
        places.to_excel(book, sheet_name="Places", index=False)
        pd.DataFrame(ROWS, columns=["week", "county", "n"]).to_excel(book, sheet_name="Counts", index=False)
    draft, found = drafted(tmp_path, "book.xlsx")
    assert (draft.sources["locations"]["sheet"], found["n"]["b", week(0)]) == ("Places", 18)


def test_the_command_shows_what_it_read_and_writes_over_nothing(tmp_path):
    (tmp_path / "city.csv").write_bytes(content_of([(day, n) for day, _, n in ROWS[:26]], "date,cases"))
    home = Home(tmp_path / "home")
    assert "Read 'cases', a count: 26 values from 2024-01-06" in commands.run(home, "init", tmp_path / "city.csv")
    with pytest.raises(ChromantisError, match="--replace"):
        drafted(tmp_path, "city.csv")
    feeds.load(home, None)
    assert feeds.known(home, "cases") == cells(series(WAVE, "all"))
