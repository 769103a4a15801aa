"""The queue's lanes. A run waits only for runs of its own lane, so that no research holds up a Wednesday."""

from datetime import UTC, datetime

import dagster as dg

from chromantis_assets.definitions.tags import AWAITED_BY_TAG, BACKFILL_TAG, LANE_TAG, PARTITION_TAG
from chromantis_assets.production import watch
from chromantis_assets.production.last_good import last_good_files
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import round_named

FORECAST, INGEST, RESEARCH = "forecast", "ingest", "research"
FITS = "release_fits"  # has no limit: the run that waits for each of these holds a place in its own lane
_FORECAST_ASSETS = {dg.AssetKey("production_forecast"), dg.AssetKey("production_hub_files")}


def lane_of(run: dg.DagsterRun) -> str:
    """The lane in which a run waits. A backfill and a replay of an earlier round are research."""
    assets = run.asset_selection or set()
    if BACKFILL_TAG in run.tags:
        return RESEARCH
    if AWAITED_BY_TAG in run.tags and not run.parent_run_id:
        return FITS
    if run.job_name == "refresh_data" or assets == {dg.AssetKey("source_releases")}:
        return INGEST
    if run.job_name == "this_week":
        return FORECAST
    if run.job_name in ("production", "wednesday") or assets & _FORECAST_ASSETS:
        return RESEARCH if _is_replay(run.tags.get(PARTITION_TAG, "")) else FORECAST
    return RESEARCH


def _is_replay(round_key: str) -> bool:
    try:
        home = Home.from_environment()
        with last_good_files(home, keep=False):
            return watch.is_replay(Workspace.open(home), round_named(round_key), datetime.now(UTC))
    except ChromantisError:  # the run will say what is wrong, and should do so at once
        return False


def assign_lanes(instance: dg.DagsterInstance) -> None:
    """Give a lane to each run that an earlier version queued."""
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED])):
        if LANE_TAG not in run.tags:
            instance.add_run_tags(run.run_id, {LANE_TAG: lane_of(run)})
