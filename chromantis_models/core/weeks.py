"""The calendar. A week is named by its Saturday; a season runs from MMWR week 31 to week 30."""

import re
from datetime import date, datetime, timedelta

from epiweeks import Week

from chromantis_models.core.exceptions import ChromantisError

WEEK = timedelta(days=7)
SATURDAY = 5
FIRST_MMWR_WEEK_OF_SEASON = 31


def saturday_of(day: date) -> date:
    """The Saturday that ends the week of `day`."""
    return day + timedelta(days=(SATURDAY - day.weekday()) % 7)


def round_named(given: date | str) -> date:
    """The reference date that a user's text names. Anything but a Saturday is refused."""
    try:
        day = datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise ChromantisError(f"The round {given} is not a date. Write its Saturday as YYYY-MM-DD.") from None
    if day.weekday() != SATURDAY:
        raise ChromantisError(
            f"A round is named by a Saturday, and {day} is a {day:%A}. Did you mean {saturday_of(day)}?"
        )
    return day


def mmwr_saturday(year: int, week: int) -> date:
    """The Saturday that ends an MMWR week, which is how the CDC numbers weeks."""
    return Week(year, week).enddate()


def season_starting(year: int) -> str:
    """The name of the season that begins in that year, such as "2025-26"."""
    return f"{year}-{(year + 1) % 100:02d}"


def season_of(day: date) -> str:
    """The name of the season in which a day lies. Seasons turn in summer."""
    week = Week.fromdate(day)
    return season_starting(week.year - (week.week < FIRST_MMWR_WEEK_OF_SEASON))


def season_weeks(season: str) -> list[date]:
    """Every Saturday of a season such as "2025-26"."""
    if not re.fullmatch(r"[12]\d{3}-\d\d", season) or season != season_starting(int(season[:4])):
        raise ChromantisError(f"{season!r} is not a season. Name two consecutive years, such as 2025-26.")
    year = int(season[:4])
    first, after = (mmwr_saturday(y, FIRST_MMWR_WEEK_OF_SEASON) for y in (year, year + 1))
    return [first + i * WEEK for i in range((after - first) // WEEK)]


def days_from_christmas(day: date) -> int:
    """The days from the nearest Christmas; negative before it."""
    return (day - date(day.year - (day.month < 7), 12, 25)).days
