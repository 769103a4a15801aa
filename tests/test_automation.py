"""The schedule, the sensors and a real daemon."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import dagster as dg

from chromantis_assets.definitions import automation, defs, partitions
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.runner import dagster_home, open_instance
from chromantis_assets.hubs.validation.submission import validate
from chromantis_assets.production import watch
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.weekly import outbox
from chromantis_assets.simulation.demo import simulated_home, simulated_problem
from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_assets.simulation.mirror import hub_histories, release_time, write_bundle
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.weeks import WEEK, saturday_of
from tests.eastern import EASTERN, eastern
from tests.production_worlds import set_up_production, webhook

PATIENCE_SECONDS = 240


def test_on_wednesday_night_the_coming_saturday_is_the_open_round(ingested_home):
    now = eastern(date(2026, 3, 11), 22).replace(minute=30).astimezone(UTC)
    assert now.day == 12
    assert watch.last_round_in_reach(ingested_home, now) == date(2026, 3, 14)
    assert watch.open_round(ingested_home, now) == date(2026, 3, 14)
    assert watch.release_is_due(ingested_home, now)
    assert not watch.release_is_due(ingested_home, now + timedelta(hours=1))


def test_the_schedule_asks_for_the_coming_saturday_ahead_of_other_runs(home):
    with open_instance(home) as instance:
        at = eastern(date(2026, 3, 11), 17)
        context = dg.build_schedule_context(instance, at, repository_def=defs.get_repository_def())
        (request,) = automation.wednesday_afternoon.evaluate_tick(context).run_requests
    assert request.partition_key == "2026-03-14"
    assert {defs.resolve_job_def(job).run_tags["dagster/priority"] for job in ("production", "wednesday")} == {"10"}


def hub_with_an_open_round(folder):
    """A round whose deadline is extended past today, and FluSight's commits; the last is the round's release."""
    today = datetime.now(EASTERN).date()
    day = saturday_of(today) - WEEK
    origins = [day - back * WEEK for back in (3, 2, 1)]
    world = SimulatedWorld(simulated_problem(("US", "01", "06")), day - 60 * WEEK, origins[-1], seed=1)
    home = set_up_production(simulated_home(folder / "home", world.problem), automatic=True, poll_seconds=5)
    (home.path / "deadlines.toml").write_text(f"[flusight]\n{day} = {today + timedelta(days=2)}")
    commits = hub_histories(world, origins, [day])["flusight"]
    return home, day, [commit for commit in commits if commit[0] <= release_time(origins[-1])]


def push(home, commits):
    mirror = home.path.parent / "mirror"
    write_bundle(mirror / "next.bundle", commits)
    (mirror / "hubs").mkdir(exist_ok=True)
    (mirror / "next.bundle").replace(mirror / "hubs" / "flusight.bundle")
    return mirror


def test_a_run_that_lost_its_worker_brings_an_alert_and_the_baseline(tmp_path, monkeypatch):
    home, day, commits = hub_with_an_open_round(tmp_path)
    ingest(plan_ingest(home, push(home, commits)))
    with dg.DagsterInstance.ephemeral() as instance, webhook() as (url, alerts):
        monkeypatch.setenv("CHROMANTIS_WEBHOOK", url)
        context = dg.build_sensor_context(instance=instance, resources={"home": HomeResource(path=str(home.path))})
        run = instance.add_run(dg.DagsterRun("production", tags={automation.ROUND_TAG: str(day)}))
        automation.deadline_watch(context)
        assert alerts == []
        instance.report_run_failed(run)
        automation.deadline_watch(context)
    assert [one["kind"] for one in alerts][:2] == ["failure", "fallback"]
    assert "lost its worker" in Submission.of(home, day).record.fallback_because


def test_stale_data_brings_one_alert_and_no_baseline_when_the_release_lands(tmp_path, monkeypatch):
    home, day, commits = hub_with_an_open_round(tmp_path)
    ingest(plan_ingest(home, push(home, commits[:-2])))
    resources = {"home": HomeResource(path=str(home.path))}
    with dg.DagsterInstance.ephemeral() as instance, webhook() as (url, alerts):
        monkeypatch.setenv("CHROMANTIS_WEBHOOK", url)
        partitions.register_rounds(instance, home)
        result = defs.resolve_job_def("production").execute_in_process(
            instance=instance,
            partition_key=str(day),
            resources=resources,
            tags={automation.ROUND_TAG: str(day)},
            raise_on_error=False,
        )
        ingest(plan_ingest(home, push(home, commits)))
        automation.deadline_watch(dg.build_sensor_context(instance=instance, resources=resources))
    assert (result.success, [one["kind"] for one in alerts], Submission.all(home)) == (False, ["stale"], [])


def test_a_wednesday_of_the_three_sensors_outlasts_a_typo_and_a_failed_report(tmp_path, monkeypatch):
    home, day, commits = hub_with_an_open_round(tmp_path)
    ingest(plan_ingest(home, push(home, commits[:-2])))
    monkeypatch.setenv("CHROMANTIS_HOME", str(home.path))
    monkeypatch.setattr("chromantis_assets.reports.report.write_report", lambda *_: 1 / 0)
    run_keys = set()

    def tick():
        """As the daemon does it, but with the runs in this process. Returns the jobs that ran."""
        ran = []
        for sensor in (automation.source_poll, automation.new_data, automation.deadline_watch):
            context = dg.build_sensor_context(
                instance_ref=instance.get_ref(), definitions=defs, resources=defs.resources
            )
            for request in sensor.evaluate_tick(context).run_requests:
                if request.run_key is None or request.run_key not in run_keys:
                    run_keys.add(request.run_key)
                    job = defs.resolve_job_def(sensor.job_name)
                    assert job.execute_in_process(instance=instance, tags=request.tags).success
                    ran.append(job.name)
        return ran

    with open_instance(home) as instance, webhook() as (url, alerts):
        set_up_production(home, webhook=url)
        assert (tick(), alerts, Submission.all(home)) == (["refresh_data"], [], [])
        home.settings_file.write_text(home.settings_file.read_text() + "\nfallback hours = 3\n")
        push(home, commits)
        assert tick() == ["refresh_data", "production"]
        assert tick() == ["refresh_data"]
    assert [one["kind"] for one in alerts] == ["settings", "report"]
    assert "files are out, but report failed: ZeroDivisionError" in alerts[1]["message"]
    (path,) = (home.path / "outbox").glob("flusight/model-output/*/*.csv")
    home.settings_file.write_text(home.settings_file.read_text().replace("fallback hours", "fallback_hours"))
    assert validate(Workspace.open(home).calendar, "flusight", path, datetime.now(UTC)).failures == []
    assert not Submission.of(home, day).record.is_fallback


@contextmanager
def daemon(home):
    environment = os.environ | {"CHROMANTIS_HOME": str(home.path), "DAGSTER_HOME": str(dagster_home(home))}
    command = [Path(sys.executable).with_name("dagster-daemon"), "run", "-m", "chromantis_assets.definitions"]
    with (home.path / "daemon.log").open("w") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)

        def wait_for(condition):
            until = time.monotonic() + PATIENCE_SECONDS
            while not (found := condition()):
                assert process.poll() is None and time.monotonic() < until, (home.path / "daemon.log").read_text()
                time.sleep(0.3)
            return found

        try:
            yield wait_for
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def test_a_daemon_turns_a_pushed_release_into_valid_files(tmp_path):
    home, day, commits = hub_with_an_open_round(tmp_path)
    ingest(plan_ingest(home, push(home, commits[:-2])))
    with open_instance(home) as instance, daemon(home) as wait_for:
        wait_for(lambda: instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS])))
        assert Submission.all(home) == []
        push(home, commits)
        (path,) = wait_for(lambda: list(outbox(home).glob("flusight/model-output/*/*.csv")))
    assert path.name == f"{day}-simulated-default.csv"
    assert validate(Workspace.open(home).calendar, "flusight", path, datetime.now(UTC)).failures == []
    assert not Submission.of(home, day).record.is_fallback
