"""Assets by fold and seed. Each runs all the selected partitions in one step, so that seeds train as one stack.

They import the models when they run: torch takes a second to load, and most steps do not need it.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from chromantis_assets.definitions import partitions, placement
from chromantis_assets.definitions.data import archive
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.plans import FoldPlan

by_fold_and_seed = partitions.InOneStep(
    partitions_def=partitions.fold_by_seed, backfill_policy=dg.BackfillPolicy.single_run(), group_name="models"
)
PLOTTED_FOLDS = 12  # a study would spend longer on plots than on fits


def _selected(context: dg.AssetExecutionContext, home: HomeResource) -> Iterator[tuple[FoldKey, FoldPlan, list[int]]]:
    """A mixture's key stands for each of its members."""
    workspace = home.workspace()
    for key, seeds in partitions.seeds_by_fold(context).items():
        for plan in FoldPlan.of_members(workspace, key):
            yield key, plan, seeds


@dg.asset(deps=[dg.AssetDep(archive, partition_mapping=dg.AllPartitionMapping())], **by_fold_and_seed)
@step
def histories(context: dg.AssetExecutionContext, home: HomeResource) -> None:
    """The fold's bank of real reporting errors, and any artificial histories that later stages learn from."""
    from chromantis_assets.stages import training

    for key, plan, seeds in _selected(context, home):
        donors = [training.donors(fit, training.error_bank(fit)) for fit in plan.fits]
        for seed in seeds:
            stored = [training.stored_histories(fit, seed) is not None for fit in plan.fits]
            metadata = {
                "cutoffs": len(plan.fits),
                "error_donor_weeks": donors[0],
                "stores_draws": any(stored),
            }
            context.add_asset_metadata(metadata, partition_key=partitions.partition_key(key, seed))


@dg.asset(deps=[histories], kinds={"lightgbm"}, **by_fold_and_seed)
@step
def correction_models(context: dg.AssetExecutionContext, home: HomeResource) -> None:
    """Cross-fitted models that move the newest reports toward their final values."""
    from chromantis_assets.reports.score_text import describe_correction
    from chromantis_assets.stages import training

    for key, plan, seeds in _selected(context, home):
        first, *_ = [training.correctors(fit, seeds) for fit in plan.fits]
        for seed, corrector in zip(seeds, first, strict=False):  # a family may want none
            metadata = {"error_by_age": dg.MetadataValue.md(describe_correction(corrector.skill, style="github"))}
            context.add_asset_metadata(metadata, partition_key=partitions.partition_key(key, seed))


@dg.asset(
    deps=[correction_models],
    kinds={"pytorch"},
    check_specs=[dg.AssetCheckSpec("no_fit_diverged", asset="forecasters")],
    dagster_type=partitions.NO_VALUE,
    pool=placement.TRAINING_POOL,
    **by_fold_and_seed,
)
@step
def forecasters(
    context: dg.AssetExecutionContext, home: HomeResource
) -> Iterator[dg.Output[None] | dg.AssetCheckResult]:
    """The trained networks. A stored fit with the same recipe and data is reused."""
    from chromantis_assets.reports.plots import loss_plot, markdown_image
    from chromantis_assets.stages import training

    placement.check_requested_gpu()
    selected = list(_selected(context, home))
    new = training.train([(fit, seeds) for _, plan, seeds in selected for fit in plan.fits])
    diverged = []
    for number, (key, plan, seeds) in enumerate(selected):
        fits = {seed: training.load_fit(plan.fits[0], seed) for seed in seeds}
        shared: dict[str, Any] = {"notes": plan.notes}
        if number < PLOTTED_FOLDS and any(fit.losses for fit in fits.values()):
            figure = loss_plot([curve for fit in fits.values() for curve in fit.losses])
            shared["loss_curves"] = dg.MetadataValue.md(markdown_image(figure, "training loss of the seeds"))
        for seed, fit in fits.items():
            folder = plan.fits[0].fit_folder(seed)
            own = {
                "reused": folder not in new,
                "path": dg.MetadataValue.path(folder),
                "epochs": len(fit.losses[0]) if fit.losses else 0,
            }
            if any(training.load_fit(cutoff, seed).diverged for cutoff in plan.fits):
                diverged.append(f"{plan.key}|{seed}")
            elif fit.losses:
                own["final_loss"] = fit.losses[0][-1]
            context.add_asset_metadata(fit.provenance | shared | own, partition_key=partitions.partition_key(key, seed))
    yield dg.Output(None)
    yield dg.AssetCheckResult(passed=not diverged, severity=dg.AssetCheckSeverity.WARN, metadata={"diverged": diverged})


@dg.asset(deps=[forecasters], kinds={"pytorch"}, **by_fold_and_seed)
@step
def backtest_forecasts(context: dg.AssetExecutionContext, home: HomeResource) -> None:
    """Each seed's forecast for each of the fold's rounds, from what was published by that round's deadline."""
    from chromantis_assets.stages.forecasting import forecast_rounds

    for key, plan, seeds in _selected(context, home):
        diverged = forecast_rounds(plan, seeds)
        for seed in seeds:
            metadata = {
                "rounds": 0 if seed in diverged else len(plan.rounds),
                "inputs": plan.inputs,
                "view": plan.view,
            }
            context.add_asset_metadata(metadata, partition_key=partitions.partition_key(key, seed))
