"""Assets by fold: the pooled forecast, its hub files and its scores."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd

from chromantis_assets.backtests import results
from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.data import hub_scores
from chromantis_assets.definitions.models import PLOTTED_FOLDS, backtest_forecasts
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.reports.score_text import RELATIVE, describe_method, table
from chromantis_assets.reports.study_text import describe_study
from chromantis_assets.scoring.scorer import Scorer, truth_file
from chromantis_assets.stages.ensembles import Seeds, current_ensemble, pool
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.studies.results import rank_study

by_fold = partitions.InOneStep(
    partitions_def=partitions.folds, backfill_policy=dg.BackfillPolicy.single_run(), group_name="results"
)


class EnsembleConfig(dg.Config):
    seeds: int | None = None  # by default, as many as each recipe asks for
    first_seed: int = 0


class ExportConfig(dg.Config):
    folder: str | None = None  # by default, hub_files/<fold key> in the home


@dg.asset(
    deps=[dg.AssetDep(backtest_forecasts, partition_mapping=dg.MultiToSingleDimensionPartitionMapping("fold"))],
    **by_fold,
)
@step
def ensemble_forecasts(context: dg.AssetExecutionContext, config: EnsembleConfig, home: HomeResource) -> None:
    """The mixture of the fold's finished seeds, and of a mixture's recipes."""
    workspace = home.workspace()
    for text in context.partition_keys:
        stored = pool(workspace, FoldKey.parse(text), Seeds(config.seeds, config.first_seed))
        metadata = {
            "rounds": len(stored.about["reference_dates"]),
            "seeds": {member["recipe"]: member["seeds"] for member in stored.about["members"]},
            "omitted_for_lack_of_history": results.omitted_series(stored),
        }
        context.add_asset_metadata(metadata, partition_key=text)


@dg.asset(deps=[ensemble_forecasts], **by_fold)
@step
def hub_files(context: dg.AssetExecutionContext, config: ExportConfig, home: HomeResource) -> None:
    """One file for each hub and round."""
    workspace = home.workspace()
    for text in context.partition_keys:
        key, folder = FoldKey.parse(text), Path(config.folder or workspace.home.paths.hub_files / text)
        files = results.write_hub_files(workspace, key, current_ensemble(workspace, key), folder)
        context.add_asset_metadata({"files": len(files), "path": dg.MetadataValue.path(folder)}, partition_key=text)


@dg.asset(
    deps=[ensemble_forecasts, dg.AssetDep(hub_scores, partition_mapping=dg.AllPartitionMapping())],
    kinds={"duckdb"},
    check_specs=[dg.AssetCheckSpec("no_task_is_missing", asset="scores")],
    dagster_type=partitions.NO_VALUE,
    **by_fold,
)
@step
def scores(context: dg.AssetExecutionContext, home: HomeResource) -> Iterator[dg.Output[None] | dg.AssetCheckResult]:
    """WIS and coverage, against the hubs' ensembles on matched tasks."""
    from chromantis_assets.reports.plots import fan_plot, markdown_image

    workspace, missing = home.workspace(), {}
    for number, text in enumerate(context.partition_keys):
        key = FoldKey.parse(text)
        backtest = results.record_backtest(workspace, key, current_ensemble(workspace, key))
        metadata: dict[str, Any] = {"method": dg.MetadataValue.md("\n\n".join(describe_method(backtest.method)))}
        tasks = backtest.tasks
        if len(tasks):
            compared = Scorer(workspace.archive).compare(tasks, detailed=False)
            missing[text] = int(compared.targets["missing"].sum())
            metadata["by_target"] = dg.MetadataValue.md(table(compared.targets, RELATIVE, style="github"))
            if len(composites := compared.composites["composite"].dropna()):
                metadata["composite"] = float(composites.iloc[0])
        if number < PLOTTED_FOLDS:
            truth = pd.read_parquet(truth_file(workspace.archive, key.season))
            figure = fan_plot(backtest.forecasts.forecasts(), truth, backtest.model)
            metadata["fan_plot"] = dg.MetadataValue.md(markdown_image(figure, "forecasts over the final values"))
        context.add_asset_metadata(metadata | {"dagster/partition_row_count": len(tasks)}, partition_key=text)
    yield dg.Output(None)
    yield dg.AssetCheckResult(passed=not any(missing.values()), severity=dg.AssetCheckSeverity.WARN, metadata=missing)


@dg.asset(
    deps=[
        dg.AssetDep(upstream, partition_mapping=dg.AllPartitionMapping())
        for upstream in (backtest_forecasts, hub_scores)
    ],
    partitions_def=partitions.studies,
    group_name="results",
)
@step
def study_rankings(context: dg.AssetExecutionContext, home: HomeResource) -> None:
    """A study's recipes, ranked on the seeds that have finished."""
    result = rank_study(home.workspace(), context.partition_key)
    context.add_asset_metadata({"ranking": dg.MetadataValue.md(describe_study(result, "github"))})
