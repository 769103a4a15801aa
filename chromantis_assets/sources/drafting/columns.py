"""What each column of an undeclared table holds, as far as its header and its entries show."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from chromantis_assets.formats.cells import parse_day
from chromantis_assets.formats.tables import BLANK, MISSING, Table, UnreadableTable, find_columns
from chromantis_assets.sources.table_rows import TOTALS, as_timestamps, names_a_week
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import SATURDAY

# The words, or beginnings of words, by which a header shows what its column is.
TIME = r"week|wk|date|day|period|time|onset|\w+week"
RELEASE = r"release|report|as of|asof|issue|version|publish|snapshot|vintage|received"
CODE = r"fips|geo ?id|code|id\b|nuts|iso\b|zip|zcta|hsa"
PLACE = (
    r"fips|geo|nuts|zip|zcta|hsa|loc|place|county|state|region|country|site|district|city|town|jurisdiction|area|"
    r"province|borough|parish|canton|municipal|territory|hospital\b|facility"
)
POPULATION = r"pop\b|population|residents|inhabitants"
PERSON = r"age|sex|gender|race|ethnic"
NOT_A_VALUE = rf"{CODE}|age\b|sex\b|year\b|month\b|season\b|index\b|row\b|lat\b|latitude|lon\b|longitude|column \d"
MEASURE = (
    r"case|admi|hosp|death|visit|test|positiv|flu|influenza|covid|sars|rsv|ili\b|ari\b|counts?\b|rate|value|number|n\b|"
    r"percent|pct|incidence|patient|infection"
)
SUPPRESSED = re.compile(r"[<≤] ?=? ?\d+|\*+|[-–—.]+|suppressed|masked", re.IGNORECASE)
NUMBER = re.compile(r"[-+−]?[.,]?\d[\d\s.,'’]*(e[-+]?\d+)? ?%?", re.IGNORECASE)  # noqa: RUF001
MOST = 0.8  # of a column's entries decide its kind; reading then names the others


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table that was read with all its columns."""

    header: str
    table: Table

    def says(self, words: str) -> bool:
        """Whether the header has one of the words of a pattern, at the start of a word."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", self.header)
        return bool(re.search(rf"\b(?:{words})", spaced, re.IGNORECASE))

    @cached_property
    def texts(self) -> pd.Series:
        """Each row's entry."""
        return pd.Series(self.table.parsed(self.table.others[self.header], missing=BLANK))

    @cached_property
    def entries(self) -> list[str]:
        """The distinct entries, without those for no value."""
        return [text for text in self.texts.dropna().unique() if text.casefold() not in MISSING]

    @cached_property
    def suppressed(self) -> list[str]:
        """The entries that stand in for a number which is withheld."""
        return [text for text in self.entries if SUPPRESSED.fullmatch(text)]

    @cached_property
    def has_numbers(self) -> bool:
        """Whether most rows have a number, of those that have anything."""
        numbers = self.texts.isin([text for text in self.entries if NUMBER.fullmatch(text)]).sum()
        return bool(numbers > 0 and numbers >= MOST * (self.texts.isin(set(self.entries) - set(self.suppressed))).sum())

    @cached_property
    def has_dates(self) -> bool:
        """Whether it has dates or numbered weeks."""
        sample = [text for text in self.entries[:200] if not TOTALS.match(text)]
        # A county's code looks like a spreadsheet's date, so bare numbers count only under a header that says so.
        are_bare = all(re.fullmatch(r"\d{5,6}(\.0)?", text) for text in sample)
        if not sample or (are_bare and (not self.says(f"{TIME}|{RELEASE}") or self.says(MEASURE))):
            return False
        return sum(map(names_a_week, sample)) >= MOST * len(sample)

    @cached_property
    def days(self) -> pd.Series:
        """Each row's date. None has one where the column has numbered weeks, or cannot be read."""
        with suppress(UnreadableTable):
            column = self.table.others[self.header]
            days = self.table.dates(
                column, lambda text, formats: None if TOTALS.match(text) else parse_day(text, formats)
            )
            return pd.Series(as_timestamps(days))
        return pd.Series(pd.NaT, range(len(self.table)), "datetime64[s]")

    @cached_property
    def numbers(self) -> pd.Series:
        """Each row's number, or none at all if one cannot be read. 1,234 is taken to be a whole number."""
        with suppress(UnreadableTable):
            column = self.table.others[self.header]
            return pd.Series(self.table.numbers(column, percent=True, whole=True, missing=self.suppressed))
        return pd.Series(np.nan, range(len(self.table)))

    @property
    def has_saturdays(self) -> bool:
        """Whether it has dates, and all are Saturdays."""
        return set(self.days.dropna().dt.day_of_week) == {SATURDAY}

    def goes_with(self, other: "Column") -> bool:
        """Whether each entry of this column always has the same entry of the other."""
        return bool(other.texts.groupby(self.texts, observed=True).nunique().max() <= 1)


def columns_in(table: Table) -> list[Column]:
    """The columns that have a header and any entry."""
    columns = [Column(header, table) for header, ours in table.others.items() if table.headers[ours]]
    return [column for column in columns if column.entries]


def column_named(columns: list[Column], header: str) -> Column:
    """The column that the user has named."""
    headers = [column.header for column in columns]
    if not (found := find_columns(headers, {"named": (header,)})):
        raise ChromantisError(f"The table has no column {header!r} with entries. Choose one of: {', '.join(headers)}.")
    return columns[found["named"]]
