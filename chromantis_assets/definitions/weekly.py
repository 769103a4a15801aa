"""The assets of production: the release, and by reference date the forecast, its files and the scores so far."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal

import dagster as dg

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.data import source_releases
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import after_the_files, step
from chromantis_assets.production import weekly
from chromantis_assets.production.alerts import alert
from chromantis_assets.production.comparison import compare
from chromantis_assets.production.fitting import Blueprint, newest_round_with_data
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.replays import replay_needs_an_unasked_fit
from chromantis_assets.production.roster import StaleData
from chromantis_assets.production.track_record import score_earlier
from chromantis_assets.production.troubles import no_file
from chromantis_assets.production.watch import open_round
from chromantis_assets.reports.submission_text import describe_record, describe_releases, plain_table
from chromantis_assets.stages.ensembles import Seeds
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import round_named

GROUP = "production"


class ReleaseConfig(dg.Config):
    action: Literal["create", "promote", "roll_back", "compare", "list"] = "create"
    name: str | None = None  # to promote, or to compare
    against: str | None = None  # by default, the current release
    recipe: str | None = None  # by default, the settings'
    seeds: int | None = None
    view: str | None = None  # refuse unless every recipe is ranked in this view
    reference_date: str | None = None  # to fit as of, or compare on; by default, the newest round with data
    promote: bool = False  # the first release is promoted anyway


class ForecastConfig(dg.Config):
    release: str | None = None
    recipe: str | None = None
    seeds: int | None = None
    file_format: str | None = None
    allow_stale: bool = False
    allow_fit: bool = False  # for an earlier round that no release is old enough for


class PublishConfig(dg.Config):
    folder: str | None = None  # by default, the settings' `out`


@dg.asset(deps=[source_releases], group_name=GROUP, kinds={"pytorch"})
@step
def release(context: dg.AssetExecutionContext, config: ReleaseConfig, home: HomeResource) -> None:
    """The pinned fits that production uses. Choose another `action` in the launchpad to manage them."""
    releases, metadata = Releases(home.locate()), dict[str, Any]()

    def day() -> date:
        given = config.reference_date
        return round_named(given) if given else newest_round_with_data(home.workspace())

    if config.action == "create":
        blueprint = Blueprint(home.workspace(), config.recipe, config.seeds)
        blueprint.require_view(config.view)
        metadata["created"] = blueprint.fit(day()).name
        if config.promote or not releases.current:
            releases.promote(metadata["created"])
    elif config.action == "promote":
        releases.promote(config.name or "")
    elif config.action == "roll_back":
        releases.roll_back()
    elif config.action == "compare":
        pair = releases[config.against or releases.current or ""], releases[config.name or ""]
        metadata["comparison"] = dg.MetadataValue.md(plain_table(compare(home.workspace(), *pair, day()), "github"))
    listing = dg.MetadataValue.md(describe_releases(home.locate(), "github"))
    context.add_asset_metadata(metadata | {"current": releases.current, "releases": listing})


@dg.asset(
    deps=[source_releases, release],
    partitions_def=partitions.rounds,
    group_name=GROUP,
    kinds={"pytorch"},
    check_specs=[
        dg.AssetCheckSpec(name, asset="production_forecast", partitions_def=partitions.rounds)
        for name in ("model_gave_the_forecast", "data_is_fresh")
    ],
    dagster_type=partitions.NO_VALUE,
)
@step
def production_forecast(
    context: dg.AssetExecutionContext, config: ForecastConfig, home: HomeResource
) -> Iterator[dg.Output[None] | dg.AssetCheckResult]:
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
    submission = week.forecast()
    record = submission.record
    metadata = {
        "release": record.release,
        "hubs": list(record.files),
        "summary": describe_record(record, week.home),
    }
    yield dg.Output(None, metadata=metadata | {"path": dg.MetadataValue.path(submission.folder)})
    failures = [record.fallback_because] if record.fallback_because else []
    failures += [no_file(hub, record.skipped_hubs[hub]) for hub in record.failed_hubs]
    yield dg.AssetCheckResult(
        check_name="model_gave_the_forecast", passed=not failures, description=" ".join(failures) or None
    )
    late = {one.target: str(one.newest_week) for one in record.freshness if one.weeks_behind != 0}
    yield dg.AssetCheckResult(
        check_name="data_is_fresh", passed=not late, severity=dg.AssetCheckSeverity.WARN, metadata=late
    )


@dg.asset(deps=[production_forecast], partitions_def=partitions.rounds, group_name=GROUP)
@step
def production_hub_files(context: dg.AssetExecutionContext, config: PublishConfig, home: HomeResource) -> None:
    """The round's files and the model's metadata, in one folder for each hub."""
    workspace, day = home.workspace(), round_named(context.partition_key)
    folder = Path(config.folder or weekly.outbox(workspace.home))
    paths = weekly.publish(workspace, weekly.last_run(workspace.home, day), folder)
    context.add_asset_metadata({"files": list(map(str, paths)), "path": dg.MetadataValue.path(folder)})


@dg.asset(
    deps=[production_hub_files],
    partitions_def=partitions.rounds,
    group_name=GROUP,
    kinds={"duckdb"},
    dagster_type=partitions.NO_VALUE,
    output_required=False,
)
@step
def submission_scores(context: dg.AssetExecutionContext, home: HomeResource) -> Iterator[dg.Output[None]]:
    """The season's earlier submissions, scored by the data that is out now."""
    with after_the_files(context, home.locate()):
        summary = score_earlier(home.workspace(), round_named(context.partition_key))
        shown = plain_table(summary, "github") if len(summary) else ""
        yield dg.Output(None, metadata={"by_target": dg.MetadataValue.md(shown)})
