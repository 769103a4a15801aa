"""Queueing a registered study as one backfill, so that nobody picks its thousand partitions by hand."""

import dagster as dg

from chromantis_assets.backtests.stages import SEED_STAGES
from chromantis_assets.definitions import dagster_internals, partitions
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.definitions.tags import STUDY_TAG
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.studies.results import load_study


@dg.op
@step
def queue_backfill(context: dg.OpExecutionContext, home: HomeResource) -> None:
    """Queues the study's folds and seeds as one backfill of the assets from histories to backtest_forecasts."""
    from chromantis_assets.definitions import defs  # which imports this module

    located = home.locate()
    study = load_study(located, context.partition_key)
    folds = study.member_keys(RecipeBook(located))
    seeds = range(study.first_seed, study.first_seed + study.seeds)
    partitions.register(context.instance, folds, seeds.stop)
    keys = [partitions.partition_key(fold, seed) for fold in folds for seed in seeds]
    assets, tags = [stage.name for stage in SEED_STAGES], {STUDY_TAG: study.name}
    backfill = dagster_internals.queue_backfill(context.instance, defs, assets, keys, f"Study {study.name}", tags)
    context.log.info(f"Queued {len(folds)} folds × {len(seeds)} seeds as the backfill {backfill}.")


@dg.job(partitions_def=partitions.studies, executor_def=dg.in_process_executor)
def backfill_study() -> None:
    """Fits and forecasts all of a study's folds and seeds. When the backfill ends, materialize study_rankings."""
    queue_backfill()
