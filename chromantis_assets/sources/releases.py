"""Splitting a published file into releases."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from chromantis_assets.formats.places import Places
from chromantis_assets.formats.row_keys import row_keys
from chromantis_assets.formats.tables import Table, UnreadableTable
from chromantis_assets.sources.daily import ABSENT_DAYS, whole_weeks
from chromantis_assets.sources.declared import DelphiSource
from chromantis_assets.sources.layouts import FileLayout, Layout
from chromantis_assets.sources.shapes import reshaped
from chromantis_assets.sources.table_rows import KEY, OTHER_PLACE, declared_table, signal_rows
from chromantis_assets.storage.clock import Dating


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
    return releases_in(declared_table(content, layout, places), layout, places, counts)


def releases_in(table: Table, layout: Layout, places: Places, counts: Collection[str] = ()) -> list[Release]:
    """The releases in a table that has the columns of `columns_of(layout)`, by signal and then by time."""
    return releases_of(signal_rows(table, layout, places, counts), layout, places, [])


def releases_of(given: Mapping[str, pd.DataFrame], layout: Layout, places: Places, notes: list[str]) -> list[Release]:
    """The releases in each signal's rows. `notes` gains a sentence on each kind of value that they do not yield."""
    releases = []
    for signal, rows in given.items():
        if len(rows):
            about: list[str] = []
            releases += split_releases(signal, reshaped(rows, layout, places, given.values(), about), layout, about)
            notes += [f"{signal}: {note}" if len(given) > 1 else note for note in about]
    if not releases:
        whole = f" that make a whole week; {ABSENT_DAYS}" if layout.daily else ""
        raise UnreadableTable(f"has no rows for {' or '.join(layout.signals)}{whole}")
    return releases


def split_releases(
    signal: str, rows: pd.DataFrame, source: Layout | DelphiSource, notes: list[str] | None = None
) -> list[Release]:
    """One signal's rows as a release for each time, with days made weeks and percents made shares.

    `rows` has target_end_date, location, value, and `dated`, which is 0 where the source gives no time.
    """
    rows = _in_order(rows[rows["location"] != OTHER_PLACE])
    if isinstance(source, Layout):
        if source.daily and not (source.cumulative or source.is_line_list):  # those are in weeks by now
            rows = _in_order(whole_weeks(rows, source.daily, source.days_left_out, notes))
    elif source.daily:
        rows = _in_order(whole_weeks(rows, source.daily))
    if source.percent:
        rows["value"] = (rows["value"] / 100).round(12)
    sizes, cells = rows.groupby("dated", observed=True).size(), rows[[*KEY, "value"]]
    return [
        Release(
            signal,
            pd.Timestamp(dated).to_pydatetime() if isinstance(dated, datetime) else None,
            cells.iloc[end - size : end],
            dating=source,
        )
        for dated, size, end in zip(sizes.index, sizes, sizes.cumsum(), strict=True)
    ]


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Each distinct row once, by release, week, location and value. Few files repeat a cell, and many are in order."""
    keys = row_keys(rows, ["dated", *KEY])
    if (keys[1:] > keys[:-1]).all():
        return rows
    order = keys.argsort(kind="stable")
    if np.diff(keys[order]).all():
        return rows.take(order)
    return rows.drop_duplicates().sort_values(["dated", *KEY, "value"])
