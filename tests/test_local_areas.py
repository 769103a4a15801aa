"""A county's forecast from a simulated copy of NSSP's file of health service areas."""

import subprocess
from datetime import date

import numpy as np
import pandas as pd
import pytest

from chromantis_assets.api import Project
from chromantis_assets.hubs.joining.joining import join_hub
from chromantis_assets.reports.focus_text import describe_focus
from chromantis_assets.sources.declared import LocalAreas
from chromantis_assets.sources.local_areas import NAMES, SHARES
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.nesting import Nesting
from chromantis_models.core.weeks import WEEK
from tests import feeds, worlds

COUNTIES = [
    ("United States", "All", "00000", "All", "All"),
    ("Maryland", "All", "24000", "All", "All"),
    ("Maryland", "Baltimore", "24005", "Bay, MD", "24"),
    ("Maryland", "Baltimore City", "24510", "Harbor, MD", "7"),
    ("Maryland", "Washington", "24043", "Bay, MD", "24"),
    ("New Mexico", "All", "35000", "All", "All"),
    ("New Mexico", "Dona Ana", "35013", "Desert, NM", "8"),
    ("New Mexico", "Washington", "35099", "Silent, NM", "9"),
]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    weeks = pd.DataFrame({"week_end": [date(2024, 1, 6) + number * WEEK for number in range(40)]})
    rows = pd.DataFrame(COUNTIES, columns=NAMES).merge(weeks, how="cross")
    percent = pd.Series(2 + np.sin(rows.index % 40 / 6)).where(rows["hsa_nci_id"] != "9")
    folder = tmp_path_factory.mktemp("nssp")
    (path := folder / LocalAreas().path).parent.mkdir(parents=True)
    rows.assign(**dict.fromkeys(SHARES, np.round(percent, 2))).to_parquet(path)
    for step in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-m", "a"]):
        subprocess.run(["git", "-C", folder, *step], check=True, capture_output=True)
    return str(folder)


def planned(folder, repository, county):
    join_hub(Home(folder), "nssp", repository, county)
    plan = plan_ingest(Home(folder), None)
    (notice,) = plan.notices
    assert notice.startswith("NSSP has values for 3 health service areas.")
    return plan.home.problem


@pytest.mark.parametrize(
    ("county", "focus"),
    [("Baltimore County, MD", "HSA24"), ("baltimore city", "HSA7"), ("Doña Ana, New Mexico", "HSA8"), ("35099", "35")],
)
def test_a_county_leads_to_its_area_or_else_to_its_state(tmp_path, repository, county, focus):
    assert planned(tmp_path, repository, county).focus == focus


@pytest.mark.parametrize(
    ("county", "said"), [("Washington", "There are 2 counties"), ("Baltimor, MD", "did you mean Baltimore, Maryland")]
)
def test_a_doubtful_county_is_refused_with_the_choices(tmp_path, repository, county, said):
    with pytest.raises(ChromantisError, match=said):
        planned(tmp_path, repository, county)


def test_areas_lie_within_their_states_and_are_forecast_without_populations(tmp_path, repository):
    problem = planned(tmp_path, repository, "Washington, MD")
    parents = dict(zip(problem.locations, Nesting.of(problem).parent, strict=True))
    around = {code: problem.locations[parent] for code, parent in parents.items() if code != "US"}
    assert around == {"24": "US", "35": "US", "HSA24": "24", "HSA7": "24", "HSA8": "35"}

    feeds.load(Home(tmp_path), tmp_path, "2024-10-09 09:00")
    project = Project(tmp_path)
    rows = project.forecast(project.fit(worlds.TINY | {"seeds": 1, "epochs": 1}))
    median = rows.query("location == 'HSA24' and horizon == 0 and output_type_id == 0.5")["value"].iloc[0]
    assert 0.01 < median < 0.04
    shown = describe_focus(rows, problem)
    assert shown.startswith("Bay, MD, which is HSA24") and f"{median:.2%} (" in shown
