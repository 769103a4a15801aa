"""A declared table's cells as rows of week, location, release and value, just as the file gives them."""

import re
from collections.abc import Callable, Collection, Iterator
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from chromantis_assets.formats.cells import Formats, parse_day, parse_moment, parse_saturday, plain_text
from chromantis_assets.formats.places import Places
from chromantis_assets.formats.series import series_in, stratum_columns
from chromantis_assets.formats.tables import BLANK, LackingColumns, Table, UnreadableTable
from chromantis_assets.formats.week_numbers import numbered_saturday, numbering_of, week_label
from chromantis_assets.sources.layouts import FileLayout, Layout
from chromantis_assets.sources.table_files import table_in
from chromantis_models.core.weeks import SATURDAY

KEY = ["target_end_date", "location"]
TOTALS = re.compile(r"(grand )?totals?\b", re.IGNORECASE)  # in place of a week, or of a column's location
OTHER_PLACE = "elsewhere"
LONGEST_DELAY = 1000


def columns_of(layout: Layout) -> dict[str, tuple[str, ...]]:
    """The columns that a layout reads by name: our name for each, with the headers that it may have."""
    columns: dict[str, tuple[str, ...]] = {}
    if not (layout.is_national or layout.has_location_columns):
        columns["location"] = (layout.location,)
    if not layout.week_columns:
        columns |= {"year": (layout.mmwr.year,), "week": (layout.mmwr.week,)} if layout.mmwr else {"date": layout.week}
    if layout.release_day:
        columns["release day"] = (layout.release_day,)
    if layout.long:
        columns |= {"signal": (layout.long.key,)} | ({"value": (layout.long.value,)} if layout.long.value else {})
    columns |= {f"{column} entry": (column,) for column in layout.where}
    return columns | {_value_column(column): (column,) for column in layout.values}


def _value_column(header: str) -> str:
    """Our name for it, which no key column has."""
    return header if header.casefold() == "value" else f"{header} value"


def declared_table(content: bytes, layout: FileLayout, places: Places) -> Table:
    """The columns of a file that its layout reads."""
    is_wide = bool(layout.location_columns or layout.week_columns)
    columns = columns_of(layout) | stratum_columns(places.strata, layout.strata)
    return table_in(content, layout, columns, has_footer=layout.has_footer, with_others=is_wide)


def with_other_layouts(error: LackingColumns) -> UnreadableTable:
    """The error, with the fields that declare a table which has no such column."""
    hints = {
        "location": "one series is `is_national = true`, and a column for each location is `location_columns`",
        "date": "a column for each week is `week_columns`",
        "value": "a row for each case is `count_rows`",
    }
    kinds = {column if column in hints else column.rpartition(" ")[2] for column in error.columns}
    return UnreadableTable("; ".join([str(error), *(hint for kind, hint in hints.items() if kind in kinds)]))


def signal_rows(table: Table, layout: Layout, places: Places, counts: Collection[str] = ()) -> dict[str, pd.DataFrame]:
    """Each signal's rows: target_end_date, location, value, and `dated`, which is 0 without a `release_day`.

    `counts` are signals that are known to be whole numbers. The table counts each row that is left out.
    """
    for column, entry in layout.where.items():
        is_wanted = table.parsed(f"{column} entry", str.casefold, missing=BLANK) == plain_text(entry).casefold()
        table.keep_explained(is_wanted, f"{column} entry", "which `where` leaves out")
    if not layout.week_columns:
        _drop_totals(table, "year" if layout.mmwr else "date")
    if layout.has_location_columns or layout.week_columns:
        _make_long(table, layout, places)
    locations = _locations(table, layout, places)
    is_wanted = locations != OTHER_PLACE  # the other rows' cells may be anything
    table.keep_explained(is_wanted, "location", "which is left out as another place")
    others = ".*" if places.takes_any else layout.other_strata  # a hub's data may have more than its tasks
    series = series_in(table, locations[is_wanted], places.strata, others=others, left_out_as=OTHER_PLACE)
    if not (is_wanted := series != OTHER_PLACE).all():
        table.unread["of strata that `other_strata` leaves out"] += int((~is_wanted).sum())
        table.keep(is_wanted)
    keys = pd.DataFrame({"target_end_date": _weeks(table, layout), "location": series[is_wanted]}, copy=False)
    keys["dated"] = _release_times(table, layout, keys["target_end_date"]) if layout.release_day else 0
    return dict(_signals(table, layout, keys, counts))


def _release_times(table: Table, layout: Layout, dates: pd.Series) -> "pd.Categorical[Any]":
    if not layout.delay_in:
        if (entries := table.spellings("release day")) and all(re.fullmatch(r"\d{1,3}", text) for text in entries):
            raise UnreadableTable('has numbers for its days of release; for delays, declare `delay_in = "weeks"`')
        return table.dates("release day", partial(parse_moment, dating=layout), required=True)
    delays = table.numbers("release day")
    if wrong := int((~((delays >= 0) & (delays < LONGEST_DELAY)) | (delays % 1 > 0) | dates.isna()).sum()):
        raise UnreadableTable(
            f"has {wrong} rows without a date, or without a whole number of {layout.delay_in} of delay"
        )
    if layout.delay_in == "weeks":  # a week's reports are all in once it has ended
        delays = 7 * delays + (SATURDAY - dates.dt.day_of_week.to_numpy()) % 7 + 1
    days = pd.Categorical(dates + pd.to_timedelta(delays, unit="D"))
    return days.rename_categories(lambda day: layout.released_on(day.date()))


def _drop_totals(table: Table, column: str) -> None:
    is_data = table.parsed(column, lambda text: text if TOTALS.match(text) else None).isna()
    table.keep_explained(is_data, column, "which is a total")


def names_a_week(text: str) -> bool:
    """Whether a cell or a header is a date or a numbered week."""
    try:
        return bool(week_label(text) or parse_day(text))
    except ValueError as error:
        return str(error).startswith("could be")


def _make_long(table: Table, layout: Layout, places: Places) -> None:
    """A column of numbers that names no location stays, to be refused as any unknown location is."""
    if layout.values:
        table.others = {header: _value_column(header) for header in layout.values}
    is_key: Callable[[str], bool] = names_a_week if layout.week_columns else places.knows
    stacked = []
    for header, column in table.others.items():
        has_numbers = any(re.fullmatch(r"[\d\s.,]+", text) for text in table.spellings(column))
        if is_key(header) or (has_numbers and not layout.week_columns and not TOTALS.match(header)):
            stacked.append(header)
        elif table.spellings(column):
            kind = "week" if layout.week_columns else "location"
            table.unread[f"in the column {header!r}, which is no {kind}"] += len(table)
    if not stacked:
        raise UnreadableTable(f"has no column that is named for a {'week' if layout.week_columns else 'location'}")
    table.stack(stacked, "date" if layout.week_columns else "location", "value")


def as_timestamps(days: "pd.Categorical[Any]") -> pd.Index:
    """A categorical of dates as timestamps in seconds, with NaT for the missing."""
    return pd.DatetimeIndex([*days.categories, None]).as_unit("s").take(days.codes)


def _weeks(table: Table, layout: Layout) -> pd.Index:
    """Saturdays; or days, of a daily table or a line list."""
    if layout.mmwr:
        return _weeks_of_two_columns(table, layout)
    numbering = layout.week_numbering
    if not numbering and (labels := list(filter(None, map(week_label, table.spellings("date"))))):
        try:
            numbering = numbering_of(labels, table.headers["date"])
        except ValueError as error:
            raise UnreadableTable(f"has {error}") from None

    def parse(text: str, formats: Formats) -> date:
        if numbering and not layout.daily and (label := week_label(text)):
            return numbered_saturday(int(label["year"]), int(label["week"]), numbering)
        if layout.is_line_list:
            return parse_day(text, formats) + timedelta(days=layout.days_to_saturday)
        return parse_day(text, formats) if layout.daily else parse_saturday(text, formats, layout.days_to_saturday)

    return as_timestamps(table.dates("date", parse))


def _weeks_of_two_columns(table: Table, layout: Layout) -> pd.Index:
    codes, pairs = pd.MultiIndex.from_arrays([table.numbers("year"), table.numbers("week")]).factorize()
    numbering, saturdays = layout.week_numbering or "mmwr", []
    for year, week in pairs:
        try:
            saturdays.append(None if np.isnan(year + week) else numbered_saturday(int(year), int(week), numbering))
        except (ValueError, OverflowError) as error:
            raise UnreadableTable(f"has an impossible {numbering.upper()} week: {week:g} {error}") from None
    return pd.DatetimeIndex(saturdays).as_unit("s")[codes]


def _locations(table: Table, layout: Layout, places: Places) -> "pd.Categorical[str]":
    def code(spelling: str) -> str:
        if layout.other_places and re.fullmatch(layout.other_places, spelling, re.IGNORECASE):
            return OTHER_PLACE
        if spelling.casefold() == (layout.national_name or "").casefold():
            return places.whole
        is_total = TOTALS.fullmatch(spelling) and not places.knows(spelling) and not places.takes_any
        return OTHER_PLACE if is_total else places.code_or_stranger(spelling)

    if layout.is_national:
        return pd.Categorical([places.whole] * len(table))
    return table.parsed("location", code, missing=places.missing)


def _signals(
    table: Table, layout: Layout, keys: pd.DataFrame, counts: Collection[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    numbers = partial(table.numbers, percent=layout.percent, missing=layout.missing)
    are_counts = set(layout.signals) <= set(counts)
    if layout.has_location_columns or layout.week_columns:
        yield layout.signals[0], keys.assign(value=numbers("value", whole=are_counts))
        return
    for column, signal in layout.values.items():
        yield signal, keys.assign(value=numbers(_value_column(column), whole=signal in counts))
    if layout.count_rows:
        yield layout.count_rows, keys.assign(value=1.0)
    if layout.long:
        signals = {plain_text(key).casefold(): signal for key, signal in layout.long.signals.items()}
        of_row = table.parsed("signal", lambda key: signals.get(key.casefold()), missing=BLANK)
        wanted = of_row.notna()  # the other rows' values may be anything
        table.keep_explained(wanted, "signal", "which `long.signals` does not list")
        rows = keys[wanted].assign(value=numbers("value", whole=are_counts) if layout.long.value else 1.0)
        for signal in layout.signals:
            yield signal, rows[of_row[wanted] == signal]
