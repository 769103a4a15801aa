"""How a table is laid out: which columns hold its weeks, locations and values, and what its rows mean."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from chromantis_assets.formats.week_numbers import Numbering
from chromantis_assets.storage.clock import Dating, Weekday
from chromantis_models.core.config import Config


def _is_pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error})") from None
    return text


Headers = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
Pattern = Annotated[str, AfterValidator(_is_pattern)]
Daily = Literal["mean", "sum", "saturday"]


class LongValues(Config):
    """One column of values, and another whose entries map to signals. Other entries are not read."""

    key: str
    value: str | None = None  # a line list needs none: its rows are counted
    signals: dict[str, str]


class MmwrColumns(Config):
    """The two columns of a table that names its weeks by year and number: MMWR's, unless `week_numbering` differs."""

    year: str
    week: str


class Layout(Dating):
    """Which columns of a table hold its weeks, locations and values, and how to read them."""

    week: Headers = ("target_end_date", "date")
    days_to_saturday: int = Field(0, ge=-3, le=6)  # where weeks go by another day: 6 for the Sunday that starts them
    mmwr: MmwrColumns | None = None
    week_numbering: Numbering | None = None  # of weeks such as 202601, where the table does not show it
    daily: Daily | None = None  # `week` holds days, and this makes a week's value of them
    days_left_out: tuple[Weekday, ...] = Field((), max_length=6)  # a week is whole without these
    location: str = "location"
    is_national: bool = False  # the file has the nation only, and needs no location column
    national_name: str | None = None  # how the location column spells the nation, if not in a usual way
    where: dict[str, str] = Field(default_factory=dict)  # read only the rows with these entries
    has_footer: bool = False
    other_places: Pattern | None = None  # rows that are none of the locations
    strata: dict[str, str] | None = None  # the problem's column -> its header; by default, all, under their own names
    other_strata: Pattern | None = None  # rows that are of none of the problem's strata
    values: dict[str, str] = Field(default_factory=dict)  # column -> signal
    long: LongValues | None = None
    location_columns: str | None = None  # the signal of a table that has a column for each location
    week_columns: str | None = None  # the signal of a table that has a column for each week
    count_rows: str | None = None  # the signal that is the number of a line list's rows
    # What the rows mean. Left unset, a table that looks like one of these is refused; false says that it is not.
    line_list: bool | None = None  # a row for each case, dated by any day
    sum_rows: bool | None = None  # rows of one week and location are parts of its value
    increments: bool | None = None  # a release gives the new reports, which add to those before
    cumulative: bool | None = None  # values are totals so far
    absent_rows: Literal["missing", "zero"] = "missing"
    complete_through: date | None = None  # the last day in which an absent row is a zero; by default, the last row's
    percent: bool = False
    missing: tuple[str, ...] = ()  # further entries that stand for no value, such as "<5"
    release_day: str | None = None  # the column that tells stacked releases apart
    delay_in: Literal["weeks", "days"] | None = None  # that column holds how late each report came, and not its day

    @property
    def signals(self) -> list[str]:
        """The names of the signals that the table gives."""
        named = (self.long.signals if self.long else self.values).values()
        return list(dict.fromkeys(filter(None, [*named, self.location_columns, self.week_columns, self.count_rows])))

    @property
    def has_location_columns(self) -> bool:
        """Whether the table has a column for each location. Several `values` for one signal say so too."""
        return bool(self.location_columns) or len(set(self.values.values())) < len(self.values)

    @property
    def is_line_list(self) -> bool:
        """Whether each row is a case, so that rows add up and a week without any is zero."""
        return bool(self.line_list or self.count_rows)

    @property
    def has_increments(self) -> bool:
        """Whether a release adds to those before it, as a line list's does unless it says otherwise."""
        return bool(self.release_day) and (self.is_line_list if self.increments is None else self.increments)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        ways = [self.values or self.count_rows, self.long, self.location_columns, self.week_columns]
        if sum(map(bool, ways)) != 1:
            raise ValueError("give either `values` or `long`, or one of `location_columns` and `week_columns`")
        has_location = self.is_national or "location" in self.model_fields_set
        if self.has_location_columns and (has_location or len(self.signals) > 1):
            raise ValueError(
                "each signal may have only one column in `values`; a table with a column for each location has "
                '`location_columns = "SIGNAL"`, and no `location`'
            )
        if self.long and not (self.long.value or self.line_list):
            raise ValueError("`long` needs a `value`, unless `line_list = true`")
        if (self.increments or self.delay_in) and not self.release_day:
            raise ValueError("`increments` and `delay_in` need a `release_day`")
        if self.cumulative and (self.is_line_list or self.absent_rows == "zero" or self.daily == "mean"):
            raise ValueError('`cumulative` goes with none of `line_list`, `absent_rows` and `daily = "mean"`')
        if self.days_left_out and not self.daily:
            raise ValueError("`days_left_out` needs `daily`")
        if self.daily and self.mmwr:
            raise ValueError("a `daily` table has a column of days, not `mmwr` weeks")
        return self


class TableFormat(Config):
    """Where a table is: a file and, in a workbook, a sheet."""

    path: str
    sheet: str | None = None  # by default, the workbook's one sheet that has the columns


class FileLayout(TableFormat, Layout):
    """A file of observations, with the layout of its table."""


class LocationTable(TableFormat):
    """The entry `[locations]`: the user's table of codes, populations and names."""

    location: str = "location"
    population: str = "population"
    name: str | None = None
    strata: dict[str, str] | None = None  # as a table's, where each stratum has a population of its own
    other_places: Pattern | None = None
