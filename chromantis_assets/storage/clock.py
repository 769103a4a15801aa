"""The hubs keep US Eastern time."""

from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

EASTERN = ZoneInfo("America/New_York")
END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC)


def eastern(day: date, hour: int) -> datetime:
    return datetime.combine(day, time(hour), EASTERN)


def spoken(instant: datetime) -> str:
    return f"{instant.astimezone(EASTERN):%Y-%m-%d %H:%M} Eastern"
