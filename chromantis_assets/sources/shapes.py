"""Values from rows that are something else: cases, parts, new reports, or everything but the zeros."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from chromantis_assets.formats.places import Places
from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.sources.cumulative import weekly_of_totals
from chromantis_assets.sources.daily import DAYS, saturdays_of
from chromantis_assets.sources.layouts import Layout
from chromantis_assets.sources.table_rows import KEY
from chromantis_assets.sources.wording import counted, listed

CELL = ["edition", *KEY]
DAY = pd.Timedelta(days=1)


def reshaped(
    rows: pd.DataFrame, layout: Layout, places: Places, all_rows: Iterable[pd.DataFrame], notes: list[str]
) -> pd.DataFrame:
    """One signal's rows with a value for each release, date and location, by what the layout says that they mean.

    `all_rows` are those of all the table's signals, which show the dates that it covers.
    """
    has_zeros = layout.is_line_list or layout.absent_rows == "zero"
    if not (has_zeros or layout.sum_rows or layout.has_increments or layout.cumulative):
        return rows
    dates = pd.concat(own[["dated", "target_end_date"]] for own in all_rows).dropna()
    moments = pd.Index(dates["dated"].unique()).sort_values()
    release_days = pd.DatetimeIndex([layout.day_of(moment) for moment in moments] if layout.release_day else [])
    cells = _with_keys(rows, layout, notes).astype({"location": str})
    cells = cells.assign(edition=moments.get_indexer(pd.Index(cells["dated"]))).drop(columns="dated")
    if layout.is_line_list:
        cells["target_end_date"] = saturdays_of(cells["target_end_date"])
    cells = _one_for_each_cell(cells, layout)
    if layout.has_increments:
        cells = _added_up(cells, release_days, notes)
    if has_zeros:
        spans = _spans(dates.groupby(moments.get_indexer(pd.Index(dates["dated"]))), layout, release_days)
        cells = _with_zeros(cells, spans, layout, places, notes)
    if layout.cumulative:
        cells = weekly_of_totals(cells, layout, notes)
    dated = pd.Categorical.from_codes(cells["edition"].astype(int), pd.Index(list(moments)))
    kinds = {"target_end_date": "datetime64[s]", "location": "category"}
    return cells.drop(columns="edition").assign(dated=dated).astype(kinds)


def _with_keys(rows: pd.DataFrame, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """Line lists have cases of unknown date or place, and triangles have blanks for the reports still to come."""
    for column, lacking in zip([*KEY, "value"], ("a date", "a location", "a value"), strict=True):
        count = int(rows[column].isna().sum())
        if count and (layout.is_line_list or (column == "value" and layout.has_increments)):
            notes.append(f"Not read: {counted(count)} without {lacking}.")
            rows = rows[rows[column].notna()]
        elif count and column != "value":
            raise UnreadableTable(f"has {counted(count)} without {lacking}")
    return rows


def _one_for_each_cell(cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    if layout.is_line_list or layout.sum_rows:  # a missing part makes its sum missing, and not smaller
        return cells.groupby(CELL)["value"].sum(skipna=False).round(12).reset_index()
    cells = cells.drop_duplicates()
    if len(repeats := cells[cells.duplicated(CELL)]):
        week, place = repeats.iloc[0][KEY]
        raise UnreadableTable(
            f"has two values for {place} on {week:%Y-%m-%d}; if they add up, declare `sum_rows = true`"
        )
    return cells


def _added_up(cells: pd.DataFrame, release_days: pd.DatetimeIndex, notes: list[str]) -> pd.DataFrame:
    """What was reported while its week was running counts from the first release after it."""
    first_after = release_days.searchsorted(saturdays_of(cells["target_end_date"]), side="right")
    cells = cells.assign(edition=np.maximum(cells["edition"], first_after))
    if len(waiting := cells[cells["edition"] == len(release_days)]):
        notes.append(
            f"Not read yet: reports that add up to {waiting['value'].sum():g}, for dates up to "
            f"{waiting['target_end_date'].max():%Y-%m-%d}, whose week had not ended by the last release."
        )
    new = cells[cells["edition"] < len(release_days)].groupby(CELL)["value"].sum()
    return new.groupby(level=KEY).cumsum().round(12).reset_index()


def _spans(dates: "pd.api.typing.DataFrameGroupBy", layout: Layout, release_days: pd.DatetimeIndex) -> pd.DataFrame:  # type: ignore[type-arg]
    """By edition, the `first` and `last` dates that the table has covered so far."""
    days = dates["target_end_date"]
    first, last = days.min().cummin(), days.max().cummax()
    # Cases by day do not show that their last week is over. Cases by week, or with report days, do.
    by_day = not layout.release_day and (days.obj.dt.day_of_week.nunique() > 1 or layout.daily)
    if layout.is_line_list:
        first, last = saturdays_of(first), last if by_day else saturdays_of(last)
    if layout.complete_through:
        last.iloc[-1] = max(last.iloc[-1], pd.Timestamp(layout.complete_through))
    if layout.release_day:
        last = last.clip(upper=pd.Series(release_days - DAY))
    return pd.DataFrame({"first": first, "last": last})


def _parts_without_rows(given: set[str], places: Places) -> set[str]:
    """The whole area is not zero for want of a row, and nor is a stratum that the table never gives."""
    strata = {tuple(places.strata.split(code)[1]) for code in given}
    absent = {code: places.strata.split(code) for code in places.forecast if code not in given}
    return {code for code, (place, stratum) in absent.items() if place != places.whole and tuple(stratum) in strata}


def _with_zeros(
    cells: pd.DataFrame, spans: pd.DataFrame, layout: Layout, places: Places, notes: list[str]
) -> pd.DataFrame:
    """A cell is zero from the first release that covers its date, unless a row has given it by then."""
    step = 1 if layout.daily and not layout.is_line_list else DAYS
    dates = pd.date_range(spans["first"].iloc[-1], spans["last"].iloc[-1], freq=step * DAY, unit="s")
    if step == 1:
        dates = dates[~dates.day_name().isin(layout.days_left_out)]
    is_covered = (spans[["first"]].to_numpy() <= dates.to_numpy()) & (dates.to_numpy() <= spans[["last"]].to_numpy())
    covered = pd.DataFrame({"target_end_date": dates, "edition": is_covered.argmax(axis=0)})
    given = set(cells["location"])
    without_rows = set() if layout.is_national else _parts_without_rows(given, places)
    zeros = covered.merge(pd.DataFrame({"location": sorted(given | without_rows)}), how="cross")
    first_given = cells.groupby(KEY)["edition"].min().reindex(pd.MultiIndex.from_frame(zeros[KEY]))
    zeros = zeros[~(first_given.to_numpy() <= zeros["edition"].to_numpy())].assign(value=0.0)
    if layout.is_line_list and not layout.release_day:
        is_partial = cells["target_end_date"] > spans["last"].iloc[-1]
        if is_partial.any():
            notes.append(
                f"Not read: {cells.loc[is_partial, 'value'].sum():g} cases of the week ending "
                f"{cells['target_end_date'].max():%Y-%m-%d}, since the list stops on {spans['last'].iloc[-1]:%A}. "
                "If that week is whole, declare its Saturday as `complete_through`."
            )
        cells = cells[~is_partial]
    if len(zeros):
        notes.append(
            f"Taken as zero: {counted(len(zeros), 'value')} without a row, from {dates[0]:%Y-%m-%d} to "
            f"{dates[-1]:%Y-%m-%d}" + (f", and so all of {listed(sorted(without_rows))}." if without_rows else ".")
        )
    return pd.concat([cells, zeros], ignore_index=True)
