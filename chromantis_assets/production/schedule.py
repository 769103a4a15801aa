"""When the weekly run starts, given the home's hubs."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from chromantis_assets.hubs.hub import Hub
from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.production.last_good import last_good_files
from chromantis_assets.production.watch import current_hubs
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import saturday_of

HEAD_START = timedelta(hours=6)


@dataclass(frozen=True)
class WeeklyRun:
    """The run that starts six hours before the usual deadline of `hub`, the first of a home's hubs to close."""

    hub: Hub

    @classmethod
    def from_environment(cls) -> "WeeklyRun":
        """The run of the environment's home. If its hubs cannot be read, a usual hub's; the run says why."""
        try:
            home = Home.from_environment()
            with last_good_files(home, keep=False):
                return cls.of(current_hubs(Home(home.path)))
        except ChromantisError:
            return cls(Hub(name="unknown"))

    @classmethod
    def of(cls, hubs: Hubs) -> "WeeklyRun":
        """The run that is in time for all of these hubs."""
        return cls(hubs.first_to_close(_coming_saturday()))

    @property
    def cron(self) -> str:
        """The run's start as a cron expression, in the hub's zone."""
        start = self.hub.closing_on(self.hub.usual_closing_day(_coming_saturday())) - HEAD_START
        return f"{start.minute} {start.hour} * * {start:%w}"

    def round_at(self, started_at: datetime) -> date:
        """The reference date that a run which starts then is to forecast."""
        closing_day = (started_at.astimezone(self.hub.zone) + HEAD_START).date()
        return saturday_of(closing_day + timedelta(days=self.hub.closes_days_before))


def _coming_saturday() -> date:
    return saturday_of(datetime.now(UTC).date())
