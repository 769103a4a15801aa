"""The recipe fields that say how training examples are drawn, changed and described."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Part, Recipe, Share, Size

# Raise this when the same recipe and data give other examples. It is part of the name of each fit made from them.
EXAMPLES_VERSION = 1

Feature = Literal[
    "season", "christmas", "holidays", "population", "level", "peak", "differences", "national_mean",
    "revisions", "dynamics", "multiscale", "known_final",
]  # fmt: skip
FitBy = Literal["pooled", "all", "pathogen", "target"]
TransformName = Literal["relative_log", "square_root", "fourth_root"]


@dataclass(frozen=True)
class ExampleShape:
    """What a family needs its examples to be like."""

    batch_size: int
    fit_by: FitBy = "pooled"
    transform: TransformName = "relative_log"
    reconstructed_weeks: int = 0  # the newest input weeks, whose final values are labels too
    reconstruction_weight: float = 1


class ExampleChoices(Part):
    """The examples that a model learns from. An example is one week at all locations, with the weeks before it."""

    features: tuple[Feature, ...] = ("season", "holidays", "population", "level", "national_mean")
    """Inputs besides the histories."""
    extra_epidemic_share: float = Field(0.2, ge=0, lt=1)
    """The share of examples that come from them."""
    half_life_weeks: float | None = Field(None, ge=1)
    """Draw a target's weeks half as often for each this many weeks of age."""
    equal_seasons: bool = False
    """Draw each season equally often, not each week."""
    national_weight: Share | None = None
    """The nation's share of the loss. By default, the problem's share of the score."""
    peak_emphasis: Size = 0
    """Weigh each forecast by (last value / the location's recent peak) to this power."""


class AugmentationChoices(Part):
    """Random changes to each example, which teach the model gaps and epidemics that the history lacks."""

    mask_newest_share: Share = 0
    """The chance that a signal's newest week is hidden in an example."""
    mask_ed_share: Share = 0
    """The chance that all measures but the first are hidden in an example."""
    late_ed_share: Share = 0
    """The chance that they are one or two weeks late instead."""
    mask_location_share: Share = 0
    """The chance that one location is hidden in an example."""
    speed_sd: Size = 0
    """Stretch each example's log curve by exp(N(0, this)), which changes how fast it grows."""
    size_sd: Size = 0
    """Shift each example's log curve by N(0, this)."""
    clock_jitter_weeks: Size = 0
    """Shift each example's place in the season by N(0, this). Holidays stay put."""


class ExampleRecipe(AugmentationChoices, ExampleChoices, Recipe):
    """The settings of a family that learns from our examples and features."""

    @property
    def shape(self) -> ExampleShape:
        """The form of the examples."""
        raise NotImplementedError

    def training_choices(self, problem: Problem) -> dict[str, Any]:
        """The settings that a fit depends on, with the nation's weight, which may come from the problem."""
        weight = problem.national_weight if self.national_weight is None else self.national_weight
        return super().training_choices(problem) | {"national_weight": weight}
