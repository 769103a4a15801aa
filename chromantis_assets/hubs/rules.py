"""A hub's rules that its configuration does not hold."""

from datetime import date
from functools import cache
from pathlib import Path

from chromantis_models.categories import Thresholds
from chromantis_models.config import Config, read_toml


class RateChange(Thresholds):
    of: str
    target: str
    first_round: date


class Peaks(Config):
    of: str
    size_target: str
    week_target: str


class HubRules(Config):
    horizon_timediff: bool = False
    counts_lt_popn: tuple[str, ...] = ()
    whole_numbers: tuple[str, ...] = ()  # asked for in writing, and not enforced
    rate_change: RateChange | None = None
    peaks: Peaks | None = None


@cache
def rules_of(hub: str) -> HubRules:
    path = Path(__file__).with_suffix(".toml")
    return HubRules.from_fields(read_toml(path).get(hub, {}), str(path))
