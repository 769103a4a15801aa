"""Weeks from days."""

import numpy as np
import pandas as pd

from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.sources.declared import Daily
from chromantis_models.core.weeks import SATURDAY

DAYS = 7


def whole_weeks(rows: pd.DataFrame, combine: Daily) -> pd.DataFrame:
    """For each release, the weeks in which it gives a day. `target_end_date` holds the days.

    A week counts once all seven days are out, in this release or in earlier ones. Until then it has no row.
    With "saturday", each value already covers the seven days up to its own, so the Saturday's is the week's.
    """
    days = rows.rename(columns={"target_end_date": "day"})
    if lacking := int(days[["day", "location"]].isna().any(axis=1).sum()):
        raise UnreadableTable(f"has {lacking} rows without a day or a location")
    if strangers := [place for place in days["location"].unique() if place.startswith("?")]:
        raise UnreadableTable(f"has the unknown location {strangers[0][1:]!r}")
    if len(repeats := days[days.duplicated(["dated", "location", "day"])]):
        raise UnreadableTable(f"has two values for {repeats['day'].iloc[0]:%Y-%m-%d} in {repeats['location'].iloc[0]}")
    if len(negative := days[days["value"] < 0]):
        raise UnreadableTable(f"has a negative value for {negative['day'].iloc[0]:%Y-%m-%d}; leave a missing day empty")
    if combine == "saturday":
        return rows[rows["target_end_date"].dt.day_of_week == SATURDAY]
    days["edition"] = pd.factorize(days["dated"], sort=True)[0]
    days["target_end_date"] = days["day"] + _days((SATURDAY - days["day"].dt.day_of_week.to_numpy()) % DAYS)
    days = days.sort_values("edition")

    weeks = days[["edition", "dated", "location", "target_end_date"]].drop_duplicates()
    needed = weeks.iloc[np.repeat(np.arange(len(weeks)), DAYS)]
    needed = needed.assign(day=needed["target_end_date"] - _days(np.tile(np.arange(DAYS), len(weeks))))
    published = days[["edition", "location", "day", "value"]].assign(is_out=True)
    found = pd.merge_asof(needed, published, on="edition", by=["location", "day"])
    values = found["value"].to_numpy().reshape(-1, DAYS)  # a day published as missing makes its week missing
    weeks["value"] = (values.mean(axis=1) if combine == "mean" else values.sum(axis=1)).round(12)
    is_whole = np.flatnonzero(found["is_out"].notna().to_numpy().reshape(-1, DAYS).all(axis=1))
    return weeks.iloc[is_whole].drop(columns="edition")


def _days(counts: np.ndarray) -> np.ndarray:
    return counts.astype("timedelta64[D]")
