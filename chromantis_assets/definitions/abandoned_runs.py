"""Closing the runs of killed processes. Each would stay marked as started, and hold up its lane for good."""

import json
import socket

import dagster as dg
import psutil

from chromantis_assets.definitions.descriptions import described
from chromantis_assets.definitions.tags import PROCESS_TAG
from chromantis_assets.storage.processes import has_ended, running_since

CODE_SERVER_TAG = ".dagster/grpc_info"  # Dagster sets it when it starts a run on this machine, and not in a pod
UNFINISHED = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]


def close_abandoned_runs(instance: dg.DagsterInstance, *, commands_only: bool = False) -> None:
    """End each unfinished run whose process on this machine is gone.

    Only the web UI can judge the runs that it launched: a command may be on another machine that shares the home.
    """
    for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)):
        if (commands_only and not is_of_a_command(run)) or not _is_abandoned(instance, run):
            continue
        # It may have ended by itself since it was listed.
        if (current := instance.get_run_by_id(run.run_id)) is None or current.is_finished:
            continue
        if current.status == dg.DagsterRunStatus.CANCELING:
            instance.report_run_canceled(current)
        else:
            instance.report_run_failed(current, "The process that ran this was killed. Run it again to go on.")


def unfinished_web_runs(instance: dg.DagsterInstance) -> list[str]:
    """The ids of the runs that the web UI or its automation has started, and that have not ended."""
    return [run.run_id for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)) if not is_of_a_command(run)]


def is_of_a_command(run: dg.DagsterRun) -> bool:
    """Whether the command line ran it. A run that is launched again from the web UI only inherits the tag."""
    return PROCESS_TAG in run.tags and not run.parent_run_id


def is_on_this_machine(run: dg.DagsterRun) -> bool:
    """Whether the run's process can be seen from the web UI's machine, whose name may change between two starts."""
    if is_of_a_command(run):
        return run.tags[PROCESS_TAG].endswith(f"@{socket.gethostname()}")
    return CODE_SERVER_TAG in run.tags


def worker_of(instance: dg.DagsterInstance, run: dg.DagsterRun) -> psutil.Process | None:
    """The live process of a run on this machine. None before the run has started, too."""
    for entry in instance.all_logs(run.run_id, of_type=dg.DagsterEventType.RUN_START):
        if entry.dagster_event and entry.dagster_event.pid:
            return running_since(entry.dagster_event.pid, entry.timestamp)
    return None


def _is_abandoned(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    if not is_on_this_machine(run):
        return False
    if is_of_a_command(run):
        return has_ended(run.tags[PROCESS_TAG])
    if instance.all_logs(run.run_id, of_type=dg.DagsterEventType.RUN_START):
        return worker_of(instance, run) is None
    return _refuses_connections(json.loads(run.tags[CODE_SERVER_TAG]).get("socket"))


def _refuses_connections(code_server: str | None) -> bool:
    """Whether the server that was to start a run is gone. One on a port is left to Dagster's time limit."""
    if code_server is None:
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(code_server) != 0


@described(dg.sensor, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def abandoned_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Marks the runs of killed processes as failed."""
    close_abandoned_runs(context.instance)
    return dg.SkipReason("This sensor starts no runs.")
