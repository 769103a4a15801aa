"""Weeks from days."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.sources.layouts import Daily
from chromantis_assets.sources.wording import counted, listed_cells
from chromantis_models.core.weeks import SATURDAY

DAYS = 7
ABSENT_DAYS = (
    'for days that are never reported, declare `days_left_out = ["Saturday", "Sunday"]`; '
    'if a day without a row had none, `absent_rows = "zero"`'
)


def saturdays_of(days: pd.Series) -> pd.Series:
    """The Saturday that ends each day's week."""
    return days + _days((SATURDAY - days.dt.day_of_week.to_numpy()) % DAYS)


def whole_weeks(
    rows: pd.DataFrame, combine: Daily, left_out: Collection[str] = (), notes: list[str] | None = None
) -> pd.DataFrame:
    """For each release, the weeks in which it gives a day. `target_end_date` holds the days.

    A week counts once all its days but those `left_out` are out, in this release or in earlier ones. Until then it
    has no row. With "saturday", each value already covers the seven days up to its own, so the Saturday's is the
    week's. `notes` gains a sentence on the rows that make no week.
    """
    notes = [] if notes is None else notes
    days = rows.rename(columns={"target_end_date": "day"})
    if lacking := int(days[["day", "location"]].isna().any(axis=1).sum()):
        raise UnreadableTable(f"has {lacking} rows without a day or a location")
    if strangers := [place for place in days["location"].unique() if place.startswith("?")]:
        raise UnreadableTable(f"has the unknown location {strangers[0][1:]!r}")
    if len(repeats := days[days.duplicated(["dated", "location", "day"])]):
        raise UnreadableTable(
            f"has two values for {repeats['day'].iloc[0]:%Y-%m-%d} in {repeats['location'].iloc[0]}; "
            "if they add up, declare `sum_rows = true`"
        )
    days["edition"] = pd.factorize(days["dated"], sort=True)[0]
    if len(negative := days[(days["value"] < 0) & (days["edition"] == days["edition"].max())]):
        raise UnreadableTable(f"has a negative value for {negative['day'].iloc[0]:%Y-%m-%d}; leave a missing day empty")
    if combine == "saturday":
        if others := int((days["day"].dt.day_of_week != SATURDAY).sum()):
            notes.append(f"Not read: {counted(others)} of days other than Saturday.")
        return rows[rows["target_end_date"].dt.day_of_week == SATURDAY]
    days["target_end_date"] = saturdays_of(days["day"])
    days = days.sort_values("edition")

    weeks = days[["edition", "dated", "location", "target_end_date"]].drop_duplicates()
    needed = weeks.iloc[np.repeat(np.arange(len(weeks)), DAYS)]
    needed = needed.assign(day=needed["target_end_date"] - _days(np.tile(np.arange(DAYS), len(weeks))))
    published = days[["edition", "location", "day", "value"]].assign(is_out=True)
    found = pd.merge_asof(needed, published, on="edition", by=["location", "day"])
    values = found["value"].to_numpy().reshape(-1, DAYS)  # a day published as missing makes its week missing
    is_excused = np.isnan(values) & found["day"].dt.day_name().isin(left_out).to_numpy().reshape(-1, DAYS)
    sums = np.where(is_excused, 0, values).sum(axis=1)
    combined = sums / (~is_excused).sum(axis=1) if combine == "mean" else sums
    # An old release's negative day stands for its week, which is then set aside and named.
    weeks["value"] = np.where((values < 0).any(axis=1), np.fmin.reduce(values, axis=1), combined.round(12))
    is_whole = (found["is_out"].notna().to_numpy().reshape(-1, DAYS) | is_excused).all(axis=1)
    cell = ["location", "target_end_date"]
    partial = weeks.assign(is_whole=is_whole).drop_duplicates(cell, keep="last").query("not is_whole")
    if len(partial):
        notes.append(
            f"Not read: {counted(len(days.merge(partial[cell])))} of weeks that lack a day ({listed_cells(partial)}); "
            f"{ABSENT_DAYS}."
        )
    return weeks.iloc[np.flatnonzero(is_whole)].drop(columns="edition")


def _days(counts: np.ndarray) -> np.ndarray:
    return counts.astype("timedelta64[D]")
