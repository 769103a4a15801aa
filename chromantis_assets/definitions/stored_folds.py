"""A fold's stored ensemble and scores, as results of the assets by fold."""

from typing import TYPE_CHECKING, Any

import dagster as dg
import pandas as pd

from chromantis_assets.backtests.results import Backtest, omitted_series
from chromantis_assets.backtests.runner import FoldStage
from chromantis_assets.definitions.ledger import Ledger, Result
from chromantis_assets.definitions.pictures import picture
from chromantis_assets.definitions.stored_seeds import Selection, catch_up_seeds, recipe_version
from chromantis_assets.reports.score_text import RELATIVE, describe_method, table
from chromantis_assets.scoring.scorer import Scorer, Scores, truth_file
from chromantis_assets.stages.ensembles import current_ensemble, remembered_seeds
from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.workspace import Workspace

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def ensemble_result(workspace: Workspace, key: FoldKey, stored: StoredForecasts) -> Result:
    """The key's pooled forecasts, with the seeds of each member."""

    def describe() -> dict[str, Any]:
        return {
            "rounds": len(stored.about["reference_dates"]),
            "seeds": {member["recipe"]: member["seeds"] for member in stored.about["members"]},
            "omitted_for_lack_of_history": omitted_series(workspace, stored),
        }

    return Result(FoldStage.ENSEMBLE, str(key), stored.path.stem, describe, _basis(workspace, key))


def compared(workspace: Workspace, backtest: Backtest) -> Scores | None:
    """The backtest's scores against the hubs' ensembles. None until an outcome is published."""
    tasks = backtest.tasks
    return Scorer(workspace.archive).compare(tasks, detailed=False) if len(tasks) else None


def scores_result(workspace: Workspace, backtest: Backtest, scores: Scores, *, plot: bool = False) -> Result:
    """The backtest's scores, with a fan plot if one is asked for."""

    def describe() -> dict[str, Any]:
        metadata: dict[str, Any] = {
            "method": dg.MetadataValue.md("\n\n".join(describe_method(backtest.method))),
            "seeds": {member["recipe"]: member["seeds"] for member in backtest.method["members"]},
            "by_target": dg.MetadataValue.md(table(scores.targets, RELATIVE, style="github")),
            "dagster/partition_row_count": len(scores.tasks),
        }
        if len(composites := scores.composites["composite"].dropna()):
            metadata["composite"] = float(composites.iloc[0])
        if plot:
            metadata["fan_plot"] = _fan_plot(workspace, backtest)
        return metadata

    basis = _basis(workspace, backtest.key)
    return Result(FoldStage.SCORES, str(backtest.key), backtest.tasks_file.stem, describe, basis)


def _fan_plot(workspace: Workspace, backtest: Backtest) -> dg.MetadataValue:
    def draw() -> "Figure":
        from chromantis_assets.reports.plots import fan_plot

        truth = pd.read_parquet(truth_file(workspace.archive, backtest.key.season))
        return fan_plot(backtest.forecasts.forecasts(), truth, backtest.model)

    return picture(workspace.home, "forecasts over the final values", backtest.tasks_file.name, draw)


def _basis(workspace: Workspace, key: FoldKey) -> object:
    return workspace.state, recipe_version(workspace, key.recipe)


def catch_up_ensemble(ledger: Ledger, workspace: Workspace, key: FoldKey) -> StoredForecasts:
    """Pool the seeds that the key had last, and record the ensemble with all that lies upstream of it."""
    catch_up_seeds(ledger, Selection(workspace, key, remembered_seeds(workspace.home, key)))
    stored = current_ensemble(workspace, key)
    ledger.catch_up([ensemble_result(workspace, key, stored)])
    return stored
