"""Queueing a registered study as one backfill, so that nobody picks its thousand partitions by hand."""

import dagster as dg

from chromantis_assets.definitions import dagster_internals, models, partitions
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.storage.home import Home
from chromantis_assets.studies.results import load_study

ASSETS = (models.histories, models.correction_models, models.forecasters, models.backtest_forecasts)


def registered_studies(home: Home) -> list[str]:
    return sorted(file.parent.name for file in home.paths.studies.glob("*/study.json"))


@dg.op
@step
def queue_backfill(context: dg.OpExecutionContext, home: HomeResource) -> None:
    from chromantis_assets.definitions import defs  # which imports this module

    located = home.locate()
    study = load_study(located, context.partition_key)
    folds = study.member_keys(RecipeBook(located))
    seeds = range(study.first_seed, study.first_seed + study.seeds)
    if not folds:
        context.log.info("The study has nothing to fit. Materialize study_rankings.")
        return
    partitions.register(context.instance, folds, seeds.stop)
    keys = [partitions.partition_key(fold, seed) for fold in folds for seed in seeds]
    assets = [asset.key for asset in ASSETS]
    backfill = dagster_internals.queue_backfill(context.instance, defs, assets, keys, f"Study {study.name}")
    context.log.info(f"Queued {len(folds)} folds × {len(seeds)} seeds as the backfill {backfill}.")


@dg.job(partitions_def=partitions.studies, executor_def=dg.in_process_executor)
def backfill_study() -> None:
    """Fits and forecasts all of a study's folds and seeds. When the backfill ends, materialize study_rankings."""
    queue_backfill()
