"""What to forecast, where, how far ahead, and which forecasts count in the scores."""

from datetime import date
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from chromantis_models.config import Config

BUILT_IN_PROBLEM = Path(__file__).parent / "problems" / "respiratory.toml"


class Period(Config):
    first: date = date.min
    last: date = date.max


class Signal(Config):
    """A weekly series. Signals of one `pathogen` describe one epidemic; `measure` says how."""

    name: str
    pathogen: str
    measure: str
    unit: Literal["count", "proportion", "rate"]
    masked: tuple[Period, ...] = ()
    lag: int = Field(0, ge=0)  # weeks by which a round's newest value is older than the origin
    national_only: bool = False
    product_of: tuple[str, ...] = ()  # the signal is not published, but the product of these
    resembles: str | None = None  # the target pathogen that an extra epidemic is an instance of

    @property
    def resolution(self) -> float:
        """The smallest step in which the signal is published."""
        return {"count": 1.0, "proportion": 1e-4, "rate": 0.1}[self.unit]


class Target(Signal):
    hub: str
    weight: float = Field(1.0, gt=0)
    unscored_locations: tuple[str, ...] = ()
    baseline_from: date = date.min  # the first week that the hub's baseline learns from


class Scoring(Config):
    months: tuple[int, ...] = tuple(range(1, 13))
    unscored_locations: tuple[str, ...] = ()
    unscored_weeks: tuple[Period, ...] = ()
    national_weight: float = Field(0.2, ge=0, le=1)
    truth_dates: dict[str, date] = Field(default_factory=dict)


Inputs = Literal["as_published", "reported", "prescribed", "finalized"]
Folds = Literal["forward", "leave_one_season_out"]


class Evaluation(Config):
    folds: Folds = "forward"
    inputs: Inputs = "as_published"
    draws: int = Field(3, ge=1, le=100)  # of prescribed inputs
    reference_season: str | None = None  # whose errors prescribed inputs get; by default, the scored season's


class Problem(Config):
    targets: tuple[Target, ...] = Field(min_length=1)
    auxiliary: tuple[Signal, ...] = ()
    locations: tuple[str, ...] = Field(min_length=1)
    national: str
    horizons: tuple[int, ...] = Field(min_length=1)
    quantile_levels: tuple[float, ...]
    withdrawn_rounds: tuple[date, ...] = ()
    coordinates: dict[str, tuple[float, float]] = Field(default_factory=dict)
    scoring: Scoring = Scoring()
    evaluation: Evaluation = Evaluation()

    @property
    def national_index(self) -> int:
        return self.locations.index(self.national)

    @property
    def signals(self) -> tuple[Signal, ...]:
        return self.targets + self.auxiliary

    @property
    def hubs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(target.hub for target in self.targets))

    def is_scored(self, reference_date: date) -> bool:
        return reference_date.month in self.scoring.months and reference_date not in self.withdrawn_rounds

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        unique: dict[str, list[object]] = {
            "signal name": [signal.name for signal in self.signals],
            "pathogen and measure": [(signal.pathogen, signal.measure) for signal in self.signals],
            "location": list(self.locations),
        }
        for what, keys in unique.items():
            if len(set(keys)) < len(keys):
                raise ValueError(f"each {what} may appear only once")
        if self.national not in self.locations:
            raise ValueError(f"national = {self.national!r} must be one of the locations")
        if list(self.horizons) != sorted(set(self.horizons)) or self.horizons[0] < 0:
            raise ValueError("horizons must rise, from 0 or more")
        levels = list(self.quantile_levels)
        pairs_up = all(abs(low + high - 1) < 1e-9 for low, high in zip(levels, levels[::-1], strict=True))
        if levels != sorted(set(levels)) or 0.5 not in levels or not pairs_up or levels[0] <= 0:
            raise ValueError("quantile_levels must rise, lie between 0 and 1, and pair up around 0.5")
        return self
