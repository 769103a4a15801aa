"""Assets of the data: releases, the archive, the truth, and the scores of the hubs' own models."""

from datetime import date
from pathlib import Path

import dagster as dg
from pydantic import Field

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.ledger import Events, Ledger
from chromantis_assets.definitions.lineage import declared
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.definitions.stored_data import catch_up_sources, season_results, source_result
from chromantis_assets.definitions.tags import ROUND_TAG
from chromantis_assets.production.alerts import alert
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.warehouse.store import sql


class IngestConfig(dg.Config):
    """Where to read from. With neither field, wherever the last ingest did."""

    mirror: str | None = Field(default=None, description="A folder to read from, now and from now on.")
    public: bool = Field(default=False, description="Read the public sources again, not a mirror.")


@dg.asset(group_name="data", kinds={"git", "parquet"}, **declared("source_releases"))
@step
def source_releases(context: dg.AssetExecutionContext, config: IngestConfig, home: HomeResource) -> Events:
    """Every release of every source, with the hubs' configuration and reference forecasts."""
    located = home.locate()
    remembered = None if config.public else located.settings.mirror
    summaries = ingest(plan_ingest(located, Path(config.mirror) if config.mirror else remembered))
    unread = [summary.hub_failure for summary in summaries if summary.hub_failure]
    if ROUND_TAG in context.run.tags:
        for failure in unread:
            alert(located, "hub", date.fromisoformat(context.run.tags[ROUND_TAG]), failure)
    workspace = home.workspace()
    workspace.archive.remove_outdated_files()
    partitions.register(context.instance, partitions.named_recipes_keys(workspace.home))
    partitions.register_rounds(context.instance, workspace.home)
    partitions.register_seasons(context.instance, workspace.archive)
    result = source_result(
        workspace,
        new_releases=sum(summary.releases for summary in summaries),
        new_forecast_files=sum(summary.forecast_files for summary in summaries),
        newly_set_aside=[reason for summary in summaries for reason in summary.set_aside],
        not_read=unread + [notice for summary in summaries for notice in summary.notices],
    )
    yield from Ledger(context.instance).finish(context, [result])


@dg.asset_check(
    asset=source_releases,
    description="Warns while a source's newest release is set aside, so that an older one stands in for it. "
    "It never blocks, since the other hubs are still due their files.",
)
@step
def newest_releases_are_sound(home: HomeResource) -> dg.AssetCheckResult:
    """The sources whose newest release is set aside."""
    broken = home.workspace().archive.db.execute(sql("broken_newest_releases")).fetchall()
    return dg.AssetCheckResult(
        passed=not broken,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={"set_aside": [": ".join(row) for row in broken]},
    )


def _by_season(asset: str) -> partitions.InOneStep:
    policy = dg.BackfillPolicy.single_run()
    return partitions.InOneStep(partitions_def=partitions.SEASONS[asset], backfill_policy=policy, group_name="data")


def _store_seasons(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """Store the asset's file of each season. One that was made from an unrecorded input records that too."""
    ledger, workspace = Ledger(context.instance), home.workspace()
    asset, in_order = context.asset_key.to_user_string(), list(partitions.SEASONS)
    catch_up_sources(ledger, workspace)
    for earlier in in_order[: in_order.index(asset)]:
        ledger.catch_up(season_results(workspace, earlier, context.partition_keys))
    yield from ledger.finish(context, season_results(workspace, asset, context.partition_keys))


@dg.asset(kinds={"duckdb"}, **declared("archive"), **_by_season("archive"))
@step
def archive(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """Each change to each of the season's values, with the time at which it was published."""
    yield from _store_seasons(context, home)


@dg.asset(kinds={"duckdb"}, **declared("final_panel"), **_by_season("final_panel"))
@step
def final_panel(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """The values that the season's forecasts are scored against. No forward fit reads them."""
    yield from _store_seasons(context, home)


@dg.asset(kinds={"duckdb"}, **declared("hub_scores"), **_by_season("hub_scores"))
@step
def hub_scores(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """The scores of the hubs' ensembles, baselines and other ingested models."""
    yield from _store_seasons(context, home)
