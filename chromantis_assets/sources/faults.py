"""What is wrong with a release by itself: single cells, or the file as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from chromantis_assets.formats.row_keys import are_repeated
from chromantis_assets.sources.releases import Release
from chromantis_assets.sources.table_rows import KEY
from chromantis_models.core.panel import Array

LARGEST_SHARE_OF_BAD_ROWS = 0.25
SMALLEST_SHARE_OF_PREVIOUS_ROWS = 0.1
LARGEST_VALUE = 1e12


@dataclass(frozen=True, eq=False)
class CellFault:
    """The rows of a release that are wrong in one way."""

    rows: Array  # true for each row at fault
    reason: str
    is_rescaling: bool = False  # the values are possible, only on another scale than before


def cell_faults(release: Release, released_on: date, is_proportion: bool) -> Iterator[CellFault]:
    """The rows that cannot be right. A row is counted under the first of its faults."""
    rows = release.rows
    places, values = rows["location"].astype("category").cat, rows["value"]
    strangers = [place for place in places.categories.tolist() if place.startswith("?")]
    hint = " (for percentages, declare `percent = true`)" if is_proportion else ""
    kinds: list[tuple[pd.Series, str]] = [
        (rows["target_end_date"].isna(), "{count} rows lack a target_end_date"),
        (rows["location"].isna(), "{count} rows lack a location"),
        (
            rows["location"].isin(strangers),
            "the location {spelling!r} is unknown or ambiguous (`other_places` leaves places out)",
        ),
        (
            pd.Series(are_repeated(rows, KEY)),
            "{count} rows repeat a week and location with another value, such as {cell} "
            "(`where` picks one kind of row, `sum_rows = true` adds them up, and `release_day` tells releases apart)",
        ),
        (
            values.lt(0) | values.gt(1 if is_proportion else LARGEST_VALUE),
            "{count} values are negative or too large for the signal's unit, such as {cell}" + hint,
        ),
        (
            values.notna() & (rows["target_end_date"] > pd.Timestamp(released_on)),
            "it has values for {week}, a week that had not ended",
        ),
    ]
    counted = np.zeros(len(rows), bool)
    for is_wrong, wording in kinds:
        if (wrong := is_wrong.to_numpy() & ~counted).any():
            week, place, value = rows[wrong].iloc[0][[*KEY, "value"]]
            facts = {"count": wrong.sum(), "spelling": str(place)[1:], "week": str(week)[:10]}
            yield CellFault(wrong, wording.format(cell=f"{value:g} for {place} on {facts['week']}", **facts))
            counted |= wrong


def file_fault(release: Release, faults: list[CellFault], previous_row_count: int | None) -> str | None:
    """Why nothing of the release can be trusted, if so. Without `previous_row_count`, it may be of any size."""
    rows = release.rows
    if release.unreadable_because:
        return f"the file {release.unreadable_because}"
    if sum(fault.rows.sum() for fault in faults) > LARGEST_SHARE_OF_BAD_ROWS * len(rows):
        return max(faults, key=lambda fault: fault.rows.sum()).reason
    if previous_row_count is None:
        return None
    if len(rows) < SMALLEST_SHARE_OF_PREVIOUS_ROWS * previous_row_count:
        return f"it has {len(rows)} rows, and the release before it had {previous_row_count}"
    return "it has no values" if rows["value"].isna().all() else None


def percent_fault(release: Release) -> str | None:
    """Why a first release of proportions is in percent, if it is. Later ones are compared with their predecessors."""
    rows = release.rows
    if (above := rows[rows["value"] > 1])["target_end_date"].nunique() > 1:
        return f"{len(above)} values are too large for the signal's unit (for percentages, declare `percent = true`)"
    return None
