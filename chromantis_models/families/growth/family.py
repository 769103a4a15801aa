"""The family `growth`, and its settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel, mean_observed
from chromantis_models.core.problem import MIN_FORECAST_WEEKS
from chromantis_models.core.recipe import Part, Recipe
from chromantis_models.families.growth.model import Dynamics, forecast_quantiles, shared_growth
from chromantis_models.families.growth.seasons import seasonal_growth
from chromantis_models.families.protocol import Family, Predictor
from chromantis_models.revisions.development import with_developed_values

if TYPE_CHECKING:
    from chromantis_models.revisions.jobs import Job


class GrowthChoices(Part):
    """How the growth rates change from week to week."""

    shared_damping: float = Field(0.7, ge=0, lt=1)
    """The share of the growth that all places have in common, beyond the season's, that lasts into the next week."""
    local_damping: float = Field(0.6, ge=0, lt=1)
    """The same for a place's own growth."""
    depletion: float = Field(0.03, ge=0, le=0.25)
    """The weekly growth that is lost for each unit by which the log lies above that of the last year's mean."""


class GrowthRecipe(GrowthChoices, Recipe):
    """Growth is the season's usual, plus a shared and a local part that both fade."""

    fewest_weeks = MIN_FORECAST_WEEKS

    family: str = "growth"

    @classmethod
    def takes(cls, field: str) -> bool:
        """It reads no covariates, whatever a mixture's other members do."""
        return super().takes(field) and field != "covariates"


class GrowthPredictor(Predictor[GrowthRecipe]):
    """Holds the `seasonal` growth by target, stratum and day. All else is filtered from each round's panel."""

    def forecast(self, panel: Panel) -> Forecast:
        """The forecast from the panel's reports, which it corrects itself."""
        problem, recipe, corrected = panel.problem, self.recipe, with_developed_values(panel)
        dynamics = Dynamics(recipe.shared_damping, recipe.local_damping, recipe.depletion)
        shape = (len(problem.targets), len(problem.locations), len(problem.horizons), len(problem.quantile_levels))
        quantiles = np.empty(shape, np.float32)
        for target, by_stratum in enumerate(self.arrays["seasonal"]):
            for own, seasonal in zip(panel.nesting.by_stratum, by_stratum, strict=True):
                values = forecast_quantiles(corrected, target, own, seasonal, dynamics)
                quantiles[target, own] = np.minimum(values, problem.targets[target].largest)
        return Forecast.after(panel, quantiles)


class Growth(Family[GrowthRecipe]):
    """A fit takes a fraction of a second."""

    recipe = GrowthRecipe
    predictor = GrowthPredictor

    def fit(self, job: Job[GrowthRecipe], seed: int) -> GrowthPredictor:
        """Learn each target's usual growth through the year."""
        panel = job.panel
        targets, strata = range(len(panel.problem.targets)), panel.nesting.by_stratum
        seasonal = [[_usual_growth(panel, target, own) for own in strata] for target in targets]
        return GrowthPredictor(job.recipe, panel.problem, seed, {"seasonal": np.array(seasonal, np.float32)})


def _usual_growth(panel: Panel, target: int, locations: Array) -> Array:
    """The target's own, leaning on that of the extra epidemics that resemble it in pathogen and measure."""
    own = panel.problem.targets[target]
    like = [
        shared_growth(panel, index, locations)
        for index, signal in enumerate(panel.problem.signals)
        if (signal.resembles, signal.measure) == (own.pathogen, own.measure) and panel.observed[:, index].any()
    ]
    of_others = seasonal_growth(mean_observed(np.array(like), 0), panel.weeks) if like else None
    return seasonal_growth(shared_growth(panel, target, locations), panel.weeks, of_others)
