"""The family `boosting`, and its settings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field, model_validator

from chromantis_models.core.recipe import Part
from chromantis_models.families.learned import RowsRecipe
from chromantis_models.families.network.recipe import NetworkChoices, NetworkRecipe, TrainingChoices
from chromantis_models.families.protocol import Family, Predictor

if TYPE_CHECKING:
    from chromantis_models.revisions.jobs import Job

# A boosted recipe may hold a network's sizes, and ignores them. These would promise what trees cannot give.
REFUSED_NETWORK_FIELDS = ("fit_by", "head", "transform", "patience", "pretraining_signal", "reconstruction_labels")


class BoostingChoices(Part):
    """The boosted trees."""

    boosting_rows: int = Field(60_000, ge=1000, le=5_000_000)
    """Forecast tasks drawn for each seed."""
    trees: int = Field(150, ge=1, le=5000)
    """For each of five quantile levels."""
    leaves: int = Field(31, ge=2, le=1024)
    """In each tree."""
    shrinkage: float = Field(0.08, gt=0, le=1)
    """The trees' learning rate."""


class BoostingRecipe(BoostingChoices, RowsRecipe):  # type: ignore[misc]
    """LightGBM quantile regression, pooled over locations, pathogens and sources."""

    family: str = "boosting"

    @classmethod
    def takes(cls, field: str) -> bool:
        """A network's field that must be refused is refused wherever it comes from."""
        return super().takes(field) or field in REFUSED_NETWORK_FIELDS

    @model_validator(mode="before")
    @classmethod
    def _without_network_fields(cls, fields: Any) -> Any:
        for name in REFUSED_NETWORK_FIELDS:
            if name in fields and fields[name] != NetworkRecipe.model_fields[name].default:
                raise ValueError(f"boosting is one pooled quantile fit on relative logs; leave {name} alone")
        ignored = {*NetworkChoices.model_fields, *TrainingChoices.model_fields}
        return {name: value for name, value in fields.items() if name not in ignored}


class Boosting(Family[BoostingRecipe]):
    """Boosted trees on the same examples and features as a network."""

    recipe = BoostingRecipe
    version = 1

    @staticmethod
    def predictor(**fields: Any) -> Predictor[BoostingRecipe]:
        """Fitted trees with these fields."""
        from chromantis_models.families.boosting.trees import BoostedTrees

        return BoostedTrees(**fields)

    def fit(self, job: Job[BoostingRecipe], seed: int) -> Predictor[BoostingRecipe]:
        """One booster for each of five levels."""
        from chromantis_models.families.boosting.trees import fit_trees

        return fit_trees(job, seed)
