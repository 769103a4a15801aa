"""Taking mistyped keys out of the web UI's pickers, where anyone can add any text."""

from collections.abc import Callable, Iterator

import dagster as dg

from chromantis_assets.backtests.runner import FoldStage
from chromantis_assets.backtests.stages import SEED_STAGES
from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.abandoned_runs import UNFINISHED
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import round_named


def remove_mistyped_keys(instance: dg.DagsterInstance, workspace: Workspace) -> list[str]:
    """Remove the keys that name nothing and have no results. Returns a sentence on each.

    It waits until no run or backfill is open: theirs may be among them, and they are about to say what is wrong.
    """
    faults = list(_faults(instance, workspace))
    if not faults or _is_busy(instance):
        return []
    assets = [*(stage.name for stage in SEED_STAGES), *FoldStage, "study_rankings", "production_forecast"]
    materialized = (instance.get_materialized_partitions(dg.AssetKey(str(asset))) for asset in assets)
    with_results = {part for keys in materialized for key in keys for part in key.split("|")}
    removed = []
    for picker, key, fault in faults:
        if key not in with_results:
            instance.delete_dynamic_partition(picker, key)
            removed.append(f"Removed the {picker} {key!r}: {fault}")
    return removed


def _faults(instance: dg.DagsterInstance, workspace: Workspace) -> Iterator[tuple[str, str, str]]:
    """The picker, the key and the fault of each key that names nothing."""

    def check_fold(text: str) -> None:
        key = FoldKey.parse(text)
        if str(key) != text:
            raise ChromantisError(f"Write it as {key}.")
        workspace.recipes.require_known(key.recipe)
        if key.reference_date:
            workspace.calendar.require_listed(key.reference_date)
        elif key.season not in seasons:
            workspace.calendar.require_season(key.season)

    def check_round(text: str) -> None:
        if str(day := round_named(text)) != text:
            raise ChromantisError(f"Write it as {day}.")

    def check_study(name: str) -> None:
        if name not in studies:
            raise ChromantisError("No such study is registered. Run `chromantis study FILE --register`.")

    seasons, studies = workspace.calendar.seasons, partitions.registered_studies(workspace.home)
    checks: dict[str, Callable[[str], object]]
    checks = {"fold": check_fold, "seed": partitions.seed_named, "round": check_round, "study": check_study}
    for picker, check in checks.items():
        for key in instance.get_dynamic_partitions(picker):
            try:
                check(key)
            except ChromantisError as error:
                yield picker, key, str(error)


def _is_busy(instance: dg.DagsterInstance) -> bool:
    if instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED, *UNFINISHED])):
        return True
    return any(backfill.status.name == "REQUESTED" for backfill in instance.get_backfills())
