"""Forecasting the open round with one click: Dagster's dialog for a partitioned job cannot preselect a round."""

from datetime import UTC, datetime

import dagster as dg

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.automation import wednesday_job
from chromantis_assets.definitions.dagster_internals import queue_run
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.definitions.tags import PARTITION_TAG
from chromantis_assets.production.watch import this_weeks_round
from chromantis_models.core.exceptions import ChromantisError


@dg.op
@step
def queue_wednesday(context: dg.OpExecutionContext, home: HomeResource) -> None:
    """Queues the job wednesday for the round that `chromantis forecast` would take."""
    from chromantis_assets.definitions import defs  # which imports this module

    day = this_weeks_round(home.locate(), datetime.now(UTC))
    partitions.register_rounds(context.instance, home.locate(), day)
    job = defs.resolve_job_def(wednesday_job.name)
    if not (run_id := queue_run(context.instance, context.run, job, {PARTITION_TAG: str(day)})):
        raise ChromantisError("The job this_week runs only in the web UI. Elsewhere, run `chromantis forecast`.")
    context.add_output_metadata({"round": str(day), "run": dg.MetadataValue.dagster_run(run_id)})


@dg.job(executor_def=dg.in_process_executor)
def this_week() -> None:
    """Queues the job wednesday for the open round, which ingests and forecasts. Its output links to that run."""
    queue_wednesday()
