"""Which seeds an ensemble pools, when it is launched from the web UI and its configuration does not say."""

import dagster as dg

from chromantis_assets.backtests.stages import FORECASTS, has_diverged
from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.ledger import Ledger
from chromantis_assets.definitions.stored_seeds import Selection
from chromantis_assets.definitions.tags import BACKFILL_TAG
from chromantis_assets.stages.ensembles import Seeds, remembered_seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.stages.workspace import Workspace


def seeds_to_pool(ledger: Ledger, run: dg.DagsterRun, workspace: Workspace, key: FoldKey) -> Seeds:
    """Those that the run's backfill forecast; else all that are materialized and current; else the recipes' own."""
    keys = {str(partitions.partition_key(key, seed)): seed for seed in partitions.offered_seeds(ledger.instance)}
    tags = {keys[str(text)]: own for text, own in ledger.newest_tags(FORECASTS.name, list(keys)).items()}
    backfill = run.tags.get(BACKFILL_TAG)
    if backfill and (chosen := [seed for seed, own in tags.items() if own.get(BACKFILL_TAG) == backfill]):
        return Seeds.exactly(chosen)
    plans = FoldPlan.of_members(workspace, key)
    finished = {seed for seed in tags if all(_is_finished(plan, seed) for plan in plans)}
    # A mixture's members may each have had their own number of seeds, which no set of partitions can say.
    last = Selection(workspace, key, remembered_seeds(workspace.home, key))
    if not unfinished(last) and finished <= {seed for _, seeds in last.work for seed in seeds}:
        return last.seeds
    return Seeds.exactly(finished) if finished else Seeds()


def unfinished(selection: Selection) -> list[str]:
    """The partitions of the selection's recipes that have no forecasts for the recipe and data of now, yet could."""
    return [
        str(partitions.partition_key(plan.key, seed))
        for plan, seeds in selection.work
        for seed in seeds
        if not _is_finished(plan, seed)
    ]


def _is_finished(plan: FoldPlan, seed: int) -> bool:
    return FORECASTS.is_done(plan, seed) or has_diverged(plan, seed)
