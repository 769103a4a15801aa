"""The settings of the family `chronos2`."""

from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Part, Recipe
from chromantis_models.families.chronos2 import weights

MODEL, PUBLISHED = "amazon/chronos-2", date(2025, 10, 20)
LONGEST_CONTEXT = 520


class Chronos2Choices(Part):
    """Which weights forecast, and what they are shown."""

    model: str = MODEL
    """The model's name on the Hugging Face hub."""
    folder: str | None = None
    """Take `config.json` and `model.safetensors` from here, not from the hub. Relative to the recipe's file."""
    published: date = PUBLISHED
    """The weights' day of publication. Change it for weights that learned from later data."""
    context_weeks: int = Field(160, ge=8, le=LONGEST_CONTEXT)
    """Weeks of history that the model reads."""
    power: float = Field(0.25, ge=0.1, le=1)
    """The model forecasts the values to this power. 1 leaves them as they are."""
    group: Literal["pathogen", "location", "series"] = "pathogen"
    """The series that see each other: a pathogen's targets in all locations, a location's targets, or each alone."""


class Chronos2Recipe(Chronos2Choices, Recipe):
    """Chronos-2 as it was published. It learns nothing here, so its fit is a copy of its weights."""

    learns = False
    weeks_read = LONGEST_CONTEXT
    used_only_to_forecast = frozenset({"context_weeks", "power", "group"})

    family: str = "chronos2"

    def require_inputs(self) -> None:
        """Refuse to start without the library. The weights may be stored already, so they are not looked for."""
        weights.require_library()

    def weights_cutoff(self) -> datetime:
        """The end of the day of publication."""
        return datetime.combine(self.published, time.max, UTC)

    def weights_folder(self) -> Path:
        """Where the weights come from. This may download them."""
        return Path(self.folder) if self.folder else weights.fetched(self.model)

    def training_choices(self, problem: Problem) -> dict[str, Any]:
        """With the content of the `folder`, so that new weights in it are never served the old ones' fit."""
        content = {"content": weights.content_digest(Path(self.folder))} if self.folder else {}
        return super().training_choices(problem) | content

    @model_validator(mode="after")
    def _is_dated(self) -> Self:
        if self.model != MODEL and self.published == PUBLISHED:
            raise ValueError(f"{PUBLISHED} is when {MODEL} came out; set `published` to the day of {self.model}")
        return self
