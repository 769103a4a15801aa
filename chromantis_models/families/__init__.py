"""The kinds of model. These names are all that a family of your own needs; see docs/tasks/add-model.md."""

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Panel
from chromantis_models.core.recipe import Recipe
from chromantis_models.families.protocol import Family, Predictor
from chromantis_models.revisions.choices import RevisedRecipe

__all__ = ["Family", "Forecast", "Panel", "Predictor", "Recipe", "RevisedRecipe"]
