"""A typo in one of the home's own files raises an alert, and the watch goes on."""

import stat
import subprocess
import sys

import pytest

from chromantis_assets.production import watch
from chromantis_assets.production.alerts import alert, collected_alerts
from chromantis_assets.production.submissions import Submission
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from tests import worlds
from tests.production_worlds import set_up_production, webhook, wednesday

DAY = worlds.ROUNDS[1]
TYPO = "\nfallback hours = 3\n"


def append(path, text):
    path.write_text((path.read_text() if path.exists() else "") + text)


@pytest.mark.parametrize("name", ["chromantis.toml", "problem.toml"])
def test_the_deadline_is_watched_on_the_last_good_file(home, name):
    with webhook() as (url, alerts):
        set_up_production(home, webhook=url, fallback_hours=5)
        watch.check_deadline(home, wednesday(DAY, 9))
        append(home.path / name, TYPO)
        for _ in range(2):
            watch.check_deadline(Home(home.path), wednesday(DAY, 19))
    assert [one["kind"] for one in alerts][:3] == ["settings", "deadline", "fallback"]
    assert [one["kind"] for one in alerts].count("settings") == 1
    assert f"goes on with the last good {name}" in alerts[0]["message"]
    assert Submission.of(home, DAY).record.is_fallback
    assert (home.path / name).read_text().endswith(TYPO)
    with pytest.raises(ChromantisError, match="not valid"):
        _ = Home(home.path).problem


@pytest.mark.parametrize(
    "name", ["hubs.toml", "deadlines.toml", "sources.toml", "overrides.toml", "team.toml", "recipes/mixed.toml"]
)
def test_a_typo_in_any_other_file_is_named_at_once(home, name):
    append(set_up_production(home).path / name, TYPO)
    with collected_alerts() as alerts, watch.watching(home, wednesday(DAY, 9)):
        assert [(one.kind, name in one.message) for one in alerts] == [("settings", True)]


def test_without_a_good_copy_the_alert_still_finds_its_webhook(home):
    with webhook() as (url, alerts):
        append(home.settings_file, f"\n[production]\nwebhook = '{url}'\nautomatic = true{TYPO}")
        with pytest.raises(ChromantisError):
            watch.check_deadline(home, wednesday(DAY, 9))
    assert "No earlier chromantis.toml can stand in" in alerts[0]["message"]
    assert home.legible_settings.production.automatic


def test_only_its_owner_can_read_the_copy_of_the_webhook(home):
    watch.check_deadline(set_up_production(home, webhook="http://127.0.0.1/secret"), wednesday(DAY, 9))
    (copy,) = [path for path in home.path.rglob("*.toml") if "secret" in path.read_text() and path.parent != home.path]
    home.settings_file.chmod(0o600)
    home.remember(team="another")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (copy, home.settings_file)} == {0o600}


def test_collected_alerts_are_not_sent_and_can_still_be_sent_later(home):
    with webhook() as (url, sent):
        set_up_production(home, webhook=url)
        with collected_alerts() as alerts:
            alert(home, "stale", DAY, "Late.")
            alert(home, "stale", DAY, "Late.")
        assert (alerts, sent) == ([("stale", "Late.")], [])
        alert(home, "stale", DAY, "Late.")
    assert len(sent) == 1


def test_an_edit_to_a_member_recipe_or_the_problem_is_news(home):
    def inputs():
        return watch.inputs_digest(Workspace.open(home), DAY)

    set_up_production(home)
    seen = [inputs()]
    worlds.save_recipe(home, "tiny_quantiles", width=24)
    seen.append(inputs())
    problem = home.path / "problem.toml"
    problem.write_text("horizons = [0, 1]\n" + problem.read_text())
    seen.append(inputs())
    worlds.save_recipe(home, "unused")
    assert len(set(seen)) == 3
    assert inputs() == seen[-1]


def test_loading_the_definitions_writes_nothing_into_the_environments_home(tmp_path):
    subprocess.run([sys.executable, "-c", "import chromantis_assets.definitions"], check=True)
    assert list(tmp_path.iterdir()) == []
