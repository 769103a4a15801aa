"""Weeks that go by a year and a number, such as 2026-W01 or 202601.

ISO's weeks and the CDC's MMWR weeks have the same numbers in some years, and are one apart in others.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from typing import Literal

from chromantis_models.core.weeks import SATURDAY, mmwr_saturday

Numbering = Literal["iso", "mmwr"]
YEAR = r"(?P<year>(?:19|20)\d\d)"
WORD = r"(?P<word>w|wk|week|kw|cw|ew|(?:epi|mmwr|iso)[ -]?w(?:ee)?k?)"
LABELS = (
    re.compile(rf"{YEAR}[ ,_/-]*{WORD}[ ._-]*(?P<week>\d\d?)", re.IGNORECASE),
    re.compile(rf"{WORD}[ ._-]*(?P<week>\d\d?)(?:[ ,_/-]+| of ){YEAR}", re.IGNORECASE),
    re.compile(rf"{YEAR}(?P<word>)[ _/-]?(?P<week>\d\d)(?:\.0)?"),
    re.compile(rf"{YEAR}(?P<word>)[ _/-](?P<week>\d)"),
)
MONTHS = 12
DECLARE = 'declare `week_numbering = "iso"` or `"mmwr"`'


def week_label(text: str) -> re.Match[str] | None:
    """The `year`, `week` and `word` of a cell that names a week by its number."""
    return next(filter(None, (pattern.fullmatch(text) for pattern in LABELS)), None)


def numbered_saturday(year: int, week: int, numbering: Numbering) -> date:
    """The Saturday in a numbered week. A ValueError's message continues "the cell, which ..."."""
    try:
        return date.fromisocalendar(year, week, SATURDAY + 1) if numbering == "iso" else mmwr_saturday(year, week)
    except ValueError:
        raise ValueError(f"is no {numbering.upper()} week of {year}; check it, or {DECLARE}") from None


def numbering_of(labels: Collection[re.Match[str]], header: str) -> Numbering:
    """The numbering that a column's header or labels show. A ValueError's message continues "the file has ..."."""
    words = " ".join({header, *(label["word"] for label in labels)}).casefold()
    if "iso" in words:
        return "iso"
    if re.search(r"mmwr|epi|cdc|\bew\b", words):
        return "mmwr"
    example = min(label[0] for label in labels)
    numbers = {(int(label["year"]), int(label["week"])) for label in labels}
    if not any(label["word"] for label in labels) and max(week for _, week in numbers) <= MONTHS:
        raise ValueError(f"dates such as {example!r}, which could be months; if they are weeks, {DECLARE}")
    readings: dict[Numbering, list[date]] = {}
    for numbering in ("iso", "mmwr"):
        with suppress(ValueError):
            readings[numbering] = [numbered_saturday(*number, numbering) for number in sorted(numbers)]
    if len(readings) < 2:  # only one of them has that week 53
        return next(iter(readings), "iso")
    if readings["iso"] == readings["mmwr"] or all(label["word"].casefold() in ("w", "kw", "cw") for label in labels):
        return "iso"
    unbroken = [name for name, days in readings.items() if (days[-1] - days[0]).days // 7 + 1 == len(days)]
    if len(unbroken) == 1:  # the other would skip a week 53
        return unbroken[0]
    raise ValueError(f"weeks such as {example!r}, whose dates depend on how they are numbered; {DECLARE}")
