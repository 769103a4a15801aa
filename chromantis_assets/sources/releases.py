"""Splitting a published file into releases."""

import hashlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import pandas as pd

from chromantis_assets.formats.cells import parse_day, parse_moment, parse_saturday
from chromantis_assets.formats.places import Places
from chromantis_assets.formats.series import series_in, stratum_columns
from chromantis_assets.formats.tables import Table, UnreadableTable
from chromantis_assets.sources.daily import whole_weeks
from chromantis_assets.sources.declared import DelphiSource, FileLayout, Layout
from chromantis_assets.sources.table_files import table_in
from chromantis_assets.storage.clock import Dating
from chromantis_models.core.weeks import mmwr_saturday

KEY = ["target_end_date", "location"]
TOTALS = r"(grand )?totals?\b"  # in place of a week
OTHER_PLACE = "elsewhere"


@dataclass(frozen=True, eq=False)
class Release:
    """One signal as one file gave it on one occasion."""

    signal: str
    dated: datetime | None  # when the source says that it came out
    rows: pd.DataFrame  # target_end_date, location, value; sorted
    unreadable_because: str | None = None
    dating: Dating = field(default_factory=Dating)  # its source's

    @property
    def edition(self) -> str | None:
        """The source's own name for the release. These sort by time."""
        if self.dated is None:
            return None
        local = self.dated.astimezone(self.dating.zone)
        return str(local.date()) if local == self.dating.released_on(local.date()) else local.isoformat()

    @cached_property
    def content_hash(self) -> str:
        """A digest of the rows, by which a release that is published again is recognised."""
        cells = pd.util.hash_pandas_object(self.rows, index=False).to_numpy()
        return hashlib.sha256(cells.tobytes() + (self.unreadable_because or "").encode()).hexdigest()[:20]


def unreadable_releases(layout: FileLayout, error: UnreadableTable) -> list[Release]:
    """An empty release of each of a file's signals, which carries why the file cannot be read."""
    empty = pd.DataFrame({"target_end_date": pd.DatetimeIndex([]), "location": pd.Categorical([]), "value": []})
    return [Release(signal, None, empty, str(error)) for signal in layout.signals]


def read_releases(content: bytes, layout: FileLayout, places: Places, counts: Collection[str] = ()) -> list[Release]:
    """The file's releases, by signal and then by time. `counts` are signals that are known to be whole numbers."""
    columns = columns_of(layout) | stratum_columns(places.strata, layout.strata)
    table = table_in(content, layout, columns, has_footer=layout.has_footer)
    return releases_in(table, layout, places, counts)


def releases_in(table: Table, layout: Layout, places: Places, counts: Collection[str] = ()) -> list[Release]:
    """The releases in a table that has the columns of `columns_of(layout)`, by signal and then by time."""
    for column, entry in layout.where.items():
        table.keep(table.parsed(f"{column} entry", str.casefold) == entry.casefold())
    if not layout.mmwr:
        table.keep(table.parsed("date", lambda text: text if re.match(TOTALS, text, re.I) else None).isna())
    locations = _locations(table, layout, places)
    others = ".*" if places.takes_any else layout.other_strata  # a hub's data may have more than its tasks
    locations = series_in(table, locations, places.strata, others=others, left_out_as=OTHER_PLACE)
    table.keep(is_wanted := locations != OTHER_PLACE)  # their other cells may be anything
    keys = pd.DataFrame({"target_end_date": _weeks(table, layout), "location": locations[is_wanted]})
    moment = partial(parse_moment, dating=layout)
    keys["dated"] = table.dates("release day", moment, required=True) if layout.release_day else 0
    releases = [
        release
        for signal, rows in _signals(table, layout, keys, counts)
        for release in split_releases(signal, rows, layout)
    ]
    if not releases:
        whole = " that make a whole week" if layout.daily else ""
        raise UnreadableTable(f"has no rows for {' or '.join(layout.signals)}{whole}")
    return releases


def split_releases(signal: str, rows: pd.DataFrame, source: Layout | DelphiSource) -> list[Release]:
    """One signal's rows as a release for each time, with days made weeks and percents made shares.

    `rows` has target_end_date, location, value, and `dated`, which is 0 where the source gives no time.
    """
    rows = rows[rows["location"] != OTHER_PLACE].drop_duplicates()
    rows = (whole_weeks(rows, source.daily) if source.daily else rows).sort_values(["dated", *KEY, "value"])
    if source.percent:
        rows["value"] = (rows["value"] / 100).round(12)
    return [
        Release(
            signal,
            pd.Timestamp(dated).to_pydatetime() if isinstance(dated, datetime) else None,
            release[[*KEY, "value"]],
            dating=source,
        )
        for dated, release in rows.groupby("dated", observed=True)
    ]


def columns_of(layout: Layout) -> dict[str, tuple[str, ...]]:
    """The columns that a layout reads: our name for each, with the headers that it may have."""
    columns: dict[str, tuple[str, ...]] = {} if layout.is_national else {"location": (layout.location,)}
    columns |= {"year": (layout.mmwr.year,), "week": (layout.mmwr.week,)} if layout.mmwr else {"date": layout.week}
    if layout.release_day:
        columns["release day"] = (layout.release_day,)
    if layout.long:
        columns |= {"signal": (layout.long.key,), "value": (layout.long.value,)}
    columns |= {f"{column} entry": (column,) for column in layout.where}
    return columns | {_value_column(column): (column,) for column in layout.values}


def _value_column(header: str) -> str:
    """Our name for it, which no key column has."""
    return header if header.casefold() == "value" else f"{header} value"


def as_timestamps(days: "pd.Categorical[Any]") -> pd.Index:
    """A categorical of dates as timestamps in seconds, with NaT for the missing."""
    return pd.DatetimeIndex([*days.categories, None]).as_unit("s").take(days.codes)


def _weeks(table: Table, layout: Layout) -> pd.Index:
    if not layout.mmwr:
        saturday = partial(parse_saturday, days_later=layout.days_to_saturday)
        return as_timestamps(table.dates("date", parse_day if layout.daily else saturday))
    codes, pairs = pd.MultiIndex.from_arrays([table.numbers("year"), table.numbers("week")]).factorize()
    try:
        return pd.DatetimeIndex([mmwr_saturday(int(year), int(week)) for year, week in pairs]).as_unit("s")[codes]
    except ValueError as error:
        raise UnreadableTable(f"has an impossible MMWR week ({error})") from None


def _locations(table: Table, layout: Layout, places: Places) -> "pd.Categorical[str]":
    def code(spelling: str) -> str:
        if layout.other_places and re.fullmatch(layout.other_places, spelling, re.IGNORECASE):
            return OTHER_PLACE
        is_whole = spelling.casefold() == (layout.national_name or "").casefold()
        return places.whole if is_whole else places.code_or_stranger(spelling)

    return pd.Categorical([places.whole] * len(table)) if layout.is_national else table.parsed("location", code)


def _signals(
    table: Table, layout: Layout, keys: pd.DataFrame, counts: Collection[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    numbers = partial(table.numbers, percent=layout.percent, missing=layout.missing)
    for column, signal in layout.values.items():
        yield signal, keys.assign(value=numbers(_value_column(column), whole=signal in counts))
    if layout.long:
        signals = {key.casefold(): signal for key, signal in layout.long.signals.items()}
        of_row = table.parsed("signal", lambda key: signals.get(key.casefold()))
        table.keep(wanted := of_row.notna())  # the other rows' values may be anything
        rows = keys[wanted].assign(value=numbers("value", whole=set(layout.signals) <= set(counts)))
        for signal in layout.signals:
            yield signal, rows[of_row[wanted] == signal]
