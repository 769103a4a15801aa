"""Views: what a fitted network is shown of a round's reports. Several inputs are forecast apart and mixed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from chromantis_models.core.panel import Array
from chromantis_models.core.recipe import Recipe, View
from chromantis_models.revisions.corrector import Corrector, Reports

SAMPLED_HISTORIES = 16

# Each returns histories (variant, signal, location, age).
ViewInputs = Callable[[Reports, Corrector, Recipe, int], Array]


def _raw(reports: Reports, corrector: Corrector, recipe: Recipe, seed: int) -> Array:
    return reports.windows


def _corrected(reports: Reports, corrector: Corrector, recipe: Recipe, seed: int) -> Array:
    return reports.shifted(corrector.corrections(reports))


def _half(reports: Reports, corrector: Corrector, recipe: Recipe, seed: int) -> Array:
    return np.concatenate([reports.windows, _corrected(reports, corrector, recipe, seed)])


def _sampled(reports: Reports, corrector: Corrector, recipe: Recipe, seed: int) -> Array:
    generator = np.random.default_rng([seed, reports.panel.last_week.toordinal()])
    noisy = corrector.corrections(reports) + recipe.correction_noise * corrector.noise(SAMPLED_HISTORIES, generator)
    return np.concatenate([reports.shifted(draw[None]) for draw in noisy])


def _delayed(reports: Reports, corrector: Corrector, recipe: Recipe, seed: int) -> Array:
    problem, windows = reports.panel.problem, reports.windows.copy()
    windows[:, [s in problem.targets and s.unit == "count" for s in problem.signals], :, 0] = np.nan
    return _corrected(replace(reports, windows=windows), corrector, recipe, seed)


def _without_covariates(reports: Reports, corrector: Corrector, recipe: Recipe, seed: int) -> Array:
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
