"""Real reporting errors beside artificial ones. The generator never sees the season that it is judged on."""

from dataclasses import replace
from typing import Any

import numpy as np

from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.clock import END_OF_TIME
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.weeks import WEEK
from chromantis_models.engine.streams import Streams
from chromantis_models.examples.revision_sizes import reporting_errors
from chromantis_models.revisions.bank import build_bank
from chromantis_models.revisions.choices import RevisedRecipe
from chromantis_models.revisions.histories import artificial_histories, draw_histories

CHECKED_RECIPE = "trees"
AGES = 4
DRAWS = 3
BOX_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
# Everything that would mix real reports or clean values into the draws is turned off.
ONLY_ARTIFICIAL = {"actual_share": 0, "clean_share": 0, "error_scope": "all", "error_reference": None}


def error_generator(workspace: Workspace) -> RevisedRecipe:
    """The recipe whose artificial errors are checked, drawing nothing else."""
    recipe = workspace.recipes[CHECKED_RECIPE]
    assert isinstance(recipe, RevisedRecipe)
    return recipe.model_copy(update=ONLY_ARTIFICIAL)


def newest_panel(workspace: Workspace, recipe: RevisedRecipe) -> Panel:
    """The targets' training panel from every release so far, with the recipe's length of history."""
    problem = workspace.problem.model_copy(update={"auxiliary": ()})
    weeks = (workspace.archive.newest_week(target.name, END_OF_TIME) for target in problem.targets)
    return workspace.training(problem, recipe.history_weeks, END_OF_TIME, max(filter(None, weeks))).panel


def compare_errors(panel: Panel, recipe: RevisedRecipe) -> dict[str, dict[str, dict[str, Any]]]:
    """Real and artificial errors by signal, and then by each season that has real ones.

    An error is report / final − 1, both with a floor.
    """
    real = reporting_errors(panel, recipe.error_maturity_weeks)[..., :AGES]
    compared: dict[str, dict[str, dict[str, Any]]] = {signal.name: {} for signal in panel.problem.signals}
    has_errors = ~np.isnan(real).all(axis=(1, 2, 3))
    for season in np.unique(panel.seasons[has_errors]).tolist():
        origins = np.flatnonzero((panel.seasons == season) & has_errors)
        artificial, donors = _draw_from_earlier_seasons(panel, recipe, season, origins)
        for index, signal in enumerate(panel.problem.signals):
            own = np.expm1(real[origins, index])
            if not np.isnan(own).all():
                drawn = np.where(np.isnan(own), np.nan, np.expm1(artificial[:, :, index]))
                compared[signal.name][season] = {
                    "rounds": [panel.weeks[origin] + WEEK for origin in origins],
                    "donors": donors[index],
                    "real": _summary(own[None], panel),
                    "artificial": _summary(drawn, panel),
                }
    return compared


def _draw_from_earlier_seasons(
    panel: Panel, recipe: RevisedRecipe, season: str, origins: Array
) -> tuple[Array, list[int]]:
    """Log errors (draw, origin, signal, location, age), and each signal's number of donor weeks."""
    earlier = replace(panel, reports=np.where((panel.seasons >= season)[:, None, None, None], np.nan, panel.reports))
    bank = build_bank(earlier, recipe)
    streams = Streams([f"{season}/{draw}" for draw in range(DRAWS)], "report")
    errors = []
    for drawn in draw_histories(artificial_histories(earlier, bank, recipe), earlier, origins, streams):
        reports = np.full_like(panel.reports, np.nan)
        reports[origins] = drawn
        errors.append(reporting_errors(replace(panel, reports=reports), recipe.error_maturity_weeks)[origins])
    return np.stack(errors)[..., :AGES], bank.donor_counts()


def _summary(errors: Array, panel: Panel) -> dict[str, Any]:
    """The states' spread by age, and each location's newest weeks, from errors (draw, origin, location, age)."""
    by_age = np.moveaxis(errors[:, :, ~np.isin(panel.problem.locations, panel.problem.scored_apart)], -1, 0)
    known = [values[~np.isnan(values)] for values in by_age]
    return {
        "boxes": [np.quantile(values, BOX_LEVELS) if len(values) else None for values in known],
        "newest": errors[..., 0].transpose(2, 0, 1).astype(float).round(3),
    }
