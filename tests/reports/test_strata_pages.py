"""The weekly brief of a problem with strata, in a browser."""

from datetime import date

from chromantis_assets.api import Project
from chromantis_assets.reports.report import write_report
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from tests import age_groups


def test_the_brief_lets_its_reader_choose_a_stratum_and_keeps_it_in_a_column(reader, tmp_path):
    rows = age_groups.counts({"0-4": 6, "65+": 3}, "All", last_week=date(2024, 8, 24), weeks=40)
    project = Project.from_frame(rows, targets={"cases": "count"}, strata={"age": "All"}, national="US", home=tmp_path)
    forecasts = project.backtest("2024-25", "baseline").forecasts
    reader.open(write_report(Workspace.open(Home(tmp_path)), tmp_path / "report").first_page)
    assert reader.text("#subject") == "cases, United States"
    reader.page.select_option("#stratum", label="65+")
    reader.wait()
    reader.page.select_option("#location", label="Texas")
    reader.wait()
    assert reader.text("#subject") == "cases, Texas (age 65+)"
    assert reader.page.locator("#tiles button").count() == 3
    charts = reader.page.locator("#multiples b").all_inner_texts()
    assert charts == ["0-4", "65+", "All", "United States", "California", "New York"]
    own = forecasts.query("location == '48' and age == '65+' and output_type_id == 0.5")["value"]
    assert list(map(float, reader.table("numbers")["Median"])) == list(own[-4:])
    assert {(row["location"], row["age"]) for row in reader.download()} == set(
        zip(rows["location"], rows["age"], strict=True)
    )
