"""Wednesday without hands. All of it starts stopped, unless the home's settings say `automatic = true`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Any

import dagster as dg

from chromantis_assets.definitions import partitions, weekly
from chromantis_assets.definitions.data import source_releases
from chromantis_assets.definitions.descriptions import described
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import failure_of
from chromantis_assets.definitions.tags import PRIORITY_TAG, ROUND_TAG
from chromantis_assets.production import watch
from chromantis_assets.production.alerts import alert
from chromantis_assets.production.last_good import last_good_files
from chromantis_assets.production.roster import StaleData
from chromantis_assets.production.schedule import WeeklyRun
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home, Production
from chromantis_models.core.exceptions import ChromantisError

RUN_TAGS = {PRIORITY_TAG: "10", "dagster/max_runtime": "3600"}
UNFINISHED = [getattr(dg.DagsterRunStatus, name) for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
LONGEST_TICK_SECONDS = 30


def _settings() -> Production:
    try:
        home = Home.from_environment()
        with last_good_files(home, keep=False):
            return home.legible_settings.production
    except ChromantisError:  # the first run reports it
        return Production()


@contextmanager
def _tick(home: HomeResource) -> Iterator[tuple[Home, datetime]]:
    """The home on its last good settings, and the time."""
    now = datetime.now(UTC)
    with watch.watching(home.locate(), now) as located, watch.alerting_on_failure(located, now):
        yield located, now


SETTINGS = _settings()
WEEKLY_RUN = WeeklyRun.from_environment()
_TICK = min(SETTINGS.poll_seconds, LONGEST_TICK_SECONDS)
_STATUS = dg.DefaultSensorStatus.RUNNING if SETTINGS.automatic else dg.DefaultSensorStatus.STOPPED
_WEEKLY = dg.AssetSelection.assets(weekly.production_forecast).downstream()


def _urgent_job(name: str, assets: dg.AssetSelection, description: str) -> Any:
    """A job that does its work in the run's own process, so that it waits for no step's pod."""
    return dg.define_asset_job(
        name, assets, description=description, run_tags=RUN_TAGS, executor_def=dg.in_process_executor
    )


_INGEST = dg.AssetSelection.assets(source_releases)
forecast_job = _urgent_job(
    "production", _WEEKLY, "Forecasts a round from the stored data, and writes the hubs' files and the report."
)
wednesday_job = _urgent_job(
    "wednesday", _WEEKLY | _INGEST, "Ingests, then forecasts a round and writes the hubs' files and the report."
)
ingest_job = _urgent_job("refresh_data", _INGEST, "Reads what is new in every source.")


@described(
    dg.schedule,
    job=wednesday_job,
    cron_schedule=WEEKLY_RUN.cron,
    execution_timezone=WEEKLY_RUN.hub.zone.key,
    default_status=dg.DefaultScheduleStatus[_STATUS.name],
)
def wednesday_afternoon(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
    """Ingests, and forecasts the week's round six hours before its usual deadline."""
    day = str(WEEKLY_RUN.round_at(context.scheduled_execution_time))
    partitions.add(context.instance, "round", [day])  # a hub may list it only in what this run ingests
    return dg.RunRequest(partition_key=day, tags={ROUND_TAG: day})


@described(dg.sensor, job=ingest_job, minimum_interval_seconds=_TICK, default_status=_STATUS)
def source_poll(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.RunRequest | dg.SkipReason:
    """Ingests every `poll_seconds`, from a round's Wednesday morning until its deadline."""
    with _tick(home) as (located, now):
        if not watch.release_is_due(located, now):
            return dg.SkipReason("No release is due.")
        is_busy = context.instance.get_runs_count(dg.RunsFilter(job_name=ingest_job.name, statuses=UNFINISHED))
        if is_busy or now.timestamp() - float(context.cursor or 0) < located.settings.production.poll_seconds:
            return dg.SkipReason("The sources were read a moment ago.")
        context.update_cursor(str(now.timestamp()))
        return dg.RunRequest(tags={ROUND_TAG: str(watch.open_round(located, now))})


@described(dg.sensor, job=forecast_job, minimum_interval_seconds=_TICK, default_status=_STATUS)
def new_data(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.RunRequest | dg.SkipReason:
    """Forecasts the open round again whenever its data, the settings, a recipe or the current release change."""
    with _tick(home) as (located, now):
        day = watch.open_round(located, now)
        inputs = watch.inputs_digest(Workspace.open(located), day)
        if inputs is None:
            return dg.SkipReason(f"No hub has both listed the round {day} and published its data.")
        partitions.register_rounds(context.instance, located, day)
    return dg.RunRequest(run_key=f"{day}-{inputs}", partition_key=str(day), tags={ROUND_TAG: str(day)})


@described(dg.sensor, minimum_interval_seconds=_TICK, default_status=_STATUS)
def deadline_watch(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.SkipReason:
    """Alerts on a failed run and on a near deadline without a file, and then writes the baseline's files."""
    with _tick(home) as (located, now):
        day = watch.open_round(located, now)
        if failure := _last_failure(context.instance, day, ingest_job.name):
            alert(located, "failure", day, failure)
        failure = _last_failure(context.instance, day, forecast_job.name, wednesday_job.name)
        return dg.SkipReason(watch.guard_deadline(Workspace.open(located), now, failure))


def _last_failure(instance: dg.DagsterInstance, day: date, *jobs: str) -> str | None:
    """Why the round's newest finished run of these jobs failed, if it did."""
    ended = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    filters = (dg.RunsFilter(job_name=job, statuses=ended, tags={ROUND_TAG: str(day)}) for job in jobs)
    records = [record for own in filters for record in instance.get_run_records(own, limit=1)]
    newest = max(records, key=lambda record: record.storage_id, default=None)
    if not (newest and newest.dagster_run.is_failure):
        return None
    failure = failure_of(instance, newest.dagster_run.run_id)
    if failure.error_class == StaleData.__name__:  # it raised its own alert, and the model did not fail
        return None
    return f"The job {newest.dagster_run.job_name} {failure.outcome}"
