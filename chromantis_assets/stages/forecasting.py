"""Replaying a fold's rounds with its stored fits."""

import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.plans import FitPlan, FoldPlan
from chromantis_assets.stages.progress import ProgressLog
from chromantis_assets.stages.training import correctors, load_fit
from chromantis_assets.storage.integrity import is_stored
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
    """Forecast only the rounds that some seed has no earlier forecast of, as after a new release."""
    files = [StoredForecasts(plan.forecasts_file(seed)) for seed in seeds]
    names = [plan.round_names(seed) for seed in seeds]
    made = [file.earlier_rounds(own) for file, own in zip(files, names, strict=True)]  # by seed, round and draw
    new = [number for number in range(len(plan.rounds)) if any(number not in own for own in made)]
    log.info("Forecasting %d rounds of %s with %d seeds", len(new), plan.key, len(seeds))
    newest_cells, progress, unfinished = np.zeros(2, int), ProgressLog(), iter(enumerate(new, 1))

    def shown(fit_plan: FitPlan, first: int) -> Iterator[list[Panel]]:
        for number, found in enumerate(fit_plan.rounds, first):
            published = fit_plan.published(found)
            panels = inputs(published)
            newest_cells[:] += evaluation_inputs.newest_cells(panels[0], published)
            if number in new:
                yield panels

    first = 0
    for fit_plan in plan.fits:
        forecaster = Forecaster([load_fit(fit_plan, seed) for seed in seeds], correctors(fit_plan, seeds))
        for by_draw in forecaster.forecast_each(shown(fit_plan, first), plan.view):
            done, number = next(unfinished)
            for place, own in enumerate(made):
                own[number] = [forecasts[place] for forecasts in by_draw]
            progress("forecasting", done, len(new))
        first += len(fit_plan.rounds)
    filled, cells = newest_cells.tolist()
    for file, own, own_names in zip(files, made, names, strict=True):
        file.write_rounds(own, own_names, filled_cells=filled, newest_cells=cells)
