"""The family `sklearn`, and its settings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, JsonValue, model_validator

from chromantis_models.core.recipe import Part
from chromantis_models.families.learned import RowsRecipe
from chromantis_models.families.protocol import Family, Predictor

if TYPE_CHECKING:
    from chromantis_models.revisions.jobs import Job


class RegressorChoices(Part):
    """The regressor."""

    regressor: str
    """The name of any of scikit-learn's regressors, such as `Ridge` or `RandomForestRegressor`."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Its own parameters, as a table. The seed is its `random_state`."""
    quantile_parameter: str | None = None
    """The parameter that sets a quantile level, if it has one: it is then fitted for each of five levels.
    Otherwise it is fitted once, and its errors on held-out weeks give the spread."""
    rows: int = Field(20_000, ge=1000, le=5_000_000)
    """Forecast tasks drawn for each seed."""


class RegressorRecipe(RegressorChoices, RowsRecipe):  # type: ignore[misc]
    """Any of scikit-learn's regressors, on the same examples and features as a network."""

    family: str = "sklearn"

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        from chromantis_models.families.regressor.estimators import estimator

        estimator(self, seed=0, level=0.5)
        return self


class Regressors(Family[RegressorRecipe]):
    """scikit-learn's regressors, stored with skops."""

    recipe = RegressorRecipe
    version = 1

    @staticmethod
    def predictor(**fields: Any) -> Predictor[RegressorRecipe]:
        """A fitted regressor with these fields."""
        from chromantis_models.families.regressor.fitting import FittedRegressor

        return FittedRegressor(**fields)

    def fit(self, job: Job[RegressorRecipe], seed: int) -> Predictor[RegressorRecipe]:
        """One regressor with the quantiles of its errors, or one for each of five levels."""
        from chromantis_models.families.regressor.fitting import fit_regressor

        return fit_regressor(job, seed)
