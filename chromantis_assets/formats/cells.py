"""Parsers for the text of one cell. A ValueError's message continues "the cell, which ..."."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

from chromantis_assets.storage.clock import Dating
from chromantis_models.core.weeks import SATURDAY, saturday_of

TIME_OF_DAY = r"[T ]\d\d?:\d\d.*"
WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? "
WEEK_SPAN = r"(\d{4}-\d\d-\d\d) ?(?:/|-|–|to) ?(\d{4}-\d\d-\d\d)"  # its first and last days
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%G-W%V-%u", "%m-%d-%Y", "%d-%m-%Y", "%m-%d-%y", "%d-%m-%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"),
)

MONTH_FIRST = tuple(spelling for spelling in DATE_FORMATS if not spelling.startswith("%d-%m"))
DAY_FIRST = tuple(spelling for spelling in DATE_FORMATS if not spelling.startswith("%m-%d"))
INVISIBLE = dict.fromkeys([0, 0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF])
OTHER_MARK = {".": ",", ",": "."}
SPREADSHEET_DAY_ZERO = date(1899, 12, 30)

Formats = tuple[str, ...]


def plain_text(text: str) -> str:
    """The text without the spaces and letters that only look like the usual ones."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(INVISIBLE).split())


def decimal_mark(spellings: Sequence[str], separator: str, *, whole: bool = False) -> str:
    """The decimal mark of a column of numbers; the other separates thousands. A `whole` column holds counts."""
    marked = [text for text in spellings if re.search(r"\d[.,]\d|^[.,]\d", text)]
    usual = "," if separator == ";" else "."
    if not marked:
        return usual
    if sure := [text for text in marked if not re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", text)]:
        last = re.findall("[.,]", sure[0])[-1]
        return OTHER_MARK[last] if sure[0].count(last) > 1 else last
    # Every one of them reads as 1.234 and as 1234.
    mark = re.findall("[.,]", marked[0])[0]
    is_small = not any(re.match(r"\d{4}", text) for text in spellings)
    if mark == usual and not (whole and is_small):
        return mark
    if mark != usual and whole:
        return usual
    raise ValueError(f"{marked[0]!r}, whose {mark!r} could mark decimals or thousands; save it without separators")


def parse_number(text: str, mark: str = ".") -> float:
    """The number in a cell whose decimal mark is `mark`. Thousands may be separated."""
    grouped = rf"-?[1-9]\d{{0,2}}([{OTHER_MARK[mark]}\s'\u2019]\d{{3}})+([{mark}]\d*)?"
    if re.fullmatch(grouped, text):
        text = re.sub(rf"[^-\d{mark}]", "", text)
    with suppress(ValueError):
        if "_" not in text and OTHER_MARK[mark] not in text:
            return float(text.replace(mark, ".").replace("\u2212", "-"))
    if text.endswith("%"):
        raise ValueError("is not a plain number; declare `percent = true`")
    raise ValueError("is not a plain number; remove any unit, or list it under `missing`")


def date_formats(spellings: Sequence[str], parse: Callable[[str, Formats], object]) -> Formats:
    """The formats of the one order of day and month that suits a whole column; all, unless just one does."""
    open_to_doubt = [text for text in spellings if re.match(r"\d\d?[\s/.-]\d\d?[\s/.-]", text)]

    def suits(formats: Formats, read: Callable[[str, Formats], object]) -> bool:
        try:
            return all(read(text, formats) for text in open_to_doubt)
        except ValueError:
            return False

    for read in (parse_day, parse):
        if len(orders := [formats for formats in (MONTH_FIRST, DAY_FIRST) if suits(formats, read)]) == 1:
            return orders[0]
    return DATE_FORMATS


@lru_cache(maxsize=1 << 14)  # a hub repeats the same dates in hundreds of files
def _readings(text: str, formats: Formats) -> set[date]:
    """Every date that the text can mean."""
    if re.fullmatch(r"[2-6]\d{4}(\.0+)?", text):  # a spreadsheet's date that has lost its format
        return {SPREADSHEET_DAY_ZERO + timedelta(days=float(text))}
    if span := re.fullmatch(WEEK_SPAN, text):
        first, last = map(date.fromisoformat, span.groups())
        if (last - first).days == 6:
            return {saturday_of(first)}
    text = re.sub(WEEKDAY, "", text, flags=re.IGNORECASE)
    day = re.sub(r"[\s/.,-]+", "-", re.sub(TIME_OF_DAY, "", text))
    readings = set()
    for spelling in formats:
        with suppress(ValueError):
            readings.add(datetime.strptime(day, spelling).date())  # noqa: DTZ007
            if spelling.startswith("%Y"):
                break
    if not readings:
        raise ValueError("is not a date; write it as YYYY-MM-DD")
    return readings


def _only(readings: set[date]) -> date:
    if len(readings) > 1:
        raise ValueError(f"could be {' or '.join(map(str, sorted(readings)))}; write it as YYYY-MM-DD")
    return next(iter(readings))


def parse_day(text: str, formats: Formats = DATE_FORMATS) -> date:
    """The date in a cell, without any time of day. One that could mean two dates is refused."""
    return _only(_readings(text, formats))


def parse_saturday(text: str, formats: Formats = DATE_FORMATS, days_later: int = 0) -> date:
    """The Saturday `days_later` after a cell's date. The weekday settles most doubts about day and month."""
    days = {day + timedelta(days=days_later) for day in _readings(text, formats)}
    if saturdays := {day for day in days if day.weekday() == SATURDAY}:
        return _only(saturdays)
    if days_later:
        raise ValueError(f"does not lie {days_later} days before a Saturday")
    raise ValueError(
        "is not a Saturday; if weeks go by another day, declare `days_to_saturday`; "
        "if a row is a day, `daily`; if it is a case, `line_list = true`"
    )


def parse_moment(text: str, formats: Formats = DATE_FORMATS, *, dating: Dating, zone: tzinfo | None = None) -> datetime:
    """The instant of a release. Midnight is how programs write a bare day; a time without a zone is in `zone`."""
    day, clock = parse_day(text, formats), re.search(TIME_OF_DAY, text)
    if not clock or re.match(r".(0?0:00(:00[.0]*)?\s*($|[Z+-]|UTC)|12:00(:00)? ?AM)", clock[0]):
        return dating.released_on(day)
    with suppress(ValueError):
        of_day = time.fromisoformat(clock[0][1:].replace("UTC", "Z").replace(" ", ""))
        if zone := of_day.tzinfo or zone:
            return datetime.combine(day, of_day, zone).astimezone(UTC)
    raise ValueError("has a time without a zone; write the day alone, or a time such as 2025-01-08T14:30-05:00")
