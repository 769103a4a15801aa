"""A recipe is every choice that defines a forecaster. Each family has its own class of them, built from parts."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import MIN_TRAINING_WEEKS, Problem

MAX_SEEDS = 1000

Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[float, Field(ge=0, le=100)]
Season = Annotated[str, Field(pattern=r"^\d{4}-\d\d$")]


class Part(Config):
    """Some of a recipe's fields. The docstring under each field is its entry in the manual."""

    model_config = Config.model_config | {"use_attribute_docstrings": True}

    def choices(self, *parts: type["Part"]) -> dict[str, Any]:
        """The values of those parts' fields that differ from the defaults.

        Stored results are named by these, so a new field renames nothing.
        """
        names = {name for part in parts for name in part.model_fields}
        return dict(sorted(self.model_dump(mode="json", include=names, exclude_defaults=True).items()))


class DataChoices(Part):
    """What the model reads and forecasts."""

    pathogens: tuple[str, ...] = ()
    """Read and forecast only these. Empty means all of the problem's."""
    history_weeks: int = Field(12, ge=8, le=52)
    """Weeks of history in each input."""
    covariates: tuple[str, ...] = ()
    """Auxiliary signals of the problem to read beside the targets. Unset, the problem's `[[covariates]]`."""
    extra_epidemics: tuple[str, ...] = ()
    """Auxiliary pathogens of the problem to learn from, as if they were further targets."""
    unmasked: tuple[str, ...] = ()
    """Targets whose `masked` periods are read and learned from all the same. The screen still applies."""
    first_season: Season | None = None
    """Learn from no earlier season."""
    training_window: int | None = Field(None, ge=1)
    """Learn from only this many of the newest permitted seasons."""
    refit_weeks: int | None = Field(None, ge=1)
    """In a forward backtest, fit again on all that is known each time this many weeks have passed."""
    stand_in: str | None = None
    """A recipe that is fitted in this one's place while the history is too short for it."""
    nation_from_places: bool = False
    """Make the nation's forecast from its places', where they make it up."""


class Recipe(DataChoices):
    """What every family's settings have. A family subclasses this, and adds fields with defaults."""

    noun = "recipe"
    learns: ClassVar[bool] = True  # false where there is nothing to fit, so that neither data nor seeds matter
    weeks_read: ClassVar[int] = 104  # the length of the panel that a forecast is given
    fewest_weeks: ClassVar[int] = MIN_TRAINING_WEEKS  # of target data, below which a fit is refused
    used_only_to_forecast: ClassVar[frozenset[str]] = frozenset()  # fields that may change without a new fit

    family: str
    """The kind of model: `network` unless another is named."""
    seeds: int = Field(1, ge=1, le=MAX_SEEDS)
    """Fits that are pooled, unless the command says otherwise."""

    @classmethod
    def takes(cls, field: str) -> bool:
        """Whether the family has something to say about a field that a base or a mixture hands down."""
        return field in cls.model_fields

    @property
    def has_paths(self) -> bool:
        """Whether its forecasts hold joint sample paths."""
        return False

    @property
    def further_signals(self) -> tuple[str, ...]:
        """Auxiliary signals that the fit needs in their whole length, besides the covariates."""
        return ()

    def require_inputs(self) -> None:
        """Raise ChromantisError if something that the recipe needs from outside the home is missing."""

    def weights_cutoff(self) -> datetime | None:
        """The newest instant, with its zone, that the recipe's pretrained weights can know of. None without any."""
        return None

    def training_choices(self, problem: Problem) -> dict[str, Any]:
        """All that a fit depends on besides its data and its seed. Recipes that agree on this share their fits."""
        unused = {"family", "seeds", "refit_weeks", "stand_in", *self.used_only_to_forecast}
        return {name: value for name, value in self.choices(type(self)).items() if name not in unused}

    def narrow(self, problem: Problem) -> Problem:
        """The problem with only the signals that this recipe reads."""
        signals = (*self.covariates, *self.further_signals)
        own = [target.pathogen for target in problem.targets]
        for field, asked, known in (
            ("pathogens", self.pathogens, own),
            ("unmasked", self.unmasked, [target.name for target in problem.targets]),
            ("covariates or pretraining_signal", signals, [signal.name for signal in problem.auxiliary]),
            (
                "extra_epidemics",
                self.extra_epidemics,
                [s.pathogen for s in problem.auxiliary if s.pathogen not in own],
            ),
        ):
            if unknown := [name for name in asked if name not in known]:
                choices = ", ".join(dict.fromkeys(known)) or "none"
                raise ChromantisError(
                    f"The recipe's {field} names {unknown[0]!r}, which the problem does not declare. It has: {choices}."
                )
        targets = [t for t in problem.targets if not self.pathogens or t.pathogen in self.pathogens]
        auxiliary = [s for s in problem.auxiliary if s.name in signals or s.pathogen in self.extra_epidemics]
        unmasked = tuple(t.name for t in targets if t.masked and t.name in (*self.unmasked, *problem.unmasked))
        read = {"targets": tuple(targets), "auxiliary": tuple(auxiliary), "unmasked": unmasked}
        return problem.model_copy(update=read)

    @model_validator(mode="after")
    def _learns_if_told_how(self) -> Self:
        given = [name for name in self.choices(Recipe) if name not in ("family", "pathogens")]
        if given and not self.learns:
            raise ValueError(f"the family {self.family} learns nothing, so it takes no {given[0]}; remove it")
        return self


class Mixture(Part):
    """An ensemble of other recipes' saved forecasts. Nothing is refitted."""

    members: dict[str, Annotated[float, Field(gt=0)]] = Field(min_length=1)
    """Recipe names or files, with their weights. A recipe's seeds share its weight equally."""
    combine: Literal["mixture", "quantile_average"] = "mixture"
    """Pool the distributions, or average their quantiles."""
