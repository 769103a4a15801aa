"""Forecasting the open round with one click: Dagster's dialog for a partitioned job cannot preselect a round."""

from datetime import UTC, datetime

import dagster as dg
from dagster._core.remote_origin import RemoteJobOrigin

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.automation import wednesday_job
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.production.watch import this_weeks_round
from chromantis_models.core.exceptions import ChromantisError


@dg.op
@step
def queue_wednesday(context: dg.OpExecutionContext, home: HomeResource) -> None:
    """Queues the job wednesday for the round that `chromantis forecast` would take."""
    from chromantis_assets.definitions import defs  # which imports this module

    origin, code = context.run.remote_job_origin, context.run.job_code_origin
    if origin is None or code is None:
        raise ChromantisError("The job this_week runs only in the web UI. Elsewhere, run `chromantis forecast`.")
    day, job = this_weeks_round(home.locate(), datetime.now(UTC)), defs.resolve_job_def(wednesday_job.name)
    partitions.register_rounds(context.instance, home.locate(), day)
    run = context.instance.create_run_for_job(
        job,
        tags={**job.run_tags, "dagster/partition": str(day)},
        remote_job_origin=RemoteJobOrigin(origin.repository_origin, job.name),
        job_code_origin=code._replace(job_name=job.name),
    )
    context.instance.submit_run(run.run_id, workspace=None)  # type: ignore[arg-type]  # the queue needs none
    context.add_output_metadata({"round": str(day), "run": dg.MetadataValue.dagster_run(run.run_id)})


@dg.job(executor_def=dg.in_process_executor)
def this_week() -> None:
    """Queues the job wednesday for the open round, which ingests and forecasts. Its output links to that run."""
    queue_wednesday()
