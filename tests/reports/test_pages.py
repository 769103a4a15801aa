"""The pages in a browser, against the hub files and the simulated world that they came from."""

import json
import re
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest
import tomlkit

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.production.explanations import PARTS
from chromantis_assets.reports.answer_text import describe_trend
from chromantis_assets.reports.report import write_report
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.stages.nowcasts import nowcast_rows
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.studies.results import StudyResult
from chromantis_models.core.weeks import WEEK
from tests import worlds

pytestmark = pytest.mark.xdist_group("report")
FLU, COVID_ED, MODEL = "wk inc flu hosp", "wk inc covid prop ed visits", "simulated-tiny"
PAGES = ("index", "backtests", "studies", "revisions")


def number(text):
    return float(text.replace(",", "").replace("−", "-").rstrip("%")) / (100 if text.endswith("%") else 1)


def released(world, reference_date, target, location):
    """By week, as published for the round."""
    problem, values = world.problem, world.release(reference_date - WEEK)
    own = values[:, [t.name for t in problem.targets].index(target), problem.locations.index(location)]
    return {str(week): value for week, value in zip(world.weeks, own, strict=False) if not np.isnan(value)}


def test_the_weekly_job_ends_in_a_brief_of_its_files_with_overrides_first(reader, weekly_run, odd_names):
    reader.open(weekly_run.report / "index.html", "#location=06")
    day = worlds.ROUNDS[1]
    assert reader.page.input_value("#round") == str(day)  # though the backtest has later rounds
    assert reader.page.locator("#source").count() == 0
    assert "Production forecast" in reader.text("#method")
    filed = weekly_run.quantiles("flusight", FLU, "06", day)
    assert list(map(number, reader.table("numbers")["Median"])) == list(filed.loc[0:, 0.5])
    assert reader.series("fan", "Nowcast")[str(day - WEEK)] == pytest.approx(filed.loc[-1, 0.5], abs=1)
    rows = weekly_run.rows("flusight", "06", day).set_index(["target", "output_type_id"])["value"].sort_index()
    ahead = rows["peak week inc flu hosp"].loc[str(day) :]
    likeliest = date.fromisoformat(ahead.idxmax())
    coming = f"to come (chance {ahead.sum():.0%}); its likeliest week ends {likeliest:%b} {likeliest.day},"
    assert (coming if ahead.sum() > 0.5 else f"passed (chance {1 - ahead.sum():.0%})") in reader.text("#outlook")
    assert f"size should be about {rows['peak inc flu hosp']['0.5']:,.0f}," in reader.text("#outlook")
    assert f"Week of Dec 6 excluded: {odd_names[0]}" in reader.text("#notices")
    reader.page.click("#notices a:has-text('Texas')")
    reader.wait()
    assert list(reader.series("fan", "Masked")) == [str(day - WEEK)]
    assert "in the week ending Nov 29" in reader.text("#outlook")


def test_the_brief_shows_the_hub_files_of_the_chosen_target_location_and_round(reader, backtested, world):
    reader.open(backtested.report / "index.html")
    assert reader.page.input_value("#round") == str(worlds.ROUNDS[-1])
    assert "From the backtest tiny@2025-26" in reader.text("#source")
    parts = reader.table("parts").iloc[:, 0]  # the round before had no release, so this spans two weeks
    medians = [backtested.quantiles("flusight", FLU, "US", worlds.ROUNDS[i]).loc[h, 0.5] for i, h in ((2, 2), (4, 0))]
    assert [number(parts["Median of Dec 20"]), number(parts["Median now"])] == medians
    assert PARTS["unexplained"] not in parts
    for hub, target, location, day in [
        ("flusight", FLU, "06", worlds.ROUNDS[1]),
        ("covid", COVID_ED, "48", worlds.ROUNDS[2]),
    ]:
        reader.choose(target=target, location=location, round=day)
        filed, shown = backtested.quantiles(hub, target, location, day), reader.table("numbers")
        ranges = [list(map(number, text.split("–"))) for text in shown["95% range"]]
        assert np.allclose(ranges, filed[[0.025, 0.975]], rtol=0, atol=0.000051)
        assert reader.series("fan", "Our median") == {str(day + h * WEEK): filed.loc[h, 0.5] for h in range(4)}
        last_week = backtested.quantiles(hub, target, location, day - WEEK)[0.5]
        assert list(reader.series("fan", "Last week's median").values()) == list(last_week)
        reported, known = reader.series("fan", "Reported"), released(world, day, target, location)
        assert max(reported) == str(day - WEEK)
        assert reported == pytest.approx({week: known[week] for week in reported})
        statement = """select value from hub_forecasts where role = 'ensemble' and output_type_id = '0.5'
            and target = ? and location = ? and reference_date = ? order by horizon"""
        ensemble = Workspace.open(backtested.home).archive.db.execute(statement, [target, location, day]).fetchall()
        assert list(reader.series("fan", "Hub ensemble").values()) == [value for (value,) in ensemble]
        assert f"95% range of {shown['95% range'].iloc[-1].replace('–', ' to ')}" in reader.text("#outlook")


def test_the_brief_draws_the_nowcast_and_checks_earlier_forecasts(reader, backtested, world):
    day = worlds.ROUNDS[2]
    reader.open(backtested.report / "index.html", f"#round={day}")
    known, newest = released(world, day, FLU, "US"), str(day - WEEK)
    final = released(world, worlds.ORIGINS[-1] + WEEK, FLU, "US")[newest]
    rows = nowcast_rows(Workspace.open(backtested.home), day).query("target == @FLU and location == 'US'")
    medians, drawn = rows[rows["quantile"] == 0.5], reader.series("fan", "Nowcast")
    assert drawn == dict(zip(map(str, medians["target_end_date"]), medians["value"], strict=True))
    assert (len(drawn), abs(drawn[newest] - final) < abs(known[newest] - final)) == (4, True)
    assert f"Now: {describe_trend(rows['chance_rising'].iloc[0])}" in reader.text("#headline")
    assert f"is reported at {known[newest]:,.0f}. Once revised, it should end near {drawn[newest]:,.0f}" in reader.text(
        "#outlook"
    )
    tasks = [(backtested.quantiles("flusight", FLU, "US", made).loc[0], known[str(made)]) for made in worlds.ROUNDS[:2]]
    held = [sum(q[low] <= value <= q[high] for q, value in tasks) for low, high in [(0.025, 0.975), (0.25, 0.75)]]
    nearest, second = reader.page.locator("#record li").all_inner_texts()
    assert nearest.startswith("Dec 20, 1 week ahead. Of 2 earlier forecasts")
    assert f"the 95% range held the outcome in {held[0]} and the 50% range in {held[1]}." in nearest
    assert second.startswith("Dec 27, 2 weeks ahead. Of 1 earlier forecast,")
    assert second.partition(". ")[2] in reader.text("#outlook")


def test_the_chance_of_passing_a_quantile_is_one_less_its_level(reader, backtested):
    reader.open(backtested.report / "index.html")

    def chance(typed):
        reader.page.fill("#threshold", typed)
        reader.wait()
        above = reader.table("numbers").filter(like="above")
        return above.iloc[2, 0] if above.size else reader.text("#threshold-help")

    filed = backtested.quantiles("flusight", FLU, "US", worlds.ROUNDS[-1]).loc[2]
    assert [chance(f"{filed[0.75]:,.0f}"), chance(f" {filed[0.1]:.0f} "), chance(f"{9 * filed[0.99]:.0f}")] == [
        "25%",
        "90%",
        "under 1%",
    ]
    assert all("Type a number" in chance(typed) for typed in ("1,5", "-3", "many", "1e3", "5%"))
    assert "whole number" in chance("1.500")
    assert "over 1,000 times" in chance("9" * 400)
    assert re.search("ending Jan 3 to Jan 24, is above +admissions in that week", reader.text(".threshold"))
    chance("100")
    reader.choose(target=COVID_ED)
    assert reader.page.input_value("#threshold") == ""
    assert "cannot pass 100%" in chance("101")
    assert (
        chance(f"{100 * backtested.quantiles('covid', COVID_ED, 'US', worlds.ROUNDS[-1]).loc[2, 0.9]:.4f} %") == "10%"
    )


def test_the_csv_holds_every_locations_numbers_and_the_tiles_follow_its_chances(reader, backtested):
    reader.open(backtested.report / "index.html")
    rows = pd.DataFrame(reader.download())
    assert set(rows["source"]) == {"simulated backtest tiny@2025-26"}
    for location in worlds.LOCATIONS[1:]:
        own = rows[(rows["location"] == location) & (rows["median"] != "")]
        filed = backtested.quantiles("flusight", FLU, location, worlds.ROUNDS[-1])
        assert (own[["low_50", "median", "high_95"]].astype(float).to_numpy() == filed[[0.25, 0.5, 0.975]]).all(
            axis=None
        )
        level = float(rows[(rows["location"] == location) & (rows["corrected"] != "")]["corrected"].iloc[-1])
        bounds = level + np.array([1, -1]) * max(0.1 * level, 3)
        below = np.interp(bounds, filed.loc[1], filed.columns, left=0, right=1)
        rise, fall = own[["chance_of_rise", "chance_of_fall"]].iloc[1].astype(float)
        assert [rise, fall] == pytest.approx([1 - below[0], below[1]], abs=0.001)
        label = reader.page.get_attribute(f"#tiles [data-location='{location}']", "aria-label")
        slope, margin = filed.loc[1, 0.5] - filed.loc[0, 0.5], bounds[0] - level
        assert ("rising" in label) == (rise >= 0.5 and slope >= -margin / 2)
        assert ("falling" in label) == (fall >= 0.5 and slope <= margin / 2)


def test_the_keyboard_picks_a_state_and_the_address_remembers_it(reader, backtested):
    reader.open(backtested.report / "index.html")
    reader.page.press("#tiles [data-location='36']", "Enter")
    reader.page.reload()
    reader.wait()
    assert reader.text("#subject") == "Flu hospital admissions, New York"
    assert reader.page.locator("#multiples button").count() == len(worlds.LOCATIONS)


def test_the_backtest_page_agrees_with_the_scorer_and_the_hub_files(reader, backtested, world):
    (backtest,) = Backtest.all(backtested.home)
    scores = Scorer(Workspace.open(backtested.home).archive).compare(backtest.tasks)
    scored = scores.targets.set_index("target").loc[COVID_ED]
    reader.open(backtested.report / "backtests.html")
    reader.choose(target=COVID_ED, scale="log", location="53", round=worlds.ROUNDS[1])
    board = reader.table("board")
    assert set(board.index) == {MODEL, "CovidHub-ensemble", "CovidHub-baseline"}
    assert list(board.loc[MODEL, ["Natural", "Log"]]) == [f"{scored['relative']:.3f}", f"{scored['log_relative']:.3f}"]
    assert "only the 2 that this home reads" in reader.text("#selection")
    assert reader.page.is_visible("#chosen")
    assert list(board["Log"]) == sorted(board["Log"], key=float)
    assert reader.table("by-target").loc[MODEL, "Composite"] == f"{scores.composites['composite'].item():.3f}"
    december = scores.steadiness.query("target == @COVID_ED and part == '2025-12'").iloc[0]
    by_month = reader.table("steadiness > div:first-of-type")
    assert by_month.loc[MODEL, "Dec"] == f"{december['log_relative']:.3f}{december['coverage_95']:.0%}"
    assert by_month.loc[MODEL, "Jan"].startswith("(")  # one round
    coverage = reader.series("coverage", MODEL)
    assert [coverage[0.5], coverage[0.95]] == pytest.approx(list(scored[["coverage_50", "coverage_95"]]), abs=1e-4)
    parts = reader.page.eval_on_selector("#components .canvas", "chart => chart.data")
    assert sum(part["x"][part["y"].index(MODEL)] for part in parts) == pytest.approx(scored["log_relative"], abs=2e-4)

    hub = pd.read_parquet(Scorer(Workspace.open(backtested.home).archive).hub_scores_file(worlds.SEASON))
    ours, ensemble = (
        tasks.query("target == @COVID_ED and location != 'US'").groupby("horizon")["log_wis"].sum()
        for tasks in (backtest.tasks, hub[hub["role"] == "ensemble"])
    )
    assert reader.series("by-horizon", MODEL) == pytest.approx(dict(ours / ensemble), abs=1e-4)
    filed = backtested.quantiles("covid", COVID_ED, "53", worlds.ROUNDS[1])
    assert list(reader.series("our-fans", "Median").values()) == list(filed[0.5])
    assert "Forward folds; inputs as published by each deadline; 0.0% of" in reader.text("#method")


def test_the_study_page_has_the_ranking_its_interval_and_the_choices(reader, backtested, odd_names):
    script, formula = odd_names
    (study,) = StudyResult.all(backtested.home)
    row = study.ranking.set_index("recipe").loc[script]
    reader.open(backtested.report / "studies.html")
    ranking = reader.table("ranking")
    assert list(ranking.index) == list(study.ranking["recipe"])
    interval = list(map(number, ranking.loc[script, "95% interval"].split(" to ")))
    assert interval == pytest.approx([row["low"], row["high"]], abs=5e-4)
    assert reader.table("choices")["F view"].to_dict()[script] == "half"
    assert "Forward folds; inputs as published by each deadline; 0.0%" in reader.text("#method")
    assert f"the control is {formula}" in reader.text("#design")
    assert reader.page.text_content("#differences .ytick").strip() == script
    assert reader.page.evaluate("window.ran") is None


def test_the_explorer_steps_through_the_releases(reader, backtested, world):
    reader.open(backtested.report / "revisions.html")
    reader.choose(signal="wk inc rsv hosp", location="06", round=worlds.ROUNDS[0])
    final = released(world, worlds.ORIGINS[-1] + WEEK, "wk inc rsv hosp", "06")
    names = [f"Release of Dec {day}" for day in ("3", "10", "17", "17 (none since)")]  # the fourth round had none
    for day, name in zip([*worlds.ROUNDS[:3], worlds.ROUNDS[2]], names, strict=True):
        shown, known = reader.series("release", name), released(world, day, "wk inc rsv hosp", "06")
        assert shown == {week: value for week, value in known.items() if week >= min(shown)}
        assert list(map(number, reader.table("newest").iloc[0, :2])) == [known[max(known)], final[max(known)]]
        reader.page.press("#step", "ArrowRight")
        reader.wait()
    reader.page.click("#earlier")
    reader.wait()
    assert "California, in the round of Dec 27, 2025" in reader.text("#subject")
    assert "No release came out for this round. By its deadline, Wed, Dec 24" in reader.text("#release-note")
    assert max(reader.series("error-series", "Real").values()) <= 0  # the simulated reports only ever start short


@pytest.mark.parametrize("page", PAGES)
def test_each_page_fits_a_phone_and_says_that_it_is_simulated(reader, backtested, page):
    reader.page.set_viewport_size({"width": 360, "height": 700})
    reader.open(backtested.report / f"{page}.html")
    assert reader.page.evaluate("document.documentElement.scrollWidth") <= 360
    assert reader.page.locator(".canvas svg").count() > 0
    assert "simulated" in reader.text(".simulated")
    assert page != "index" or reader.sees("#fan .canvas")


@pytest.mark.parametrize("page", PAGES)
def test_each_chart_is_drawn_again_for_paper_and_then_for_the_screen(reader, backtested, page):
    right_edges = "charts => charts.map(chart => Math.round(chart.getBoundingClientRect().right))"
    reader.open(backtested.report / f"{page}.html")
    on_screen = reader.page.eval_on_selector_all(".cartesianlayer", right_edges)
    reader.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    reader.page.emulate_media(media="print")
    reader.page.set_viewport_size({"width": 600, "height": 800})
    assert max(reader.page.eval_on_selector_all(".cartesianlayer, table", right_edges)) <= 600
    reader.page.emulate_media(media="screen")
    reader.page.set_viewport_size({"width": 1200, "height": 800})
    reader.page.evaluate("dispatchEvent(new Event('afterprint'))")
    reader.wait()
    assert reader.page.eval_on_selector_all(".cartesianlayer", right_edges) == pytest.approx(on_screen, abs=3)


def test_a_target_whose_data_is_lost_shows_nothing_of_the_one_before(reader, backtested, tmp_path):
    report = shutil.copytree(backtested.report, tmp_path / "report")
    reader.open(report / "index.html")
    missing, damaged = (report / address for address in reader.page.evaluate("DATA.targets.map(t => t.forecasts)")[1:3])
    missing.rename(tmp_path / "kept")
    damaged.write_text("")
    for number, file in ((2, damaged), (1, missing)):
        reader.page.select_option("#target", index=number)
        reader.wait()
        assert f"{file.name} is missing or damaged" in reader.text("#failure")
        assert not any(map(reader.page.is_visible, ("#fan", "#headline", "#numbers", "#download", "#tiles")))
    (tmp_path / "kept").rename(missing)
    reader.choose(location="06")
    assert (reader.page.is_visible("#failure"), reader.page.is_visible("#fan")) == (False, True)
    reader.faults.clear()


def test_a_home_without_forecasts_gets_pages_that_say_what_to_run(reader, home, tmp_path):
    write_report(Workspace.open(home), tmp_path / "report")
    for page, command in [("index", "forecast"), ("studies", "study"), ("backtests", "backtest --season 2025-26")]:
        reader.open(tmp_path / "report" / f"{page}.html")
        assert f"chromantis {command}" in reader.text("main")
    assert set(reader.table("board").index) == {"FluSight-ensemble", "FluSight-baseline"}


def test_names_stay_text_in_the_pages_and_the_csv(reader, own_home, tmp_path, odd_names):
    script, formula = odd_names
    problem, record = own_home.path / "problem.toml", own_home.path / "backtests" / "tiny@2025-26.json"
    fields = tomlkit.parse(problem.read_text())
    problem.write_text(
        tomlkit.dumps({**fields, "locations": [script, "x1", *worlds.LOCATIONS], "location_names": {"x1": formula}})
    )
    record.write_text(json.dumps(json.loads(record.read_text()) | {"model": script}))
    write_report(Workspace.open(own_home), tmp_path / "report")
    for page in ("backtests", "revisions", "index"):
        reader.open(tmp_path / "report" / f"{page}.html")
        reader.choose(location=script)
        assert reader.page.evaluate("window.ran") is None
        assert reader.page.locator("main :is(b:text-is('x'), script, tspan[style*=bold])").count() == 0
        assert script in reader.text("main")
    assert "no forecast" in reader.text("#headline")
    assert "cannot be shown. No hub had published a population" in reader.text("#notices")
    rows = reader.download()
    assert {script, f"'{formula}"} <= {row["location_name"] for row in rows}
    assert not any(re.match(r"[=+@-]", value) for row in rows for value in row.values())
