"""No run, dead or alive, holds up a Wednesday, and stopping the web UI leaves nothing behind."""

import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime

import dagster as dg
import psutil
import pytest
from dagster._core.definitions.reconstruct import ReconstructableRepository
from dagster._core.execution.api import execute_run
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from dagster._core.run_coordinator import SubmitRunContext
from dagster._core.test_utils import create_run_for_test
from dagster._daemon.run_coordinator.queued_run_coordinator_daemon import QueuedRunCoordinatorDaemon

from chromantis_assets.definitions.abandoned_runs import CODE_SERVER_TAG, close_abandoned_runs
from chromantis_assets.definitions.lanes import assign_lanes
from chromantis_assets.production.watch import open_round
from chromantis_assets.storage import processes
from tests import worlds

Status = dg.DagsterRunStatus
ORIGIN = RemoteJobOrigin(RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("code"), "repository"), "job")
DEAF = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(300)"
ON_ONE_MACHINE = {"max_concurrent_runs": 1, "fits_per_run": 30}
IN_A_CLUSTER = {"max_concurrent_runs": 10, "max_backfill_runs": 8, "fits_per_run": 10}


def instance_with(config):
    queue = {"module": "chromantis_assets.definitions.run_queue", "class": "RunQueue", "config": config}
    return dg.instance_for_test({"run_coordinator": queue})


@pytest.fixture
def instance():
    with instance_with(ON_ONE_MACHINE) as made:
        yield made


@pytest.fixture
def worker():
    """A process that ignores SIGTERM, as one does within a long call to a library."""
    with subprocess.Popen([sys.executable, "-c", DEAF], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.kill()


def submit(instance, job, **tags):
    tags = {f"dagster/{name}": str(value) for name, value in tags.items()}
    run = create_run_for_test(instance, job, tags=tags, remote_job_origin=ORIGIN)
    return instance.run_coordinator.submit_run(SubmitRunContext(run, None)).run_id


def dequeue(instance):
    runs = QueuedRunCoordinatorDaemon(1)._get_runs_to_dequeue(instance, instance.get_concurrency_config(), None)
    for run in runs:
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_STARTING", run.job_name), run.run_id)
    return [run.run_id for run in runs]


def launched(instance, process=None):
    """A run as Dagster's own launcher leaves it, from a server that is gone."""
    tags = {CODE_SERVER_TAG: json.dumps({"socket": "no such socket"})}
    run = create_run_for_test(instance, status=Status.STARTING, tags=tags)
    if process:
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", run.job_name, pid=process.pid), run.run_id)
    return run.run_id


@pytest.mark.parametrize(("config", "research", "backfills"), [(ON_ONE_MACHINE, 1, 1), (IN_A_CLUSTER, 10, 8)])
def test_research_fills_its_places_and_this_weeks_runs_still_start(
    ingested_home, monkeypatch, config, research, backfills
):
    monkeypatch.setenv("CHROMANTIS_HOME", str(ingested_home.path))
    day = open_round(ingested_home, datetime.now(UTC))
    with instance_with(config) as instance:
        for _ in range(backfills + 1):
            submit(instance, "production", partition=day, backfill="one")
        assert len(dequeue(instance)) == backfills
        for _ in range(3):
            submit(instance, "production", partition=worlds.ROUNDS[0])
        assert len(dequeue(instance)) == research - backfills
        ingest, first, _ = (submit(instance, job, partition=day) for job in ("refresh_data", "wednesday", "production"))
        assert dequeue(instance) == [ingest, first]


def test_this_week_queues_the_open_rounds_wednesday(home, instance, monkeypatch):
    monkeypatch.setenv("CHROMANTIS_HOME", str(home.path))
    job = ReconstructableRepository.for_module("chromantis_assets.definitions", "defs").get_reconstructable_job(
        "this_week"
    )
    run = instance.create_run_for_job(
        job.get_definition(), remote_job_origin=ORIGIN, job_code_origin=job.get_python_origin()
    )
    assert execute_run(job, run, instance).success
    (queued,) = map(instance.get_run_by_id, dequeue(instance))
    assert (queued.job_name, queued.job_code_origin.job_name) == ("wednesday", "wednesday")
    assert queued.tags["dagster/partition"] == str(open_round(home, datetime.now(UTC)))


def test_runs_that_an_earlier_version_queued_still_take_turns(instance):
    for _ in range(2):
        create_run_for_test(instance, status=Status.QUEUED, remote_job_origin=ORIGIN)
    assign_lanes(instance)
    assert len(dequeue(instance)) == 1


def test_a_run_fails_once_its_process_is_gone_and_a_pods_run_is_left_to_the_cluster(instance, worker):
    runs = [launched(instance, worker), launched(instance), create_run_for_test(instance, status=Status.STARTED).run_id]

    def statuses(**options):
        close_abandoned_runs(instance, **options)
        return [instance.get_run_by_id(run).status for run in runs]

    assert statuses() == [Status.STARTED, Status.FAILURE, Status.STARTED]
    worker.kill()
    worker.wait()
    assert statuses(commands_only=True)[0] == Status.STARTED
    assert statuses() == [Status.FAILURE, Status.FAILURE, Status.STARTED]


def test_terminate_ends_a_busy_run_and_a_dead_one(instance, worker, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.2)
    for run in (launched(instance, worker), launched(instance, worker)):
        assert instance.run_coordinator.cancel_run(run)
        assert (instance.get_run_by_id(run).status, worker.wait()) == (Status.CANCELED, -signal.SIGKILL)


def test_a_later_process_with_a_runs_id_is_not_its_worker(worker):
    assert processes.running_since(worker.pid, datetime.now(UTC).timestamp())
    assert not processes.running_since(worker.pid, datetime(2020, 1, 1, tzinfo=UTC).timestamp())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_server_in_the_background_ends_on_a_signal_with_all_that_it_started(number):
    server = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {DEAF!r}], start_new_session=True)"
    script = f"""if True:
        import os, signal, sys
        from chromantis_assets.storage import processes
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a shell does for `command &`
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        processes.GRACE_SECONDS = 0.2
        sys.exit(processes.supervise([sys.executable, "-c", {server!r}], os.environ))"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as supervisor:
        supervisor.stdout.readline()
        family = psutil.Process(supervisor.pid).children(recursive=True)
        os.kill(supervisor.pid, number)
    assert (supervisor.returncode, len(family)) == (0, 2)
    assert not any(processes.running_since(member.pid, datetime.now(UTC).timestamp()) for member in family)
