"""One hub's trouble stays its own, and the team hears of it."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from chromantis_assets.hubs.validation.plausibility import expected_ranges
from chromantis_assets.hubs.validation.submission import validate
from chromantis_assets.production import watch
from chromantis_assets.production.alerts import collected_alerts
from chromantis_assets.production.drill.stage import set_stage
from chromantis_assets.production.reproduction import reproduce
from chromantis_assets.production.roster import StaleData
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.weekly import publish
from chromantis_assets.reports.briefings import production_briefing
from chromantis_assets.reports.notices import notices
from chromantis_assets.reports.submission_text import describe_record
from chromantis_assets.sources.batch import Batch
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.forecaster import Forecaster
from tests import worlds
from tests.production_worlds import FLU, TEAM, forecast, plain_file, wednesday

DAY = worlds.ROUNDS[1]


@pytest.fixture(scope="module")
def set_up(released_home, tmp_path_factory):
    return set_stage(Workspace.open(released_home), tmp_path_factory.mktemp("stage") / "home", wednesday(DAY))


@pytest.fixture
def stage(set_up, tmp_path):
    """A home that is about to get the round's data."""
    return set_up.copied_to(tmp_path / "home")


@pytest.fixture
def alerts():
    with collected_alerts() as collected:
        yield collected


def feed(stage, name):
    return next(own for target, own in stage.feeds.items() if target.name == name)


def run(stage):
    """A second later than the run before it."""
    stage.deliver()
    return forecast(stage.home, DAY, stage.now + timedelta(seconds=len(Submission.versions(stage.home, DAY))))


def require_a_new_target(stage):
    document = Workspace.open(stage.home).calendar.histories["covid"].document("tasks", stage.now)
    tasks = document["rounds"][0]["model_tasks"]
    tasks.append(tasks[0] | {"task_ids": tasks[0]["task_ids"] | {"target": {"required": ["deaths"]}}})
    stage.configure("covid", json.dumps(document))


def test_a_newly_required_target_stops_its_hub_alone_and_fails_validation(stage, alerts, tmp_path):
    earlier = plain_file(run(stage), "covid", tmp_path / "earlier")
    require_a_new_target(stage)
    submission, workspace = run(stage), Workspace.open(stage.home)
    assert (list(submission.record.files), submission.record.failed_hubs) == (["flusight", "rsv"], ("covid",))
    assert [(one.kind, "requires the target 'deaths'" in one.message) for one in alerts] == [("hub", True)]
    assert [path.parts[-4] for path in publish(workspace, submission, tmp_path / "out")] == ["flusight", "rsv"]
    assert [one.rule for one in validate(workspace.calendar, "covid", earlier, stage.now).failures] == ["req_vals"]


def test_the_command_writes_the_other_hubs_files_and_fails(stage, chromantis, tmp_path):
    require_a_new_target(stage)
    stage.deliver()
    done = chromantis(stage.home, "forecast", "--round", DAY, "--out", tmp_path / "out")
    assert (done.returncode, "no file for covid: the hub requires the target" in done.stderr) == (1, True)
    assert sorted(folder.name for folder in (tmp_path / "out").iterdir()) == ["flusight", "rsv"]


def test_the_watch_tells_of_a_hubs_change_before_the_data_has_come(stage, alerts):
    stage = replace(stage, now=wednesday(DAY, 1))
    require_a_new_target(stage)
    watch.guard_deadline(Workspace.open(stage.home), stage.now)
    assert [one.kind for one in alerts] == ["hub"]


def test_a_hub_that_stops_taking_the_format_gets_the_other(stage):
    batch = Batch(Store(stage.home), "rsv", 0)
    admin = json.dumps({"file_format": ["parquet"]})
    batch.add_entry("hub_documents", hub="rsv", path="hub-config/admin.json", committed_at=stage.now, content=admin)
    batch.mark_read("admin")
    batch.commit()
    submission = run(stage)
    assert [submission.file(hub).suffix for hub in submission.record.files] == [".gz", ".gz", ".parquet"]
    reproduce(stage.home, submission)


def test_a_senseless_forecast_for_one_hub_brings_the_baseline_for_that_hub_alone(stage, alerts, monkeypatch, tmp_path):
    sound = Forecaster.forecast

    def blown_up(self, panel, **options):
        factors = np.reshape(
            [100 if one.name == "wk inc rsv hosp" else 1 for one in panel.problem.targets], (-1, 1, 1, 1)
        )
        return [replace(made, quantiles=made.quantiles * factors) for made in sound(self, panel, **options)]

    monkeypatch.setattr(Forecaster, "forecast", blown_up)
    paths = publish(Workspace.open(stage.home), run(stage), tmp_path / "out")
    assert (len(paths), [one.kind for one in alerts]) == (3, ["hub", "fallback"])
    (line,) = (tmp_path / "out" / f"FALLBACK-{DAY}.txt").read_text().splitlines()[1:]
    assert line.startswith("rsv: ")
    assert "[units]" in line


def test_metadata_that_one_hub_refuses_keeps_nothing_else_from_being_published(stage, tmp_path):
    (stage.home.path / "team.toml").write_text(f"{TEAM}\n[flusight]\nmascot = 'a mantis'")
    submission = run(stage)
    with pytest.raises(ChromantisError, match=r"For flusight.*The other files are in"):
        publish(Workspace.open(stage.home), submission, tmp_path / "out")
    assert [len(list((tmp_path / "out").rglob(pattern))) for pattern in ("*.csv", "*.yml")] == [3, 2]


def test_a_release_that_was_set_aside_is_called_so_and_the_offered_line_brings_it_back(stage, alerts):
    feed(stage, FLU).rows["value"] *= 10
    record = run(stage).record
    said = describe_record(record, stage.home)
    shown = [notice.kind for notice in notices(production_briefing(Workspace.open(stage.home), DAY))]
    assert ([one.kind for one in alerts], shown) == (["data"], ["Set aside"])
    assert "stale" not in " ".join([*said, alerts[0].message]).lower()
    assert alerts[0].message in said

    (stage.home.path / "overrides.toml").write_text(alerts[0].message.rpartition("overrides.toml: ")[2])
    accepted = run(stage)
    assert (accepted.record.set_aside, accepted.record.freshness[0].weeks_behind) == ((), 0)
    (stage.home.path / "overrides.toml").unlink()
    reproduce(stage.home, accepted)


def test_when_all_data_was_set_aside_the_refusal_says_so(stage):
    for target, own in stage.feeds.items():
        own.rows["value"] *= 10 if target.unit == "count" else 0.1
    with pytest.raises(StaleData, match=r"No hub has sound data .* was set aside") as raised:
        run(stage)
    assert raised.value.alert_kind == "data"


def test_a_mask_carries_its_reason_to_the_record_the_brief_and_an_alert_whose_line_lifts_it(stage, alerts):
    own = feed(stage, FLU)
    own.rows.loc[own.is_newest & (own.rows["location"] == "36"), "value"] *= 10
    assert [(cell.location, cell.reason) for cell in run(stage).record.masked] == [("36", "implausible jump")]
    (notice,) = notices(production_briefing(Workspace.open(stage.home), DAY))
    assert (notice.places[0][0], "Implausible jump" in notice.text) == ("36", True)
    assert "masked for New York: implausible jump" in alerts[0].message
    (stage.home.path / "overrides.toml").write_text(alerts[0].message.rpartition("overrides.toml: ")[2])
    assert run(stage).record.masked == ()


def test_a_state_that_stops_reporting_is_told_of_once(stage, alerts):
    own = feed(stage, FLU)
    own.rows = own.rows[~(own.is_newest & (own.rows["location"] == "36"))]
    next_week = own.rows[own.is_newest].assign(target_end_date=own.newest_week + WEEK)
    target = stage.home.problem.targets[0]
    run(stage)
    assert [(one.kind, f"for New York since {DAY - 2 * WEEK}" in one.message) for one in alerts] == [("data", True)]

    alerts.clear()
    own.rows = pd.concat([own.rows, next_week])
    replace(stage, now=stage.now + WEEK, feeds={target: own}).deliver()
    assert forecast(stage.home, DAY + WEEK, stage.now + WEEK).record.freshness[0].late_locations
    assert "data" not in [one.kind for one in alerts]


def test_an_excluded_week_is_not_what_the_units_are_checked_against(stage):
    own = feed(stage, FLU)
    own.rows.loc[own.is_newest, "value"] *= 100
    (stage.home.path / "overrides.toml").write_text(f"[[exclude]]\nweek = {DAY - WEEK}\nreason = 'A slip.'")
    record = run(stage).record
    assert (record.is_fallback, len(record.files)) == (False, 3)
    assert {cell.reason for cell in record.masked} == {"override: A slip."}


def test_fast_growth_is_expected_to_go_on(world):
    values = np.array([[np.nan, 90], [90, 90], [990, 90], [9990, np.nan]])
    ranges = expected_ranges(world.problem.targets[0], ["growing", "level"], values)
    assert ranges == {"growing": (90, pytest.approx(99990)), "level": (90, 90)}
