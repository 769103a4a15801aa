"""Simulated counts by age group, for the real configuration of the RSV forecast hub."""

import os
import subprocess
from datetime import UTC, date, datetime

import pandas as pd

from chromantis_assets.hubs.joining.joining import join_hub
from chromantis_assets.hubs.validation.submission import validate
from chromantis_assets.production.fitting import Blueprint
from chromantis_assets.production.writing import Order, write_submission
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from tests import age_groups, feeds, worlds

RATES = {"0-0.99": 3, "1-4": 2, "5-17": 0.2, "18-49": 0.3, "50-64": 0.6, "65-130": 3}
MIDDLE = ["5-17", "18-49", "50-64"]
ROUND = date(2025, 4, 12)  # the hub's origin_date is 2025-04-06


def hub_with_simulated_counts(shared, folder):
    subprocess.run(["git", "clone", "--quiet", shared / "hubs" / "rsvnet.bundle", folder], check=True)
    rows = age_groups.counts(RATES, "0-130", {"5-64": MIDDLE}, last_week=date(2025, 4, 5))
    rows = rows.rename(columns={"week": "date", "age": "age_group", "cases": "value"}).assign(target="inc hosp")
    (folder / "target-data").mkdir()
    rows.to_csv(folder / "target-data" / "admissions.csv", index=False)
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for step in (["add", "."], ["commit", "--quiet", "-m", "Simulated counts"]):
        subprocess.run([*git, *step], check=True, env=os.environ | {"GIT_COMMITTER_DATE": "2025-04-06T12:00:00Z"})
    return folder


def test_the_age_groups_paths_add_up_in_a_valid_file(shared, tmp_path):
    home = Home(tmp_path / "home")
    said = join_hub(home, "rsvnet", str(hub_with_simulated_counts(shared, tmp_path / "hub")))
    assert "0-130 is the total; 5-64 is 5-17 + 18-49 + 50-64" in said
    feeds.load(Home(home.path), tmp_path, "2025-04-07 09:00")
    worlds.save_recipe(home, "tiny", head="sampled", seeds=1, epochs=1)
    workspace, now = Workspace.open(home), datetime(2025, 4, 7, tzinfo=UTC)
    order = Order(workspace.calendar.listed(ROUND), "team-model", {"rsvnet": "csv"}, (), {}, now)
    record = write_submission(workspace, order, Blueprint(workspace, "tiny").fit(ROUND), tmp_path / "out")
    file = tmp_path / "out" / record.files["rsvnet"].path
    assert validate(workspace.calendar, "rsvnet", file, now).failures == []

    samples = pd.read_csv(file, dtype={"location": str}).query("output_type == 'sample'")
    paths = samples.pivot(index=["location", "horizon", "output_type_id"], columns="age_group", values="value")
    assert paths.shape == (4 * 4 * 100, 8) and paths["0-130"].nunique() > 10
    assert paths[list(RATES)].sum(axis=1).equals(paths["0-130"])
    assert paths[MIDDLE].sum(axis=1).equals(paths["5-64"])
