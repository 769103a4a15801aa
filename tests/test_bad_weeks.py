"""Late, missing and wrong data, failing models and dying workers."""

import io
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from chromantis_assets.hubs.validation.submission import validate
from chromantis_assets.production import watch
from chromantis_assets.production.alerts import alert
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.reproduction import reproduce
from chromantis_assets.production.roster import StaleData
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.weekly import outbox, publish
from chromantis_assets.simulation.demo import simulated_home
from chromantis_assets.simulation.mirror import hub_histories, release_time, write_bundle
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.masks import apply_masks
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.forecaster import Forecaster
from tests import worlds
from tests.production_worlds import FLU, FLU_ED, forecast, read, webhook, wednesday

DAY = worlds.ROUNDS[2]
ORIGIN = DAY - WEEK
ADMISSIONS, ED = "target-data/target-hospital-admissions.csv", "target-data/target-ed-visits-prop.csv"


@pytest.fixture(scope="module")
def history(world):
    """FluSight's commits, up to the release before the round."""
    return hub_histories(world, [ORIGIN - 2 * WEEK, ORIGIN - WEEK, ORIGIN], worlds.ROUNDS)["flusight"]


def publish_hub(home, history, change=lambda path, rows: rows, late=()):
    """Ingest a hub whose every release has been through `change`, and whose `late` files lack the round's."""
    commits = []
    for at, files in history:
        own = {name: text for name, text in files.items() if not (name in late and at == release_time(ORIGIN))}
        for name in own.keys() & {ADMISSIONS, ED}:
            rows = pd.read_csv(io.BytesIO(own[name]), dtype={"location": str})
            own[name] = change(name, rows).to_csv(index=False, na_rep="NA").encode()
        commits.append((at, own))
    write_bundle(home.path / "mirror" / "hubs" / "flusight.bundle", commits)
    ingest(plan_ingest(home, home.path / "mirror"))


@pytest.fixture
def home(released_home, tmp_path):
    return Home(shutil.copytree(released_home.path, tmp_path / "home"))


@pytest.fixture
def empty(released_home, world, tmp_path):
    """A home with a release and no data yet."""
    home = simulated_home(tmp_path / "empty", world.problem)
    shutil.copytree(Releases(released_home).folder, Releases(home).folder)
    return home


@pytest.fixture
def alerts(monkeypatch):
    with webhook() as (url, received):
        monkeypatch.setenv("CHROMANTIS_WEBHOOK", url)
        yield received


def medians(submission, target):
    rows = read(submission.file("flusight")).query(f"target == '{target}' and output_type_id == '0.5'")
    return rows.set_index(["location", "horizon"])


def test_a_fresh_commit_with_old_weeks_is_stale_and_if_allowed_keeps_its_target_dates(empty, history):
    publish_hub(empty, history, lambda path, rows: rows[rows["date"] < str(ORIGIN)])
    with pytest.raises(StaleData, match=f"ending {ORIGIN - WEEK}"):
        forecast(empty, DAY)
    assert watch.inputs_digest(Workspace.open(empty), DAY) is None
    submission = forecast(empty, DAY, allow_stale=True)
    assert not submission.record.is_fallback
    assert medians(submission, FLU).loc["US", "target_end_date"].to_dict() == {h: str(DAY + h * WEEK) for h in range(4)}
    assert {one.weeks_behind for one in submission.record.freshness} == {1}


def test_late_ed_data_is_masked_and_reported_and_its_arrival_calls_for_a_rerun(empty, history, alerts):
    publish_hub(empty, history, late=[ED])
    first, inputs = forecast(empty, DAY), watch.inputs_digest(Workspace.open(empty), DAY)
    assert {one.target: one.weeks_behind for one in first.record.freshness} == {FLU: 0, FLU_ED: 1}
    assert list(medians(first, FLU_ED).loc["US"].index) == [0, 1, 2, 3]
    assert [(one["kind"], FLU_ED in one["text"]) for one in alerts] == [("stale", True)]

    publish_hub(empty, history)
    assert watch.inputs_digest(Workspace.open(empty), DAY) != inputs
    second = forecast(empty, DAY, wednesday(DAY, 19))
    assert Submission.of(empty, DAY) == second
    assert list(medians(second, FLU_ED).loc["US"].index) == [-1, 0, 1, 2, 3]
    reproduce(empty, first)


def test_false_zeros_and_drops_are_masked_and_a_state_without_history_is_omitted(empty, history, world):
    def change(path, rows):
        place, day = rows["location"], rows["date"]
        if path == ED:
            return rows.assign(value=3 * rows["value"].mask((place == "56") & (day > "2025-08"), 0))[place != "53"]
        partial = rows["value"].mask((place == "06") & (day == str(ORIGIN)), 1)
        return rows.assign(value=partial.mask((place == "36") & (day == str(ORIGIN))))

    publish_hub(empty, history, change)
    submission = forecast(empty, DAY)
    record, shares = submission.record, medians(submission, FLU_ED)["value"]
    newest = {(cell.target, cell.location): cell.reason for cell in record.masked if cell.week == ORIGIN}
    assert newest == {(FLU_ED, "56"): "false zero", (FLU, "06"): "implausible drop"}
    assert shares["56", 0] == pytest.approx(shares["US", 0], rel=0.5)
    assert medians(submission, FLU)["value"]["06", 0] > world.release(ORIGIN)[-2, 0, 2] / 2
    assert (record.omitted, "53" in shares) == ({FLU_ED: {"53": "no history"}}, False)
    assert record.freshness[0].late_locations == {"36": ORIGIN - WEEK}
    assert read(submission.file("flusight"))["value"].notna().all()
    truth = Workspace.open(empty).archive.as_of(FLU_ED, wednesday(DAY))
    assert ("56", ORIGIN, 0) in truth


def test_four_zeros_are_false_while_the_nation_is_near_one_percent():
    panel = worlds.panel()
    values = panel.values.copy()
    values[:, 3], values[-4:, 3, -1] = 0.0094, 0
    masked = apply_masks(replace(panel, values=values))
    assert np.argwhere(~masked.observed[::-1, 3]).tolist() == [[age, 6] for age in range(4)]


def test_believable_zeros_and_falls_that_every_location_shares_stay():
    panel = worlds.panel()
    values = panel.values.copy()
    values[-1] /= 3
    values[-20, 0, 1:], values[-20, 0, 0] = 0, 3
    masked = apply_masks(replace(panel, values=values))
    assert np.array_equal(masked.values[[-20, -1], 0], values[[-20, -1], 0], equal_nan=True)


def test_a_round_without_a_release_is_skipped_and_never_borrows_a_later_one(home):
    with pytest.raises(StaleData, match=r"no release for the round .* skipped"):
        forecast(home, worlds.ROUND_WITHOUT_RELEASE, wednesday(worlds.ROUNDS[-1]))
    assert Submission.all(home) == []


def test_a_round_that_no_hub_lists_yet_is_named_as_such(home):
    with pytest.raises(ChromantisError, match="lists the round 2026-10-10 in its configuration yet"):
        forecast(home, date(2026, 10, 10))


def fail(*arguments, **options):
    raise RuntimeError("out of <memory>")


def test_when_the_model_fails_the_baseline_stands_in_marked_and_with_an_alert(home, alerts, monkeypatch, tmp_path):
    workspace, marker = Workspace.open(home), tmp_path / f"FALLBACK-{DAY}.txt"
    with monkeypatch.context() as patched:
        patched.setattr(Forecaster, "forecast", fail)
        fallback = forecast(home, DAY)
    paths = publish(workspace, fallback, tmp_path)
    assert "out of <memory>" in fallback.record.fallback_because
    assert "flusight: RuntimeError" in marker.read_text()
    assert medians(fallback, FLU)["value"]["US"].loc[0:].nunique() == 1
    assert [validate(workspace.calendar, p.parts[-4], p, wednesday(DAY)).failures for p in paths] == [[], [], []]
    assert [(one["kind"], "&lt;memory&gt;" in one["text"]) for one in alerts] == [("fallback", True)]

    publish(workspace, recovered := forecast(home, DAY, wednesday(DAY, 18)), tmp_path)
    monkeypatch.setattr(Forecaster, "forecast", fail)
    publish(workspace, forecast(home, DAY, wednesday(DAY, 19)), tmp_path)
    assert Submission.of(home, DAY) == recovered
    assert paths[0].read_bytes() == recovered.content("flusight")
    assert not marker.exists()


WORKER_THAT_DIES = """
import os, sys, datetime, pyarrow.csv
from chromantis_assets.storage.home import Home
from chromantis_assets.production.weekly import Choices, Week
from chromantis_assets.stages.workspace import Workspace

def half_written(rows, path, options, write=pyarrow.csv.write_csv):
    write(rows[: len(rows) // 2], path, options)
    os._exit(137)

pyarrow.csv.write_csv = half_written
day, now = datetime.date.fromisoformat(sys.argv[1]), datetime.datetime.fromisoformat(sys.argv[2])
Week(Workspace.open(Home.from_environment()), day, now, Choices(recipe="baseline")).forecast()
"""


def test_a_worker_that_dies_while_writing_leaves_nothing_and_the_baseline_is_ready_in_time(home, alerts, monkeypatch):
    monkeypatch.setenv("CHROMANTIS_HOME", str(home.path))
    assert subprocess.run([sys.executable, "-c", WORKER_THAT_DIES, str(DAY), str(wednesday(DAY))]).returncode == 137
    assert (Submission.all(home), list(home.path.glob("submissions/**/*.csv*"))) == ([], [])
    watch.guard_deadline(Workspace.open(home), wednesday(DAY, 20))
    assert (alerts, Submission.all(home)) == ([], [])
    for _ in range(2):
        watch.guard_deadline(Workspace.open(home), wednesday(DAY, 21))
    assert [one["kind"] for one in alerts] == ["deadline", "fallback"]
    assert len(list(outbox(home).glob("*/model-output/*/*.csv"))) == 3


def test_a_failed_run_brings_the_baseline_at_once(home, alerts):
    watch.guard_deadline(Workspace.open(home), wednesday(DAY), "The job lost its worker.")
    assert [one["kind"] for one in alerts] == ["failure", "fallback"]
    assert Submission.of(home, DAY).record.fallback_because == "The job lost its worker."


def test_a_near_deadline_without_data_brings_an_alert_and_no_file(home, alerts):
    watch.guard_deadline(Workspace.open(home), wednesday(worlds.ROUND_WITHOUT_RELEASE, 22))
    assert ([one["kind"] for one in alerts], Submission.all(home)) == (["deadline"], [])


def test_an_alert_is_tried_until_it_is_delivered_and_its_address_is_never_logged(tmp_path, caplog):
    home = Home(tmp_path)
    caplog.set_level("INFO")
    for status, deliveries in ((500, 2), (200, 1)):
        with webhook(status) as (url, received):
            home.remember(production={"webhook": url})
            assert [alert(home, "failure", DAY, "It broke.") for _ in range(2)] == [status == 200] * 2
        assert len(received) == deliveries
    assert "(500)" in caplog.text
    assert "secret-token" not in caplog.text
