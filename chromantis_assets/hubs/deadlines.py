"""When a round closes."""

from datetime import date, datetime, timedelta
from pathlib import Path
from statistics import mode

from pydantic import Field

from chromantis_assets.storage.clock import eastern
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import DEADLINES_FILE
from chromantis_models.core.config import Config, read_toml
from chromantis_models.core.problem import LOCAL_HUB
from chromantis_models.core.weeks import WEEK, saturday_of

USUAL_DAYS_BEFORE = 3
CLOSING_HOUR = 23


class Deadlines(Config):
    shifted: dict[str, dict[date, date]]  # hub -> reference date -> closing day
    days_before: dict[str, int] = Field(default_factory=lambda: {LOCAL_HUB: 0})  # where that is not the usual

    @classmethod
    def of(cls, home: Home) -> "Deadlines":
        """The known shifts, and over them the user's own."""
        shifted: dict[str, dict[date, date]] = {}
        built_in = [] if home.settings.simulated else [Path(__file__).with_suffix(".toml")]
        for path in (*built_in, home.paths.to_read(DEADLINES_FILE)):
            if path.exists():
                for hub, days in cls.from_fields({"shifted": read_toml(path)}, str(path)).shifted.items():
                    shifted.setdefault(hub, {}).update(days)
        return cls(shifted=shifted)

    def with_hub(self, hub: str, closing_days: dict[date, date]) -> "Deadlines":
        """With the days that the hub's configuration gives, under the user's own."""
        usual = mode((day - closes).days for day, closes in closing_days.items())
        shifted = self.shifted | {hub: closing_days | self.shifted.get(hub, {})}
        return Deadlines(shifted=shifted, days_before=self.days_before | {hub: usual})

    def deadline(self, hub: str, reference_date: date) -> datetime:
        usual = reference_date - timedelta(days=self.days_before.get(hub, USUAL_DAYS_BEFORE))
        return eastern(self.shifted.get(hub, {}).get(reference_date, usual), CLOSING_HOUR)

    def open_round(self, hubs: tuple[str, ...], now: datetime) -> date:
        """The next round to close. In holiday weeks its reference date may have passed."""
        reference_date = saturday_of(now.date()) - 2 * WEEK
        while all(self.deadline(hub, reference_date) < now for hub in hubs):
            reference_date += WEEK
        return reference_date
