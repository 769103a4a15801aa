"""What to forecast, where, how far ahead, and which forecasts count in the scores."""

import math
import re
from collections import Counter
from datetime import date
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.strata import Strata

BUILT_IN_PROBLEM = Path(__file__).parents[1] / "problems" / "respiratory.toml"
LOCAL_HUB = "local"  # stands in for a hub where targets have none
HUB_LEVELS = (0.01, 0.025, *(round(0.05 * step, 2) for step in range(1, 20)), 0.975, 0.99)
MIN_TRAINING_WEEKS = 26
MIN_FORECAST_WEEKS = 8  # for a model that was trained elsewhere
MAX_LOCATIONS, MAX_SERIES, MAX_HORIZON = 1000, 6000, 52


def _stays_text(name: str) -> str:
    """Hub files cannot escape a name, and people open them in spreadsheets."""
    if not re.fullmatch(r"[^\s=+@-][^\r\n]*", name):
        raise ValueError("a name is one line that starts with neither a space nor =, +, - or @")
    return name


Name = Annotated[str, AfterValidator(_stays_text)]
Unit = Literal["count", "proportion", "rate"]


class Period(Config):
    """The weeks from `first` to `last`, both included."""

    first: date = date.min
    last: date = date.max


class Signal(Config):
    """A weekly series. Signals of one `pathogen` describe one epidemic; `measure` says how."""

    name: Name
    pathogen: str  # by default, the name
    measure: str = "weekly"
    unit: Unit
    masked: tuple[Period, ...] = ()
    lag: int = Field(0, ge=0)  # weeks by which a round's newest value is older than the origin
    national_only: bool = False
    product_of: tuple[str, ...] = ()  # the signal is not published, but the product of these
    resembles: str | None = None  # the target pathogen that an extra epidemic is an instance of
    is_covariate: bool = False  # read by every recipe that names no covariates
    of_states: bool = False  # an extra epidemic of other places than the problem's: each location is dealt a state's

    @model_validator(mode="before")
    @classmethod
    def _is_its_own_pathogen(cls, fields: Any) -> Any:
        return {"pathogen": fields.get("name", "")} | fields if isinstance(fields, dict) else fields

    @property
    def resolution(self) -> float:
        """The smallest step in which the signal is published."""
        return {"count": 1.0, "proportion": 1e-4, "rate": 0.1}[self.unit]

    @property
    def largest(self) -> float:
        """The largest value that the signal's unit allows."""
        return 1.0 if self.unit == "proportion" else math.inf


class Target(Signal):
    """A signal that is forecast, and the hub that asks for it."""

    hub: str = LOCAL_HUB
    lag: int = Field(0, ge=0, le=6)  # a history of eight weeks must keep some
    weight: float = Field(1.0, gt=0)
    unscored_locations: tuple[str, ...] = ()
    in_percent: bool | None = None  # the hub's files give this proportion times 100; by default, if tasks.json says so
    baseline_from: date = date.min  # the first week that the hub's baseline learns from


class Scoring(Config):
    """Which forecasts count in a score, and how much."""

    months: tuple[int, ...] = tuple(range(1, 13))
    unscored_locations: tuple[str, ...] = ()
    unscored_weeks: tuple[Period, ...] = ()
    national_weight: float = Field(0.2, ge=0, le=1)
    truth_dates: dict[str, date] = Field(default_factory=dict)


Inputs = Literal["as_published", "reported", "prescribed", "finalized"]
Folds = Literal["forward", "leave_one_season_out"]


class Evaluation(Config):
    """Which folds and inputs a backtest uses, unless its command says otherwise."""

    folds: Folds = "forward"
    inputs: Inputs = "as_published"
    draws: int = Field(3, ge=1, le=100)  # of prescribed inputs
    reference_season: str | None = None  # whose errors prescribed inputs get; by default, the scored season's


class Problem(Config):
    """The targets, locations, horizons and levels of a home's forecasts, and the further signals that help."""

    targets: tuple[Target, ...] = Field(min_length=1)
    auxiliary: tuple[Signal, ...] = ()
    locations: tuple[Name, ...] = Field(min_length=1)  # with strata, each place becomes the codes of its series
    national: str | None = None  # the location that is the whole of the others, if there is one
    horizons: tuple[int, ...] = Field((0, 1, 2, 3), min_length=1)
    quantile_levels: tuple[float, ...] = HUB_LEVELS
    # By hub, where its tasks.json does not show it: the days from its date for a round to the end of its horizon 0.
    horizon_zero_days: dict[str, int] = Field(default_factory=dict)
    withdrawn_rounds: tuple[date, ...] = ()
    coordinates: dict[str, tuple[float, float]] = Field(default_factory=dict)
    scoring: Scoring = Scoring()
    evaluation: Evaluation = Evaluation()
    populations: dict[str, Annotated[float, Field(gt=1)]] = Field(default_factory=dict)
    location_names: dict[str, str] = Field(default_factory=dict)
    strata: Strata = Strata()
    within: dict[str, str] = Field(default_factory=dict)  # a local area -> the location that it lies in
    focus: str | None = None  # the location that summaries and pages show first
    unmasked: tuple[str, ...] = ()  # the targets whose `masked` periods a recipe reads all the same

    @property
    def places(self) -> tuple[str, ...]:
        """The locations without their strata, each once."""
        return tuple(dict.fromkeys(map(self.strata.place_of, self.locations)))

    @property
    def national_index(self) -> int | None:
        """The position of the series that is the whole of the others, if there is one."""
        whole = self.national and self.strata.total_of(self.national)
        return self.locations.index(whole) if whole in self.locations else None

    @property
    def is_national(self) -> list[bool]:
        """Whether each series is of the nation, in any stratum."""
        return [self.strata.place_of(location) == self.national for location in self.locations]

    @property
    def leading_location(self) -> str:
        """The one to show where there is room for just one: the focus, the nation, or else the most populous."""
        place = self.focus or self.national or max(self.places, key=lambda place: self.populations.get(place, 0))
        series = [code for code in self.locations if self.strata.place_of(code) == place]
        return self.strata.total_of(place) if self.strata.total_of(place) in series else series[0]

    @property
    def scored_apart(self) -> list[str]:
        """The series that have the nation's share of a score; none if all count alike."""
        return [] if all(self.is_national) else list(compress(self.locations, self.is_national))

    @property
    def national_weight(self) -> float:
        """The nation's share of a score; zero if it is not scored apart."""
        return self.scoring.national_weight if self.scored_apart else 0.0

    @property
    def signals(self) -> tuple[Signal, ...]:
        """The targets, and then the auxiliary signals: the order of a panel's second axis."""
        return self.targets + self.auxiliary

    @property
    def hubs(self) -> tuple[str, ...]:
        """The names of the targets' hubs, each once."""
        return tuple(dict.fromkeys(target.hub for target in self.targets))

    def target_named(self, name: str) -> Target:
        """The target that a user names. Raises, listing the targets, if there is none."""
        if found := next((target for target in self.targets if target.name == name), None):
            return found
        names = ", ".join(target.name for target in self.targets)
        raise ChromantisError(f"There is no target {name!r}. Choose one of: {names}.")

    def is_scored(self, reference_date: date) -> bool:
        """Whether a backtest replays and scores that round."""
        return reference_date.month in self.scoring.months and reference_date not in self.withdrawn_rounds

    @model_validator(mode="before")
    @classmethod
    def _covariates_are_auxiliary(cls, fields: Any) -> Any:
        covariates = fields.get("covariates") if isinstance(fields, dict) else None
        if not (isinstance(covariates, list) and all(isinstance(entry, dict) for entry in covariates)):
            return fields
        auxiliary = [*fields.get("auxiliary", ()), *(entry | {"is_covariate": True} for entry in covariates)]
        return {name: value for name, value in fields.items() if name != "covariates"} | {"auxiliary": auxiliary}

    @model_validator(mode="before")
    @classmethod
    def _places_become_series(cls, fields: Any) -> Any:
        """A stored problem lists its series already, and those stay as they are."""
        if not (isinstance(fields, dict) and fields.get("strata")):
            return fields
        try:
            strata, given = Strata.model_validate(fields["strata"]), [*fields["locations"]]
            series = [own for code in given for own in ([code] if strata.split(code)[1] else strata.series_of(code))]
        except (ValueError, KeyError, TypeError, AttributeError):
            return fields  # validation names the field at fault
        return fields | {"locations": series}

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        for what, size, limit in (
            ("pairs of location and stratum" if self.strata else "locations", len(self.locations), MAX_LOCATIONS),
            ("pairs of target and location", len(self.targets) * len(self.locations), MAX_SERIES),
            ("weeks ahead", max(self.horizons), MAX_HORIZON),
        ):
            if size > limit:
                raise ValueError(f"it has {size:,} {what}, and the limit is {limit:,}; make it smaller, or split it")
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        unique: dict[str, list[object]] = {
            "signal name": [signal.name for signal in self.signals],
            "pathogen and measure": [(signal.pathogen, signal.measure) for signal in self.signals],
            "location": list(self.locations),
        }
        for what, keys in unique.items():
            if repeated := [key for key, count in Counter(keys).items() if count > 1]:
                raise ValueError(f"each {what} may appear only once, and {repeated[0]!r} is repeated")
        places = set(self.places)
        for field, place in (("national", self.national), ("focus", self.focus)):
            if place is not None and place not in places:
                raise ValueError(f"{field} = {place!r} must be one of the locations")
        for area, around in self.within.items():
            if not {area, around} <= places or around in self.within or area == self.national:
                raise ValueError(f"within: {area!r} and {around!r} must be locations, and the second in no other")
        known = {code for place in places for code in self.strata.series_of(place)}
        if unknown := [code for code in self.locations if code not in known]:
            raise ValueError(f"the location {unknown[0]!r} may not hold a |, which sets a place apart from its stratum")
        if list(self.horizons) != sorted(set(self.horizons)) or self.horizons[0] < 0:
            raise ValueError("horizons must rise, from 0 or more")
        levels = list(self.quantile_levels)
        pairs_up = all(abs(low + high - 1) < 1e-9 for low, high in zip(levels, levels[::-1], strict=True))
        if levels != sorted(set(levels)) or 0.5 not in levels or not pairs_up or levels[0] <= 0:
            raise ValueError("quantile_levels must rise, lie between 0 and 1, and pair up around 0.5")
        return self
