"""The clock of the CDC's hubs, stated apart from the code under test."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

EASTERN = ZoneInfo("America/New_York")


def eastern(day, hour):
    return datetime.combine(day, time(hour), EASTERN)
