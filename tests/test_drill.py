"""The rehearsal of a Wednesday."""

import shutil
from itertools import islice

import pytest

from chromantis_assets.production.drill.faults import FAULTS
from chromantis_assets.production.drill.rehearsal import drill
from chromantis_assets.production.drill.stage import set_stage
from chromantis_assets.simulation.demo import set_up_demo
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages import panels
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.weeks import WEEK
from tests import worlds
from tests.production_worlds import set_up_production, webhook, wednesday


def users_files(folder):
    """Without the files that any reading command derives."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "derived" not in path.parts}


def test_the_drill_passes_on_the_demo_and_neither_writes_nor_sends_anything(chromantis, tmp_path):
    home, mirror = set_up_demo(tmp_path)
    ingest(plan_ingest(home, mirror))
    with webhook() as (url, received):
        set_up_production(home, webhook=url, out=str(tmp_path / "real-outbox"))
        before = users_files(tmp_path)
        done = chromantis(home, "drill")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"All {len(FAULTS) + 1} runs came out right." in done.stdout
    for kind in ("data", "stale", "hub", "settings", "fallback", "failure"):
        assert f"Alert `{kind}`" in done.stdout
    assert (received, users_files(tmp_path)) == ([], before)


def test_the_drill_fails_when_a_fault_gets_through(released_home, monkeypatch):
    monkeypatch.setattr(panels, "apply_masks", lambda panel, accepted: panel)
    with drill(released_home, wednesday(worlds.ROUNDS[1])) as rehearsed:
        clean, zeros = islice(rehearsed.outcomes, 2)
    assert clean.failures == []
    assert "zero everywhere" in zeros.title
    assert any("far from the clean one" in failure for failure in zeros.failures)


def test_a_clean_run_that_fails_ends_the_drill(released_home, tmp_path):
    home = Home(shutil.copytree(released_home.path, tmp_path / "home"))
    (home.path / "team.toml").write_text("team_name = 'Half described'")
    with drill(home, wednesday(worlds.ROUNDS[1])) as rehearsed:
        (clean,) = rehearsed.outcomes
    assert "team.toml is not valid" in clean.failures[0]


@pytest.mark.parametrize(("day", "is_made_up"), [(worlds.ROUNDS[1], False), (worlds.ROUND_WITHOUT_RELEASE, True)])
def test_the_coming_round_is_rehearsed_from_before_its_data(released_home, tmp_path, day, is_made_up):
    stage = set_stage(Workspace.open(released_home), tmp_path / "stage", wednesday(day) - WEEK / 3)
    assert (stage.reference_date, stage.is_made_up) == (day, is_made_up)
    for delivered in (False, True):
        calendar = Workspace.open(stage.home).calendar
        assert list(map(calendar.is_fresh, calendar.listed(day))) == [delivered] * 3
        stage.deliver()
