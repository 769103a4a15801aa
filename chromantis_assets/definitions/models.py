"""Assets by fold and seed. Each runs all the selected partitions in one step, so that seeds train as one stack."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import dagster as dg

from chromantis_assets.backtests.stages import (
    CORRECTIONS,
    FITS,
    FORECASTS,
    HISTORIES,
    SEED_STAGES,
    SeedStage,
    has_diverged,
)
from chromantis_assets.definitions import partitions, placement
from chromantis_assets.definitions.ledger import Events, Ledger
from chromantis_assets.definitions.lineage import RECIPES, declared
from chromantis_assets.definitions.pictures import picture
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.definitions.stored_seeds import (
    Describe,
    Selection,
    catch_up_inputs,
    catch_up_stages,
    describe_seed,
)
from chromantis_assets.definitions.tags import OWN_SEEDS_TAG, STUDY_TAG
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.plans import FoldPlan
from chromantis_models.families.protocol import stored_facts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

by_fold_and_seed = partitions.InOneStep(
    partitions_def=partitions.fold_by_seed, backfill_policy=dg.BackfillPolicy.single_run(), group_name="models"
)
PLOTTED_FOLDS = 12  # a study would spend longer on plots than on fits

recipes = dg.AssetSpec(
    RECIPES,
    partitions_def=partitions.folds,
    group_name="models",
    kinds={"toml"},
    description="Each fold's recipe, with its members, their families' versions and the problem. "
    "Within a minute of an edit, what was made from it shows as unsynced.",
)


def _selected(context: dg.AssetExecutionContext, home: HomeResource) -> list[Selection]:
    workspace, first = home.workspace(), context.run.tags.get(OWN_SEEDS_TAG)
    return [
        Selection(workspace, key, Seeds(first=int(first)) if first else Seeds.exactly(seeds), only=seeds)
        for key, seeds in partitions.seeds_by_fold(context).items()
    ]


def _run(
    context: dg.AssetExecutionContext, stage: SeedStage, selected: Sequence[Selection], describe: Describe | None = None
) -> Events:
    """Run the stage, and record it with a mixture's members and whatever it had to make of the stages before."""
    ledger, describe = Ledger(context.instance), cache(describe or partial(describe_seed, stage))
    catch_up_inputs(ledger, selected)
    stage.run([pair for one in selected for pair in one.work])
    catch_up_stages(ledger, selected, SEED_STAGES[: SEED_STAGES.index(stage)])
    ledger.catch_up(result for one in selected for result in one.member_results(stage, describe))
    yield from ledger.finish(context, (result for one in selected for result in one.results(stage, describe)))


@dg.asset(**declared(HISTORIES.name), **by_fold_and_seed)
@step
def histories(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """The fold's bank of real reporting errors, and any artificial histories that later stages learn from."""
    yield from _run(context, HISTORIES, _selected(context, home))


@dg.asset(kinds={"lightgbm"}, **declared(CORRECTIONS.name), **by_fold_and_seed)
@step
def correction_models(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """Cross-fitted models that move the newest reports toward their final values."""
    yield from _run(context, CORRECTIONS, _selected(context, home))


NO_FIT_DIVERGED = dg.AssetCheckSpec(
    "no_fit_diverged",
    asset=FITS.name,
    blocking=True,
    description="Warns of seeds whose training diverged, which are left out. "
    "Stops a run that is left with nothing to forecast, unless it is a study's.",
)


@dg.asset(
    kinds={"pytorch"},
    check_specs=[NO_FIT_DIVERGED],
    pool=placement.TRAINING_POOL,
    **declared(FITS.name),
    **by_fold_and_seed,
)
@step
def forecasters(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """The fitted models, for backtests and for releases. A stored fit of the same recipe and data is reused."""
    placement.check_requested_gpu()
    selected = _selected(context, home)
    work = [pair for one in selected for pair in one.work]
    reused = {(plan.key, seed) for plan, seeds in work for seed in seeds if FITS.is_done(plan, seed)}
    plots = {plan.key: cache(partial(_loss_curves, plan, seeds)) for plan, seeds in work[:PLOTTED_FOLDS]}

    def describe(plan: FoldPlan, seed: int) -> Mapping[str, Any]:
        curves = plots[plan.key]() if plan.key in plots else {}
        return describe_seed(FITS, plan, seed) | curves | {"reused": (plan.key, seed) in reused}

    yield from _run(context, FITS, selected, describe)
    yield _check_divergence(selected, may_block=STUDY_TAG not in context.run.tags)


def _loss_curves(plan: FoldPlan, seeds: Sequence[int]) -> dict[str, Any]:
    if not (curves := [curve for seed in seeds for curve in stored_facts(plan.fits[0].fit_folder(seed))["losses"]]):
        return {}

    def draw() -> "Figure":
        from chromantis_assets.reports.plots import loss_plot

        return loss_plot(curves)

    return {"loss_curves": picture(plan.workspace.home, "training loss of the seeds", curves, draw)}


def _check_divergence(selected: Sequence[Selection], *, may_block: bool) -> dg.AssetCheckResult:
    diverged, lost = [], {}  # a key is lost with any member that has no sound seed
    for one in selected:
        for plan, seeds in one.work:
            own = [f"{plan.key}|{seed}" for seed in seeds if has_diverged(plan, seed)]
            diverged += own
            if len(own) == len(seeds):
                lost[one.key] = f"Every fit of {plan.key.recipe} diverged. Lower the recipe's learning_rate."
    blocks = may_block and len(lost) == len(selected)
    return dg.AssetCheckResult(
        check_name=NO_FIT_DIVERGED.name,
        passed=not diverged,
        severity=dg.AssetCheckSeverity.ERROR if blocks else dg.AssetCheckSeverity.WARN,
        description=" ".join(lost.values()) or None,
        metadata={"diverged": diverged},
    )


@dg.asset(kinds={"pytorch"}, **declared(FORECASTS.name), **by_fold_and_seed)
@step
def backtest_forecasts(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """Each seed's forecast for each of the fold's rounds, from what was published by that round's deadline."""
    yield from _run(context, FORECASTS, _selected(context, home))
