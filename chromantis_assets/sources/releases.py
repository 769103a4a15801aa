"""Splitting a published file into releases, and telling broken ones from sound ones."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from chromantis_assets.sources.declared import FileLayout
from chromantis_assets.sources.locations import location_code
from chromantis_assets.sources.tables import Table, UnreadableTable, parse_day, parse_saturday
from chromantis_models.weeks import mmwr_saturday

KEY = ["target_end_date", "location"]
OTHER_PLACE = "elsewhere"
SMALLEST_SHARE_OF_PREVIOUS_ROWS = 0.25
SMALLEST_SHARE_OF_LOCATIONS = 0.5


@dataclass(frozen=True, eq=False)
class Release:
    """One signal as one file gave it on one occasion."""

    signal: str
    day: date | None  # set where the file stacks several releases
    rows: pd.DataFrame  # target_end_date, location, value; sorted
    unreadable_because: str | None = None

    @cached_property
    def content_hash(self) -> str:
        cells = pd.util.hash_pandas_object(self.rows, index=False).to_numpy()
        return hashlib.sha256(cells.tobytes() + (self.unreadable_because or "").encode()).hexdigest()[:20]

    def fault(self, released_on: date, previous_row_count: int, is_proportion: bool) -> str | None:
        """Why the release must be set aside, if it must."""
        rows = self.rows
        if self.unreadable_because:
            return f"the file {self.unreadable_because}"
        for column in KEY:
            if lacking := rows[column].isna().sum():
                return f"{lacking} rows lack a {column}"
        if strangers := [place for place in rows["location"].unique() if place.startswith("?")]:
            return f"the location {strangers[0][1:]!r} is unknown"
        if repeats := rows.duplicated(KEY).sum():
            return f"{repeats} rows repeat a week and location with another value"
        if impossible := (rows["value"].lt(0) | rows["value"].gt(1 if is_proportion else 1e12)).sum():
            return f"{impossible} values are negative or too large for the signal's unit"
        if len(rows) < SMALLEST_SHARE_OF_PREVIOUS_ROWS * previous_row_count:
            return f"it has {len(rows)} rows, and the release before it had {previous_row_count}"
        weeks, locations = np.unique(rows["target_end_date"][rows["value"].notna()], return_counts=True)
        if not len(weeks):
            return "it has no values"
        if weeks[-1] > np.datetime64(released_on):
            return f"it has values for {str(weeks[-1])[:10]}, a week that had not ended"
        if len(weeks) > 1 and locations[-1] < SMALLEST_SHARE_OF_LOCATIONS * locations[-2]:
            return f"its newest week has {locations[-1]} locations, and the week before has {locations[-2]}"
        return None


def unreadable_releases(layout: FileLayout, error: UnreadableTable) -> list[Release]:
    empty = pd.DataFrame({"target_end_date": pd.DatetimeIndex([]), "location": pd.Categorical([]), "value": []})
    return [Release(signal, None, empty, str(error)) for signal in layout.signals]


def read_releases(content: bytes, layout: FileLayout) -> list[Release]:
    """The file's releases, by signal and then by day."""
    table = Table(content, _columns(layout), is_parquet=layout.path.endswith(".parquet"), has_footer=layout.has_footer)
    for column, entry in layout.where.items():
        table.keep(table.parsed(column, str.casefold) == entry.casefold())
    keys = pd.DataFrame({"target_end_date": _weeks(table, layout), "location": _locations(table, layout)})
    keys["day"] = table.required("release day", parse_day) if layout.release_day else 0
    releases = []
    for signal, rows in _signals(table, layout, keys):
        rows = rows[rows["location"] != OTHER_PLACE].drop_duplicates().sort_values(["day", *KEY, "value"])
        if layout.percent:
            rows["value"] = (rows["value"] / 100).round(12)
        for day, release in rows.groupby("day", observed=True):
            releases.append(Release(signal, day if isinstance(day, date) else None, release[[*KEY, "value"]]))
    if not releases:
        raise UnreadableTable(f"has no rows for {' or '.join(layout.signals)}")
    return releases


def _columns(layout: FileLayout) -> dict[str, tuple[str, ...]]:
    columns: dict[str, tuple[str, ...]] = {} if layout.is_national else {"location": (layout.location,)}
    columns |= {"year": (layout.mmwr.year,), "week": (layout.mmwr.week,)} if layout.mmwr else {"week": layout.week}
    if layout.release_day:
        columns["release day"] = (layout.release_day,)
    if layout.long:
        columns |= {"signal": (layout.long.key,), "value": (layout.long.value,)}
    return columns | {column: (column,) for column in (*layout.values, *layout.where)}


def _weeks(table: Table, layout: FileLayout) -> pd.Index:
    if not layout.mmwr:
        weeks = table.parsed("week", parse_saturday)
        return pd.DatetimeIndex([*weeks.categories, None]).as_unit("s").take(weeks.codes)
    codes, pairs = pd.MultiIndex.from_arrays([table.numbers("year"), table.numbers("week")]).factorize()
    try:
        return pd.DatetimeIndex([mmwr_saturday(int(year), int(week)) for year, week in pairs]).as_unit("s")[codes]
    except ValueError as error:
        raise UnreadableTable(f"has an impossible MMWR week ({error})") from None


def _locations(table: Table, layout: FileLayout) -> "pd.Categorical[str]":
    def code(spelling: str) -> str:
        if layout.other_places and re.fullmatch(layout.other_places, spelling, re.IGNORECASE):
            return OTHER_PLACE
        try:
            return location_code("US" if spelling == layout.national_name else spelling)
        except ValueError:
            return f"?{spelling}"  # condemns its own release, not the others in the file

    return pd.Categorical(["US"] * len(table)) if layout.is_national else table.parsed("location", code)


def _signals(table: Table, layout: FileLayout, keys: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for column, signal in layout.values.items():
        yield signal, keys.assign(value=table.numbers(column))
    if layout.long:
        signals = {key.casefold(): signal for key, signal in layout.long.signals.items()}
        of_row = table.parsed("signal", lambda key: signals.get(key.casefold()))
        rows = keys.assign(value=table.numbers("value"))
        for signal in layout.signals:
            yield signal, rows[of_row == signal]
