"""The assets by reference date: the forecast, its files and the scores so far."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg
from pydantic import Field

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.ledger import Events, Ledger, Result
from chromantis_assets.definitions.lineage import declared
from chromantis_assets.definitions.release import catch_up_release
from chromantis_assets.definitions.release_fits import UrgentFits
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import after_the_files, step
from chromantis_assets.definitions.stored_data import catch_up_sources
from chromantis_assets.production import weekly
from chromantis_assets.production.alerts import alert
from chromantis_assets.production.replays import replay_needs_an_unasked_fit
from chromantis_assets.production.roster import StaleData
from chromantis_assets.production.submissions import Record
from chromantis_assets.production.track_record import score_earlier
from chromantis_assets.production.troubles import no_file
from chromantis_assets.production.watch import open_round
from chromantis_assets.reports.submission_text import describe_record, plain_table
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.integrity import sha256
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import round_named

GROUP = "production"


class ForecastConfig(dg.Config):
    """How to forecast a round. With no field, as the automation does."""

    release: str | None = Field(default=None, description="Use this release, not the current one.")
    recipe: str | None = Field(default=None, description="Use a release of this recipe, and fit one if need be.")
    seeds: int | None = Field(
        default=None, description="For a release that has to be fitted. By default, the recipe's."
    )
    file_format: str | None = Field(default=None, description="csv or parquet. By default, the settings'.")
    allow_stale: bool = Field(default=False, description="Forecast without the newest week.")
    allow_fit: bool = Field(
        default=False, description="Fit a release for an earlier round that none is old enough for."
    )


class PublishConfig(dg.Config):
    """Where a round's files go."""

    folder: str | None = Field(default=None, description="By default, the settings' `out`.")


# Neither blocks: the baseline's files, and those of the hubs with no trouble, must still go out.
MODEL_GAVE_THE_FORECAST = dg.AssetCheckSpec(
    "model_gave_the_forecast",
    asset="production_forecast",
    partitions_def=partitions.rounds,
    description="Fails if the baseline stands in for the model, or a hub got no file. The files go out all the same.",
)
DATA_IS_FRESH = dg.AssetCheckSpec(
    "data_is_fresh",
    asset="production_forecast",
    partitions_def=partitions.rounds,
    description="Warns of each target whose newest week was not out, and names the last week that it had.",
)


@dg.asset(
    partitions_def=partitions.rounds,
    group_name=GROUP,
    kinds={"pytorch"},
    check_specs=[MODEL_GAVE_THE_FORECAST, DATA_IS_FRESH],
    **declared("production_forecast"),
)
@step
def production_forecast(context: dg.AssetExecutionContext, config: ForecastConfig, home: HomeResource) -> Events:
    """Every target of every hub that lists the round, validated and stored with its record."""
    day, now = round_named(context.partition_key), datetime.now(UTC)
    Seeds(config.seeds)  # refused here: later on, it would count as the model's failure
    choices = weekly.Choices(**config.model_dump(exclude={"allow_fit"}))
    try:
        week = weekly.Week(home.workspace(), day, now, choices)
    except StaleData as error:
        if day == open_round(home.locate(), now):
            alert(home.locate(), error.alert_kind, day, str(error))
        raise
    if not config.allow_fit and replay_needs_an_unasked_fit(week, now):
        raise ChromantisError(
            f"No release is old enough for the round {day}, so replaying it starts with a full fit, which can take "
            "many minutes. To go ahead, set `allow_fit: true` in the launchpad; with `seeds: 1` it is quicker."
        )
    ledger = Ledger(context.instance)
    catch_up_sources(ledger, week.workspace)
    submission = week.forecast(UrgentFits(week.home, context))
    with suppress(ChromantisError):  # a damaged release must not hold back the baseline's files
        catch_up_release(ledger, week.home)
    record = submission.record
    metadata = {
        "release": record.release,
        "hubs": list(record.files),
        "summary": describe_record(record, week.home),
        "path": dg.MetadataValue.path(submission.folder),
    }
    yield from ledger.finish(context, [Result("production_forecast", str(day), submission.folder.name, metadata)])
    yield from _checks(record)


def _checks(record: Record) -> Iterator[dg.AssetCheckResult]:
    failures = [record.fallback_because] if record.fallback_because else []
    failures += [no_file(hub, record.skipped_hubs[hub]) for hub in record.failed_hubs]
    yield dg.AssetCheckResult(
        check_name=MODEL_GAVE_THE_FORECAST.name, passed=not failures, description=" ".join(failures) or None
    )
    late = {one.target: str(one.newest_week) for one in record.freshness if one.weeks_behind != 0}
    yield dg.AssetCheckResult(
        check_name=DATA_IS_FRESH.name, passed=not late, severity=dg.AssetCheckSeverity.WARN, metadata=late
    )


@dg.asset(partitions_def=partitions.rounds, group_name=GROUP, **declared("production_hub_files"))
@step
def production_hub_files(context: dg.AssetExecutionContext, config: PublishConfig, home: HomeResource) -> Events:
    """The round's files and the model's metadata, in one folder for each hub. Each is validated again first."""
    ledger, workspace, day = Ledger(context.instance), home.workspace(), round_named(context.partition_key)
    folder = Path(config.folder or weekly.outbox(workspace.home))
    paths = weekly.publish(workspace, weekly.last_run(workspace.home, day), folder)
    metadata = {"files": list(map(str, paths)), "path": dg.MetadataValue.path(folder)}
    yield from ledger.finish(context, [Result("production_hub_files", str(day), digest(*map(sha256, paths)), metadata)])


@dg.asset(
    partitions_def=partitions.rounds,
    group_name=GROUP,
    kinds={"duckdb"},
    output_required=False,
    **declared("submission_scores"),
)
@step
def submission_scores(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """The season's earlier submissions, scored by the data that is out now."""
    with after_the_files(context, home.locate()):
        ledger, day = Ledger(context.instance), round_named(context.partition_key)
        summary = score_earlier(home.workspace(), day)
        shown = plain_table(summary, "github") if len(summary) else ""
        metadata = {"by_target": dg.MetadataValue.md(shown)}
        yield from ledger.finish(context, [Result("submission_scores", str(day), digest(shown), metadata)])
