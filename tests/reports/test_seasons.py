"""A report over several production rounds and a study over several seasons."""

import pandas as pd
import pytest

from chromantis_assets.production.explanations import explain_round
from chromantis_assets.production.submissions import Submission
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.studies.results import StudyResult
from tests import worlds

pytestmark = pytest.mark.xdist_group("report over seasons")
FLU = "wk inc flu hosp"


def test_each_round_shows_its_own_file_changes_and_warnings(reader, clinics):
    reader.open(clinics.report / "index.html", "#location=06")
    seen = []
    for submission in Submission.all(clinics.home):
        reader.choose(round=submission.record.reference_date)
        filed = submission.rows().query("location == '06' and output_type_id == '0.5' and horizon >= 0")
        assert list(reader.series("fan", "Our median").values()) == list(filed["value"])
        seen.append((reader.text("#changes"), reader.text("#notices")))
    changes, notices = zip(*seen, strict=True)
    assert "nothing to compare with" in changes[0]
    assert "→" in changes[1]
    assert "for Feb 1, since the round of Jan 18" in changes[2]
    assert ["[near_last_observation]" in text for text in notices] == [False, True, False]


def test_a_notice_opens_its_own_place_and_a_mask_is_told_whole(reader, clinics):
    reader.open(clinics.report / "index.html")
    reader.click("#notices a:text('New York')")
    assert reader.text("#subject") == "cases, New York"
    assert "a new system" in reader.text("#own-notices")
    assert "forecast only for California, Texas, United States." in reader.text("#own-notices")
    link = reader.page.get_attribute("#notices a:text('Texas')", "href")
    reader.paste(link)
    assert "20 weeks from Sep 14, 2024 to Jan 25. False zero: zero was reported" in reader.text("#own-notices")
    assert len(reader.series("fan", "Masked")) == 19  # all that the chart spans
    rows = pd.DataFrame(reader.download()).query("reported != ''")
    assert rows.groupby("location")["masked"].unique().map(list).to_dict() == {
        "06": [""],
        "36": ["override: a new system"],
        "48": ["false zero"],
        "US": [""],
    }


def test_the_causes_of_a_move_add_up_to_the_files_change_and_the_members_are_drawn(reader, two_weeks):
    reader.open(two_weeks.report / "index.html", "#location=06")
    before, now = (
        one.rows()
        .query("target == @FLU and location == '06' and output_type_id == '0.5'")
        .set_index("horizon")["value"]
        for one in Submission.all(two_weeks.home)
    )
    parts = reader.table("parts").replace({"–": "0", "−": "-", ",": ""}, regex=True).astype(float)
    assert (list(parts.iloc[0]), list(parts.iloc[-1])) == (list(before[[1, 2, 3]]), list(now[[0, 1, 2]]))
    assert list(parts.iloc[:-1].sum()) == pytest.approx(list(parts.iloc[-1]), abs=len(parts) / 2)
    assert f"from {before[1]:,.0f} to {now[0]:,.0f}. The largest cause" in reader.text("#move")
    members = explain_round(Workspace.open(two_weeks.home), worlds.ROUNDS[1], compute=False).members
    own = members.query("target == @FLU and location == '06' and member == 'tiny_paths'")
    assert list(reader.series("members", "tiny_paths (33%)").values()) == pytest.approx(list(own["median"]))
    assert "They differ most in the week ending" in reader.text("#disagreement")
    reader.choose(round=worlds.ROUNDS[0])
    assert "none of an earlier round" in reader.text("#move")
    assert not reader.page.is_visible("#parts")


def test_a_study_shows_each_season_and_its_warnings(reader, clinics):
    (study,) = StudyResult.all(clinics.home)
    reader.open(clinics.report / "studies.html")
    shown, ranking = reader.table("ranking").drop("wild"), study.ranking.set_index("recipe").drop("wild")
    for season in ("2023-24", "2024-25"):
        assert list(shown[season]) == [f"{value:.3f}" for value in ranking[f"mean {season}"]]
    assert "wild: the seeds 0 diverged" in reader.text("#method")
    titles = ["By month of 2023-24", "By month of 2024-25", "By phase of the epidemic"]
    assert reader.page.locator("#steadiness h3").all_inner_texts() == titles
    rising = study.steadiness.query("recipe == 'small' and part == 'rising'")["log_relative"].item()
    assert reader.table("steadiness > div:last-of-type").loc["small", "Rising"].startswith(f"{rising:.3f}")
    assert list(reader.table("worst").iloc[:, 0]) == [f"{value:.3f}" for value in ranking["worst_month"]]
    assert "Uses hindsight" in reader.text("#method")
