"""What the settings of our own learning families share."""

from typing import Self

from pydantic import Field, model_validator

from chromantis_models.core.recipe import MAX_SEEDS
from chromantis_models.examples.choices import ExampleRecipe, ExampleShape
from chromantis_models.revisions.choices import RevisedRecipe

EXAMPLES_AT_ONCE = 256


class LearnedRecipe(RevisedRecipe, ExampleRecipe):  # type: ignore[misc]  # pydantic's plugin trips on a diamond
    """A model that learns from our examples, on histories that are made to look preliminary."""

    seeds: int = Field(10, ge=1, le=MAX_SEEDS)
    """Fits that are pooled, unless the command says otherwise."""

    @model_validator(mode="after")
    def _features_suit_the_histories(self) -> Self:
        if "known_final" in self.features and self.history_source != "reported":
            raise ValueError("the known_final feature marks cells without a report; set history_source = 'reported'")
        return self


class RowsRecipe(LearnedRecipe):
    """A model that learns from a table with one row for each task: a location, target and horizon of an example."""

    @property
    def shape(self) -> ExampleShape:
        """The form of the examples: pooled over pathogens, and drawn in bulk."""
        return ExampleShape(batch_size=EXAMPLES_AT_ONCE)
