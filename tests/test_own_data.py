"""A health department's own counties: from its spreadsheet to forecasts, scores and a report."""

import gzip
import io
from datetime import date, timedelta
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest

from chromantis_assets.api import Project
from chromantis_assets.formats import workbooks
from chromantis_assets.production.roster import StaleData
from chromantis_assets.production.watch import default_round
from chromantis_assets.reports.briefings import production_briefing
from chromantis_assets.sources import table_files
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK
from tests import commands, counties, feeds, production_worlds, worlds
from tests.counties import EXPORTED, LAST_WEEK, SEASON, TARGET, declare, export, rows
from tests.feeds import at, known

WEEKS, COUNT = "Week ending", "Flu admissions"


@pytest.fixture
def own(tmp_path):
    return declare(tmp_path / "own")


def large_counts():
    frame = rows()
    return frame.assign(**{COUNT: frame[COUNT] * 700})[frame[WEEKS] > LAST_WEEK - 30 * WEEK]


def dated(frame, spelling):
    return frame.assign(**{WEEKS: pd.to_datetime(frame[WEEKS]).dt.strftime(spelling)})


def grouped(frame, mark):
    def spelled(number):
        return "" if pd.isna(number) else f"{int(number):,}".replace(",", mark)

    return frame.assign(**{name: frame[name].map(spelled) for name in (COUNT, "Population")})


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, "openpyxl") as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, startrow=3, startcol=1, index=False)
            book.sheets[name]["A1"] = "Admissions"
    return content.getvalue()


def as_csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


SAVED = {
    "windows.csv": lambda f: b"\xef\xbb\xbf" + as_csv(dated(f, "%m/%d/%Y"), lineterminator="\r\n"),
    "title and notes.csv": lambda f: b"Admissions,,,,\n\n" + as_csv(f) + b"Total,,,9,9\n,,,,\nSource: hospitals,,,,\n",
    "european.csv": lambda f: as_csv(dated(f, "%d.%m.%Y").astype({COUNT: float}), sep=";", decimal=","),
    "thousands.csv": lambda f: as_csv(grouped(f, ",")),
    "european thousands.csv": lambda f: as_csv(grouped(f, "."), sep=";"),
    "capitals and tabs.txt": lambda f: as_csv(dated(f, "%a, %d %b %Y").rename(columns=str.upper)[::-1], sep="\t"),
    "without zeros.csv": lambda f: as_csv(f.astype({"FIPS": float})),
    "packed.csv.gz": lambda f: gzip.compress(as_csv(f)),
    "typed.parquet": lambda f: f.astype({"FIPS": int}).to_parquet(),
    "sheets.xlsx": lambda f: workbook(Notes=f[["County"]], Data=f.astype({"FIPS": int})),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_gives_the_same_data_however_it_was_saved(tmp_path, name):
    frame, home = large_counts(), declare(tmp_path / "own", {"path": name})
    (home.path / name).write_bytes(SAVED[name](frame))
    feeds.load(home, None)
    given = frame.dropna()
    cells = zip(given["FIPS"], given[WEEKS].astype(str), strict=True)
    assert known(home, TARGET) == dict(zip(cells, given[COUNT], strict=True))
    assert home.problem.populations == dict(zip(frame["FIPS"], frame["Population"], strict=True))
    assert home.problem.location_names["03001"] == "County 001"


def test_counties_may_go_by_name_and_weeks_by_their_first_day(tmp_path):
    home = declare(tmp_path / "own", {"location": "Place", "days_to_saturday": 6, "missing": ["<5"]})
    frame = rows().tail(4).assign(**{WEEKS: LAST_WEEK - timedelta(days=6), COUNT: [7, "<5", 9, 11]})
    export(home, frame.assign(Place=frame["County"].str.upper()))
    week = str(LAST_WEEK)
    assert known(home, TARGET) == {("03001", week): 7, ("03005", week): 9, ("03007", week): 11}


def test_a_cell_that_excel_shows_as_a_percentage_is_not_divided_twice(tmp_path):
    table, share = {"path": "shares.xlsx", "percent": True}, {"unit": "proportion"}
    home, book = declare(tmp_path / "own", table, target=share), openpyxl.Workbook()
    book.active.append([WEEKS, "FIPS", "County", "Population", COUNT])
    for row in ([LAST_WEEK, 3001, "A", 5000, 0.025], [LAST_WEEK, 3003, "B", 5000, 2.5]):
        book.active.append(row)
    book.active["E2"].number_format = "0.0%"
    book.save(home.path / "shares.xlsx")
    feeds.load(home, None)
    assert list(known(home, TARGET).values()) == [0.025, 0.025]


def changed(column, value, row=-1):
    frame = rows().astype({column: object})
    frame.iloc[row, frame.columns.get_loc(column)] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (changed(COUNT, "<5"), "'<5', which is not a plain number.*`missing`"),
        (changed(COUNT, "1.234"), "could mark decimals or thousands"),
        (changed(COUNT, -3), "negative.*-3 for 03007 on 2024-09-21"),
        (changed(WEEKS, "2024-09-22"), "not a Saturday.*days_to_saturday"),
        (changed(WEEKS, "2025-09-20"), "2025-09-20, a week that had not ended"),
        (changed(WEEKS, "1924-09-20"), "earliest year"),
        (changed("Population", 7), "gives 03007 more than one population"),
        (changed("FIPS", "=1+1"), "starts with neither a space nor ="),
        (pd.concat([rows(), changed(COUNT, 999).tail(1)]), "repeat a week and location"),
        (rows().rename(columns={COUNT: "Flu"}), "lacks the column Flu admissions"),
        (rows().assign(**{COUNT: None}), "no values for flu admissions"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause_and_nothing_is_stored(own, frame, message):
    with pytest.raises(ChromantisError, match=message):
        export(own, frame)
    assert not [file for file in own.path.glob("warehouse/**/*.*") if file.suffix != ".lock"]


def test_a_name_that_two_counties_share_is_not_guessed(tmp_path):
    home = declare(tmp_path / "own", {"location": "County"})
    with pytest.raises(ChromantisError, match="'Lake' is unknown or ambiguous"):
        export(home, rows().replace(["County 001", "County 003"], "Lake"))


def test_two_sheets_that_both_fit_are_not_chosen_between(tmp_path):
    home = declare(tmp_path / "own", {"path": "book.xlsx"})
    (home.path / "book.xlsx").write_bytes(workbook(Old=rows().head(4), New=rows().tail(4)))
    with pytest.raises(ChromantisError, match="sheets 'Old' and 'New'; name one"):
        feeds.load(home, None)


def test_input_past_a_limit_is_refused_unread(own, tmp_path, monkeypatch):
    with (own.path / "counts.csv").open("wb") as sparse:
        sparse.truncate(table_files.MAX_BYTES + 1)
    with pytest.raises(ChromantisError, match="over the limit of 1 GB"):
        feeds.load(own, None)
    with pytest.raises(ChromantisError, match="1,001 locations, and the limit is 1,000"):
        export(own, rows().sample(1001, replace=True).assign(FIPS=range(10_000, 11_001)))
    home = declare(tmp_path / "other", {"path": "book.xlsx"})
    (home.path / "book.xlsx").write_bytes(workbook(Data=rows()))
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ChromantisError, match="save the sheet as CSV"):
        feeds.load(home, None)


def test_a_renamed_table_is_not_left_to_compete_with_its_old_values(own):
    export(own, rows())
    with pytest.raises(ChromantisError, match="come from the table 'counts' until now"):
        export(declare(own.path, {"name": "admissions"}), rows())


def test_the_running_week_is_left_out_with_a_notice(own):
    (own.path / "counts.csv").write_bytes(as_csv(rows()))
    (notice,) = feeds.notices(feeds.load(own, None, "2024-09-19 09:00"))
    assert "had not ended" in notice
    assert max(week for _, week in known(own, TARGET)) == str(LAST_WEEK - WEEK)


def test_too_little_history_says_how_much_is_needed(own):
    frame = rows()
    for weeks, message in ((7, r"needs 8 weeks of data.*has 7\. Add 1 more"), (20, r"Only \d+ weeks.*a fit needs 26")):
        project = Project(export(own, frame[frame[WEEKS] > LAST_WEEK - weeks * WEEK], f"2024-09-25 {weeks:02}:00").path)
        for attempt in (project.fit, partial(project.backtest, SEASON)):
            with pytest.raises(ChromantisError, match=message):
                attempt("tiny")
    with pytest.raises(ChromantisError, match="first round with enough is 2022-10-01"):
        Project(export(own, frame, "2024-09-26 09:00").path).fit("tiny", as_of="2022-09-03")


@pytest.mark.parametrize("lag", [0, 2])
def test_without_release_dates_a_round_sees_no_week_before_its_lag_allows_and_learns_no_revisions(tmp_path, lag):
    home = export(declare(tmp_path / "own", target={"lag": lag}), rows())
    workspace, day = Workspace.open(home), date(2024, 1, 6)
    panel = workspace.published(home.problem, 12, workspace.calendar.round("local", day))
    assert panel.weeks[np.flatnonzero(panel.has_targets)[-1]] == day - (1 + lag) * WEEK
    assert np.isnan(panel.reports).all()
    assert "revisions are unknown" in Project(home.path).backtest(SEASON, "tiny").method


def test_the_brief_says_when_a_later_export_stood_in_for_a_replayed_rounds_data(own):
    home, day = export(own, rows()), date(2024, 1, 6)
    for round_, is_filled in ((day, True), (LAST_WEEK + WEEK, False)):
        production_worlds.forecast(home, round_, feeds.at(EXPORTED), recipe="baseline")
        method = production_briefing(Workspace.open(home), round_).method
        assert (method["hindsight"], "no cell is filled" in method["summary"]) == (is_filled, not is_filled)


def test_later_exports_become_a_real_release_history(own):
    week, cell = LAST_WEEK - WEEK, ("03001", str(LAST_WEEK - WEEK))
    frame = rows().assign(**{COUNT: 50})
    export(own, frame[frame[WEEKS] <= week].assign(**{COUNT: 40}), "2024-09-20 16:00")
    home = export(own, frame, "2024-09-27 16:00")
    assert [known(home, TARGET, f"{day} 23:00")[cell] for day in (week + WEEK, week + 2 * WEEK)] == [40, 50]
    workspace = Workspace.open(home)
    deadlines = [workspace.calendar.round("local", week + ahead * WEEK).deadline for ahead in range(3)]
    assert [workspace.archive.assumed_signals([deadline]) for deadline in deadlines] == [[TARGET], [], []]
    panel = workspace.published(home.problem, 12, workspace.calendar.round("local", LAST_WEEK + WEEK))
    np.testing.assert_equal(panel.reports[-3:, 0, 0, 0], [np.nan, 40, 50])


def test_with_release_dates_later_releases_cannot_change_a_round(tmp_path):
    frame = rows().dropna()
    first = frame.assign(Issued=frame[WEEKS] + timedelta(days=4), **{COUNT: frame[COUNT] // 2})
    stacked = pd.concat([first, frame.assign(Issued=frame[WEEKS] + timedelta(days=18))])
    day, forecasts = date(2024, 8, 17), []
    for number, table in enumerate((stacked, stacked[stacked["Issued"] <= day])):
        home = export(declare(tmp_path / str(number), {"release_day": "Issued"}), table, feeds.LATER)
        backtest = Project(home.path).backtest(SEASON, "tiny")
        assert "Hindsight" not in backtest.method
        forecasts.append(backtest.forecasts[backtest.forecasts["reference_date"] <= str(day)])
    pd.testing.assert_frame_equal(*forecasts)


def test_the_default_round_has_all_of_the_data_or_is_refused_as_stale(own):
    frame = rows()
    home = export(own, frame[frame[WEEKS] < LAST_WEEK], "2024-09-18 09:00")
    assert default_round(Workspace.open(home), at("2024-12-01 09:00")) == LAST_WEEK
    home = export(own, frame.assign(**{COUNT: 9}), "2024-10-02 09:00")  # a week late, and with revisions
    day = default_round(Workspace.open(home), at("2024-10-02 10:00"))
    with pytest.raises(StaleData, match="give the target a `lag`"):
        production_worlds.forecast(home, day, recipe="tiny")


def test_the_commands_forecast_and_backtest_counties_against_the_baseline(tmp_path):
    home = declare(tmp_path / "own", {"location": "County"}, {"location": "County"}, horizons=[0, 2, 5])
    (home.path / "counts.csv").write_bytes(as_csv(rows().replace("County 001", 'Bristol, "VA"')))

    def run(*arguments):
        return commands.run(Home(tmp_path / "unused"), "--home", home.path, *arguments)

    run("ingest")
    assert "Revisions are unknown" in run("forecast", "--recipe", "tiny", "--out", tmp_path / "week")
    (file,) = (tmp_path / "week").rglob("*.csv")
    written = pd.read_csv(file)
    assert (set(written["horizon"]), set(written["reference_date"])) == ({0, 2, 5}, {str(LAST_WEEK + WEEK)})
    assert set(written["location"]) == {'Bristol, "VA"', "County 003", "County 005", "County 007"}
    assert "is valid" in run("validate", file, "--hub", "local")
    scores = run("backtest", "--season", SEASON, "--recipe", "baseline", "--out", tmp_path / "out")
    assert "relative to the baseline" in scores
    assert f"composite {SEASON}: 1.0000" in scores
    unscored, _, again = run("score", tmp_path / "out").partition("\n")
    assert "whose week has no observation" in unscored
    assert again in scores
    run("report", "--out", tmp_path / "report")
    for page in ("index", "backtests", "revisions"):
        assert "revisions are unknown" in (tmp_path / "report" / f"{page}.html").read_text().lower()


def test_a_table_is_fitted_again_after_eight_new_weeks_and_a_pinned_release_is_called_old(own):
    home, first = export(own, rows()), LAST_WEEK - 7 * WEEK
    start, seventh, eighth = (
        production_worlds.forecast(home, first + weeks * WEEK, recipe="tiny").record for weeks in (0, 7, 8)
    )
    assert start.release == seventh.release != eighth.release
    assert f"Fitted again for the round {first + 8 * WEEK}: 8 new weeks had come since {first}." in eighth.notes
    pinned = production_worlds.forecast(home, first + 8 * WEEK, release=start.release).record
    assert [any("has not learned from" in note for note in one.notes) for one in (seventh, pinned)] == [False, True]
    with pytest.warns(UserWarning, match="has not learned from the 8 weeks"):
        Project(home.path).forecast(start.release, first + 8 * WEEK)


def test_a_declared_covariate_reaches_the_default_recipe(tmp_path):
    covariates = [{"name": "searches", "unit": "rate", "national_only": True}]
    home = declare(tmp_path / "own", covariates=covariates)
    searches = {"name": "searches", "path": "searches.csv", "is_national": True, "values": {"n": "searches"}}
    feeds.declare(home, locations=counties.LOCATIONS, tables=[counties.TABLE, searches])
    weeks, medians = sorted(set(rows()[WEEKS])), []
    for number, values in enumerate((np.arange(len(weeks)) % 7, np.arange(len(weeks)) % 5)):
        pd.DataFrame({"date": weeks, "n": values}).to_csv(home.path / "searches.csv", index=False)
        project = Project(export(home, rows(), f"2024-09-25 0{number}:00").path)
        fit = project.fit(
            {"base": "default"} | worlds.TINY | {"learning_rate": 0.05, "epochs": 4, "tuning_steps": 9}, seeds=1
        )
        medians.append(project.forecast(fit)["value"])
    assert not medians[0].equals(medians[1])


@pytest.mark.parametrize("transform", ["relative_log", "square_root"])
def test_a_rate_is_neither_rounded_nor_capped_at_one(tmp_path, transform):
    frame = rows()
    home = export(declare(tmp_path / "own", target={"unit": "rate"}), frame.assign(**{COUNT: 20.25 + frame.index % 3}))
    project = Project(home.path)
    medians = project.forecast(project.fit(worlds.TINY | {"transform": transform})).query("output_type_id == 0.5")
    assert medians["value"].between(15, 28).all()
    assert (medians["value"] % 1 > 0).all()


@pytest.mark.parametrize("national", [None, "03001"])
def test_a_single_location_is_scored(tmp_path, national):
    home = declare(tmp_path / "own", locations=None, **({"national": national} if national else {}))
    project = Project(export(home, rows().query("FIPS == '03001'")).path)
    assert project.score(project.backtest(SEASON, "tiny").forecasts).composites["composite"].item() > 0
