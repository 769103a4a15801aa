"""Time zones, times of day, and the words for an instant. A hub or a source says which zone is its own."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator

from chromantis_models.core.config import Config

DEFAULT_ZONE = ZoneInfo("America/New_York")  # of a hub or a source that declares none
FAMILIAR_NAMES = {"America/New_York": "Eastern"}  # any other zone goes by its key
END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC)


@cache  # listing the zones reads a thousand files
def _zone_names() -> set[str]:
    return available_timezones()


def _known_zone(zone: object) -> object:
    if not isinstance(zone, ZoneInfo) and str(zone) not in _zone_names():
        raise ValueError('it is not a time zone; give a name such as "Europe/Berlin"')
    return zone


def _on_the_wall(of_day: time) -> time:
    """A bare number would be read as seconds after midnight UTC."""
    if of_day.tzinfo:
        raise ValueError('write a time of day without a zone, such as "20:00"')
    return of_day


Zone = Annotated[ZoneInfo, BeforeValidator(_known_zone)]
TimeOfDay = Annotated[time, AfterValidator(_on_the_wall)]
Weekday = Literal["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]


def spoken(instant: datetime, zone: ZoneInfo) -> str:
    """An instant as a message gives it, such as "2026-01-07 23:00 Europe/Berlin"."""
    return f"{instant.astimezone(zone):%Y-%m-%d %H:%M} {FAMILIAR_NAMES.get(zone.key, zone.key)}"


class Dating(Config):
    """How a source's days become instants. These fields are part of its declaration."""

    zone: Zone = DEFAULT_ZONE
    release_time: TimeOfDay = time(12)  # from which a release counts when only its day is known

    def released_on(self, day: date) -> datetime:
        """The instant from which a release counts that is known only by its day."""
        return datetime.combine(day, self.release_time, self.zone).astimezone(UTC)

    def day_of(self, instant: datetime) -> date:
        """The source's own date at an instant."""
        return instant.astimezone(self.zone).date()


class Timetable(Dating):
    """When a table without release dates is taken to bring out the week before."""

    release_weekday: Weekday = "Wednesday"
    on_time_until: TimeOfDay = time(23)  # on the Saturday after; an export by then needs no assumption

    def assumed_times(self) -> dict[str, str | timedelta]:
        """A row of the warehouse's `assumed_times`, whose intervals run from the start of the week's Saturday."""
        days = 1 + get_args(Weekday).index(self.release_weekday)
        return {
            "zone": self.zone.key,
            "due_after": timedelta(days) + _since_midnight(self.release_time),
            "late_after": timedelta(weeks=1) + _since_midnight(self.on_time_until),
        }


def _since_midnight(of_day: time) -> timedelta:
    return timedelta(hours=of_day.hour, minutes=of_day.minute, seconds=of_day.second)
