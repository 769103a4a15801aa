"""The hubs keep US Eastern time."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo

EASTERN = ZoneInfo("America/New_York")


def eastern(day: date, hour: int) -> datetime:
    return datetime.combine(day, time(hour), EASTERN)


def spoken(instant: datetime) -> str:
    return f"{instant.astimezone(EASTERN):%Y-%m-%d %H:%M} Eastern"
