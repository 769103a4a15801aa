"""Showing what happened outside the instance's runs: edited recipes, and the work of the Python API."""

import logging
import time
from contextlib import suppress

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.definitions.chosen_seeds import unfinished
from chromantis_assets.definitions.ledger import Ledger
from chromantis_assets.definitions.lineage import RECIPES
from chromantis_assets.definitions.stored_data import catch_up_truth
from chromantis_assets.definitions.stored_folds import catch_up_ensemble, compared, scores_result
from chromantis_assets.definitions.stored_seeds import Selection, catch_up_seeds, recipe_version
from chromantis_assets.stages.ensembles import remembered_seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError

log = logging.getLogger(__name__)
SECONDS_FOR_A_TICK = 10  # Dagster ends a tick after a minute, and the deadline watch waits for it


def observe_edits(ledger: Ledger, workspace: Workspace, seen: str | None) -> str:
    """Record the new version of each edited recipe that has results. Returns what to give as `seen` next time."""
    versions = {name: _version(workspace, name) for name in workspace.recipes.names}
    if (state := digest(versions)) != seen:  # the copies that commands made change only with a family or the problem
        used = [str(key) for key in ledger.newest_tags(RECIPES, ledger.instance.get_dynamic_partitions("fold"))]
        ledger.observe_recipes({key: _version(workspace, FoldKey.parse(key).recipe) for key in used})
    return state


def _version(workspace: Workspace, name: str) -> str:
    try:
        return recipe_version(workspace, name)
    except ChromantisError:
        return "unreadable"


def catch_up_folds(ledger: Ledger, workspace: Workspace, since: int) -> int:
    """Record the folds that were fitted or scored after a time in nanoseconds. Returns the time that it got to."""
    until = time.monotonic() + SECONDS_FOR_A_TICK
    for changed_at, text in _changes(workspace.home):
        if changed_at <= since:
            continue
        if time.monotonic() > until:
            return min(since, changed_at - 1)
        try:
            _catch_up_fold(ledger, workspace, FoldKey.parse(text))
        except (ChromantisError, FileNotFoundError) as error:  # its recipe or data is gone, or it is not scored
            log.debug("Not recording %s: %s", text, error)
        since = changed_at
    return since


def _changes(home: Home) -> list[tuple[int, str]]:
    """Each key that the home has a record of, after the time of its newest one, oldest first."""
    times: dict[str, int] = {}
    for folder in (home.paths.ensembles, home.paths.backtests):
        for file in folder.glob("[!.]*.json"):
            with suppress(FileNotFoundError):
                times[file.stem] = max(file.stat().st_mtime_ns, times.get(file.stem, 0))
    return sorted((changed_at, key) for key, changed_at in times.items())


def _catch_up_fold(ledger: Ledger, workspace: Workspace, key: FoldKey) -> None:
    """Only what is stored for the recipe and the data of now is recorded. Nothing is fitted or forecast."""
    selection = Selection(workspace, key, remembered_seeds(workspace.home, key))
    if unfinished(selection):
        catch_up_seeds(ledger, selection)
        return
    stored, backtest = catch_up_ensemble(ledger, workspace, key), Backtest.load(workspace.home, key)
    is_current = backtest.forecasts == stored and backtest.rescored(workspace) == backtest
    if is_current and (scores := compared(workspace, backtest)):
        catch_up_truth(ledger, workspace, key.season)
        ledger.catch_up([scores_result(workspace, backtest, scores)])
