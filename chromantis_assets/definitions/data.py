"""Assets of the data: releases, the archive, the truth, and the scores of the hubs' own models."""

from datetime import date
from pathlib import Path

import dagster as dg
import pandas as pd

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.definitions.tags import ROUND_TAG
from chromantis_assets.production.alerts import alert
from chromantis_assets.reports.score_text import PAIRWISE, table
from chromantis_assets.scoring.scorer import Scorer, truth_file
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.warehouse.store import read_parquet, sql

by_season = partitions.InOneStep(
    partitions_def=partitions.seasons, backfill_policy=dg.BackfillPolicy.single_run(), group_name="data"
)


class IngestConfig(dg.Config):
    mirror: str | None = None  # by default, wherever the last ingest read from
    public: bool = False


@dg.asset(group_name="data", kinds={"git", "parquet"})
@step
def source_releases(context: dg.AssetExecutionContext, config: IngestConfig, home: HomeResource) -> None:
    """Every release of every source, with the hubs' configuration and reference forecasts."""
    located = home.locate()
    mirror = Path(config.mirror) if config.mirror else None if config.public else located.settings.mirror
    summaries = ingest(plan_ingest(located, mirror))
    unread = [summary.hub_failure for summary in summaries if summary.hub_failure]
    for failure in unread if ROUND_TAG in context.run.tags else ():
        alert(located, "hub", date.fromisoformat(context.run.tags[ROUND_TAG]), failure)
    workspace = home.workspace()
    workspace.archive.remove_outdated_files()
    partitions.register(context.instance, partitions.named_recipes_keys(workspace.home))
    partitions.register_rounds(context.instance, workspace.home)
    context.add_asset_metadata(
        {
            "dagster/row_count": workspace.archive.count("from observations"),
            "new_releases": sum(summary.releases for summary in summaries),
            "new_forecast_files": sum(summary.forecast_files for summary in summaries),
            "newly_set_aside": [reason for summary in summaries for reason in summary.set_aside],
            "not_read": unread + [notice for summary in summaries for notice in summary.notices],
        }
    )


@dg.asset_check(asset=source_releases)
@step
def newest_releases_are_sound(home: HomeResource) -> dg.AssetCheckResult:
    """Warns while a source's newest release is set aside, so that an older one stands in for it."""
    broken = home.workspace().archive.db.execute(sql("broken_newest_releases")).fetchall()
    return dg.AssetCheckResult(
        passed=not broken,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={"set_aside": [": ".join(row) for row in broken]},
    )


@dg.asset(deps=[source_releases], kinds={"duckdb"}, **by_season)
@step
def archive(context: dg.AssetExecutionContext, home: HomeResource) -> None:
    """Each change to each of the season's values, with the time at which it was published."""
    opened = home.workspace().archive
    for season in context.partition_keys:
        rows = opened.count(read_parquet([opened.revisions_file(season)])) if season in opened.seasons else 0
        context.add_asset_metadata({"dagster/partition_row_count": rows}, partition_key=season)


@dg.asset(deps=[archive], kinds={"duckdb"}, **by_season)
@step
def final_panel(context: dg.AssetExecutionContext, home: HomeResource) -> None:
    """The values that the season's forecasts are scored against. No forward fit reads them."""
    opened = home.workspace().archive
    for season in context.partition_keys:
        path = truth_file(opened, season)
        metadata = {
            "dagster/partition_row_count": opened.count(read_parquet([path])),
            "path": dg.MetadataValue.path(path),
        }
        context.add_asset_metadata(metadata, partition_key=season)


@dg.asset(deps=[final_panel], kinds={"duckdb"}, **by_season)
@step
def hub_scores(context: dg.AssetExecutionContext, home: HomeResource) -> None:
    """The scores of the hubs' ensembles, baselines and other ingested models."""
    scorer = Scorer(home.workspace().archive)
    for season in context.partition_keys:
        tasks = pd.read_parquet(scorer.hub_scores_file(season))
        metadata: dict[str, dg.MetadataValue] = {"dagster/partition_row_count": dg.MetadataValue.int(len(tasks))}
        if len(tasks):
            ranking = table(scorer.compare(tasks).pairwise, PAIRWISE, style="github")
            metadata["pairwise_relative_wis"] = dg.MetadataValue.md(ranking)
        context.add_asset_metadata(metadata, partition_key=season)
