"""What a home must know of a hub. Some descriptions ship as data, and a survey makes the others."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field

from chromantis_assets.sources.declared import Name
from chromantis_assets.sources.layouts import FileLayout
from chromantis_models.core.config import Config
from chromantis_models.core.problem import HUB_LEVELS, Unit

SHIPPED = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}


class AskedTarget(Config):
    """One of a hub's targets, and where the hub asks for it."""

    name: str
    unit: Unit
    in_percent: bool = False
    lag: int = 0
    locations: tuple[str, ...]


class Description(Config):
    """A hub's targets, weeks and files. Horizons are counted in our way."""

    name: Name
    url: str
    targets: tuple[AskedTarget, ...] = Field(min_length=1)
    target_files: tuple[FileLayout, ...]
    horizons: tuple[int, ...] = (0, 1, 2, 3)
    quantile_levels: tuple[float, ...] = HUB_LEVELS
    strata: dict[str, dict[str, Any]] = Field(default_factory=dict)  # as in a problem
    ensemble: str | None = None
    baseline: str | None = None
    # How it names things.
    round_column: str = "reference_date"
    round_shift_days: int = 0  # its date for a round, after our Saturday
    end_shift_days: int = 0  # its last day of a week, after our Saturday
    horizon_shift: int = 0
    horizon_zero_days: int | None = None  # where its tasks.json alone does not show the shifts
    # The fields of its `Hub` that do not ship in hubs.toml.
    habits: dict[str, Any] = Field(default_factory=dict)
    configured_days_before: int = 3  # our Saturday, by its tasks.json, unless the habits say otherwise
    # Its metadata's required fields that only the team can give, besides its name and its people.
    team_fields: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()  # sentences that say what could not be found out, and what was assumed

    @property
    def locations(self) -> list[str]:
        """The locations of all its targets, each once."""
        return list(dict.fromkeys(location for target in self.targets for location in target.locations))

    @classmethod
    def shipped(cls, name: str) -> Self:
        """The description of a hub that Chromantis knows by name."""
        return cls.from_file(SHIPPED[name])
