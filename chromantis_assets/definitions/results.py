"""Assets by fold: the pooled forecast, its hub files and its scores."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from chromantis_assets.backtests.results import record_backtest, write_hub_files
from chromantis_assets.backtests.runner import FoldStage
from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.chosen_seeds import seeds_to_pool, unfinished
from chromantis_assets.definitions.ledger import Events, Ledger, Result
from chromantis_assets.definitions.lineage import declared
from chromantis_assets.definitions.models import PLOTTED_FOLDS
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.definitions.stored_data import catch_up_truth
from chromantis_assets.definitions.stored_folds import catch_up_ensemble, compared, ensemble_result, scores_result
from chromantis_assets.definitions.stored_seeds import Selection, catch_up_seeds
from chromantis_assets.reports.study_text import describe_study
from chromantis_assets.stages.ensembles import Seeds, pool
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.integrity import sha256
from chromantis_assets.studies.results import rank_study

by_fold = partitions.InOneStep(
    partitions_def=partitions.folds, backfill_policy=dg.BackfillPolicy.single_run(), group_name="results"
)


class EnsembleConfig(dg.Config):
    """Which seeds to pool. With neither field: those of the backfill, or else all that are materialized."""

    seeds: int | None = Field(
        default=None, description="How many. With only `first_seed`, as many as each recipe asks for."
    )
    first_seed: int | None = Field(default=None, description="The number of the first. With only `seeds`, 0.")


class ExportConfig(dg.Config):
    """Where a backtest's hub files go."""

    folder: str | None = Field(default=None, description="By default, hub_files/<fold key> in the home.")


NO_SEED_IS_MISSING = dg.AssetCheckSpec(
    "no_seed_is_missing",
    asset=FoldStage.ENSEMBLE.value,
    blocking=True,
    description="Stops the run before it scores or exports an ensemble that lacks a chosen seed, unless that diverged.",
)
NO_TASK_IS_MISSING = dg.AssetCheckSpec(
    "no_task_is_missing",
    asset=FoldStage.SCORES.value,
    description="Warns if a hub's ensemble forecast tasks that the recipe did not, so that it has no composite.",
)


@dg.asset(check_specs=[NO_SEED_IS_MISSING], **declared(FoldStage.ENSEMBLE), **by_fold)
@step
def ensemble_forecasts(context: dg.AssetExecutionContext, config: EnsembleConfig, home: HomeResource) -> Events:
    """The mixture of the fold's chosen seeds, and of a mixture's recipes."""
    ledger, workspace = Ledger(context.instance), home.workspace()
    results, missing = [], []
    for key in map(FoldKey.parse, context.partition_keys):
        if config.seeds is None and config.first_seed is None:
            seeds = seeds_to_pool(ledger, context.run, workspace, key)
        else:
            seeds = Seeds(config.seeds, config.first_seed or 0)
        results.append(ensemble_result(workspace, key, pool(workspace, key, seeds)))
        selection = Selection(workspace, key, seeds)
        catch_up_seeds(ledger, selection)
        missing += unfinished(selection)
    yield from ledger.finish(context, results)
    remedy = f"There are no forecasts of {', '.join(missing)}. Materialize backtest_forecasts, or pool fewer seeds."
    yield dg.AssetCheckResult(
        check_name=NO_SEED_IS_MISSING.name, passed=not missing, description=remedy if missing else None
    )


@dg.asset(**declared(FoldStage.HUB_FILES), **by_fold)
@step
def hub_files(context: dg.AssetExecutionContext, config: ExportConfig, home: HomeResource) -> Events:
    """A backtest's forecasts as one file for each hub and round."""
    ledger, workspace, results = Ledger(context.instance), home.workspace(), []
    for text in context.partition_keys:
        key, folder = FoldKey.parse(text), Path(config.folder or workspace.home.paths.hub_files / text)
        files = write_hub_files(workspace, key, catch_up_ensemble(ledger, workspace, key), folder)
        metadata = {"files": len(files), "path": dg.MetadataValue.path(folder)}
        results.append(Result(FoldStage.HUB_FILES, text, digest(*map(sha256, files)), metadata))
    yield from ledger.finish(context, results)


@dg.asset(kinds={"duckdb"}, check_specs=[NO_TASK_IS_MISSING], **declared(FoldStage.SCORES), **by_fold)
@step
def scores(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """WIS and coverage, against the hubs' ensembles on matched tasks. A fold with no outcome yet stays missing."""
    ledger, workspace = Ledger(context.instance), home.workspace()
    results, missing = [], {}
    for number, key in enumerate(map(FoldKey.parse, context.partition_keys)):
        backtest = record_backtest(workspace, key, catch_up_ensemble(ledger, workspace, key))
        if found := compared(workspace, backtest):
            catch_up_truth(ledger, workspace, key.season)
            results.append(scores_result(workspace, backtest, found, plot=number < PLOTTED_FOLDS))
            missing[str(key)] = int(found.targets["missing"].sum())
    yield from ledger.finish(context, results)
    yield dg.AssetCheckResult(passed=not any(missing.values()), severity=dg.AssetCheckSeverity.WARN, metadata=missing)


@dg.asset(partitions_def=partitions.studies, group_name="results", **declared("study_rankings"))
@step
def study_rankings(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """A study's recipes, ranked on the seeds that have finished."""
    ledger, name = Ledger(context.instance), context.partition_key
    ranking = describe_study(rank_study(home.workspace(), name), "github")
    metadata = {"ranking": dg.MetadataValue.md(ranking)}
    yield from ledger.finish(context, [Result("study_rankings", name, digest(ranking), metadata)])
