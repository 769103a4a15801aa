"""Replaying a fold's rounds with its stored fits."""

import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.plans import FitPlan, FoldPlan
from chromantis_assets.stages.progress import ProgressLog
from chromantis_assets.stages.training import correctors, load_fit
from chromantis_assets.storage.integrity import is_stored
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Panel
from chromantis_models.families.forecaster import Forecaster
from chromantis_models.revisions import evaluation_inputs

log = logging.getLogger(__name__)
SEED_LOCATIONS_AT_ONCE = 530  # a sampled head holds about a megabyte for each


def forecast_rounds(plan: FoldPlan, seeds: Sequence[int]) -> list[int]:
    """Store each seed's forecasts, unless they are stored. Returns the seeds that diverged and so have none."""
    diverged = [seed for seed in seeds if any(load_fit(fit, seed).diverged for fit in plan.fits)]
    files = {plan.forecasts_file(seed): seed for seed in seeds if seed not in diverged}  # seeds may share theirs
    missing = [seed for file, seed in files.items() if not is_stored(file)]
    if missing:
        log.info("Forecasting %d rounds of %s with %d seeds", len(plan.rounds), plan.key, len(missing))
        inputs = _inputs(plan)
        at_once = max(SEED_LOCATIONS_AT_ONCE // len(plan.workspace.problem.locations), 1)
        for start in range(0, len(missing), at_once):
            _forecast(plan, missing[start : start + at_once], inputs)
    return diverged


def _inputs(plan: FoldPlan) -> Callable[[Panel], list[Panel]]:
    """From what was published to what the fits are shown: one panel for each draw."""
    if plan.inputs == "as_published":
        return lambda published: [published]
    recipe, season = plan.recipe, plan.key.season
    final = plan.workspace.final(plan.fits[0].problem, recipe.history_weeks, season)
    if plan.inputs == "prescribed":
        prescribed = evaluation_inputs.Prescribed(final, plan.evaluation.reference_season or season)
        return lambda published: [prescribed(published, draw) for draw in range(plan.evaluation.draws)]
    with_hindsight = evaluation_inputs.reported if plan.inputs == "reported" else evaluation_inputs.finalized
    return lambda published: [with_hindsight(published, final)]


def _forecast(plan: FoldPlan, seeds: Sequence[int], inputs: Callable[[Panel], list[Panel]]) -> None:
    by_round: list[list[list[Forecast]]] = []  # then by draw and seed
    newest_cells, progress = np.zeros(2, int), ProgressLog()

    def shown(fit_plan: FitPlan) -> Iterator[list[Panel]]:
        for found in fit_plan.rounds:
            published = fit_plan.published(found)
            panels = inputs(published)
            newest_cells[:] += evaluation_inputs.newest_cells(panels[0], published)
            yield panels

    for fit_plan in plan.fits:
        forecaster = Forecaster([load_fit(fit_plan, seed) for seed in seeds], correctors(fit_plan, seeds))
        for forecasts in forecaster.forecast_each(shown(fit_plan), plan.view):
            by_round.append(forecasts)
            progress("forecasting", len(by_round), len(plan.rounds))
    filled, cells = newest_cells.tolist()
    for place, seed in enumerate(seeds):
        draws = [[forecasts[draw][place] for forecasts in by_round] for draw in range(len(by_round[0]))]
        StoredForecasts(plan.forecasts_file(seed)).write(draws, filled_cells=filled, newest_cells=cells)
