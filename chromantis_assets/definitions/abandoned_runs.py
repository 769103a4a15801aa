"""A command that is killed leaves its run marked as started, and that would hold up the web UI's queue for good."""

import dagster as dg

from chromantis_assets.processes import has_ended

PROCESS_TAG = "chromantis/process"
UNFINISHED = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]


def close_abandoned_runs(instance: dg.DagsterInstance) -> None:
    for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)):
        # A run that was launched again from the web UI inherits the tag.
        if PROCESS_TAG in run.tags and not run.parent_run_id and has_ended(run.tags[PROCESS_TAG]):
            instance.report_run_failed(run, "The command that ran this was killed. Run it again to go on.")


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def abandoned_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Marks the runs of killed commands as failed."""
    close_abandoned_runs(context.instance)
    return dg.SkipReason("This sensor starts no runs.")
