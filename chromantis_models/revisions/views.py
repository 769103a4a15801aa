"""Views: what a fitted model is shown of a round's reports. Several inputs are forecast apart and mixed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.weeks import WEEK
from chromantis_models.revisions.choices import RevisedRecipe, View
from chromantis_models.revisions.corrector import Corrector, Reports
from chromantis_models.revisions.histories import final_windows

SAMPLED_HISTORIES = 16

# Each returns histories (variant, signal, location, age).
ViewInputs = Callable[[Reports, Corrector, RevisedRecipe, int], Array]


def newest_reports(panel: Panel) -> Reports:
    """The histories that the round after the panel's last week begins from."""
    newest = panel.between(panel.last_week - (panel.reports.shape[-1] - 1) * WEEK, panel.last_week)
    return Reports.at(panel, np.array([len(panel.values) - 1]), final_windows(newest)[-1:])


def _raw(reports: Reports, corrector: Corrector, recipe: RevisedRecipe, seed: int) -> Array:
    return reports.windows


def _corrected(reports: Reports, corrector: Corrector, recipe: RevisedRecipe, seed: int) -> Array:
    return reports.shifted(corrector.corrections(reports))


def _half(reports: Reports, corrector: Corrector, recipe: RevisedRecipe, seed: int) -> Array:
    return np.concatenate([reports.windows, _corrected(reports, corrector, recipe, seed)])


def _sampled(reports: Reports, corrector: Corrector, recipe: RevisedRecipe, seed: int) -> Array:
    generator = np.random.default_rng([seed, reports.panel.last_week.toordinal()])
    noisy = corrector.corrections(reports) + recipe.correction_noise * corrector.noise(SAMPLED_HISTORIES, generator)
    return np.concatenate([reports.shifted(draw[None]) for draw in noisy])


def _delayed(reports: Reports, corrector: Corrector, recipe: RevisedRecipe, seed: int) -> Array:
    problem, windows = reports.panel.problem, reports.windows.copy()
    windows[:, [s in problem.targets and s.unit == "count" for s in problem.signals], :, 0] = np.nan
    return _corrected(replace(reports, windows=windows), corrector, recipe, seed)


def _without_covariates(reports: Reports, corrector: Corrector, recipe: RevisedRecipe, seed: int) -> Array:
    windows = reports.windows.copy()
    windows[:, len(reports.panel.problem.targets) :] = np.nan
    return _corrected(replace(reports, windows=windows), corrector, recipe, seed)


VIEWS: dict[View, ViewInputs] = {
    "raw": _raw,
    "corrected": _corrected,
    "half": _half,
    "calibrated": _corrected,
    "sampled": _sampled,
    "delayed": _delayed,
    "nokinsa": _without_covariates,
}
