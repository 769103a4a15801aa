"""Weekly values from totals so far, which may start again each season."""

import numpy as np
import pandas as pd

from chromantis_assets.sources.daily import DAYS, saturdays_of
from chromantis_assets.sources.layouts import Layout
from chromantis_assets.sources.table_rows import KEY
from chromantis_assets.sources.wording import counted, listed_cells

RESTART_BELOW = 0.5  # of the total before; a smaller fall is a correction
WEEKS_TO_COMPARE = 4  # with a first total


def weekly_of_totals(cells: pd.DataFrame, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """For each `edition`, the weeks that it gives or changes, each worked out from the totals as they then stood."""
    if cells.empty:
        return cells
    days = cells["target_end_date"]
    dates = pd.date_range(days.min(), days.max(), freq=pd.Timedelta(days=1 if layout.daily else DAYS), name=KEY[0])
    standing = pd.DataFrame(np.nan, dates, pd.Index(sorted(set(cells["location"])), name=KEY[1]))
    parts, before = [], _of_weeks(standing, layout)
    for edition, rows in cells.groupby("edition"):
        given = rows.assign(is_given=True).set_index(KEY)
        is_given = given["is_given"].unstack().reindex_like(standing).notna()
        standing = standing.mask(is_given, given["value"].unstack().reindex_like(standing))
        now, unknown = _weekly(standing, layout)
        is_changed = now.ne(before) & (now.notna() | before.notna())
        parts.append(_rows(now, _of_weeks(is_given, layout) | is_changed).assign(edition=edition))
        before = now
    for reason, is_unknown in unknown.items():
        if len(weeks := _rows(now, is_unknown)):
            notes.append(f"Missing: {counted(len(weeks), 'week')} whose total {reason} ({listed_cells(weeks)}).")
    return pd.concat(parts, ignore_index=True)


def _rows(values: pd.DataFrame, is_wanted: pd.DataFrame) -> pd.DataFrame:
    weeks, places = np.nonzero(is_wanted.to_numpy(bool))
    keys = dict(zip(KEY, (values.index[weeks], values.columns[places]), strict=True))
    return pd.DataFrame(keys | {"value": values.to_numpy()[weeks, places]})


def _of_weeks(values: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The rows of each week's last day, under its Saturday."""
    days = pd.DatetimeIndex(values.index)
    week = pd.date_range(end="2000-01-01", periods=DAYS).day_name()  # from Sunday to Saturday
    last_days = values[days.day_name() == [day for day in week if day not in layout.days_left_out][-1]]
    return last_days.set_axis(pd.Index(saturdays_of(last_days.index.to_series()), name=KEY[0]))


def _weekly(totals: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """(week, location): the values; and the weeks that have a total and no value, by the reason."""
    is_negative = totals < 0
    totals = totals.mask(is_negative)
    previous, following = totals.ffill().shift(), totals.bfill().shift(-1)
    collapses = totals < RESTART_BELOW * previous
    is_slip = collapses & (following >= previous)  # the next total is back where it should be
    all_collapse = totals.where(previous.notna()).sum(axis=1) < RESTART_BELOW * previous.where(totals.notna()).sum(
        axis=1
    )
    is_season = all_collapse & ((totals < previous).sum(axis=1) > is_slip.sum(axis=1))
    # Where the season turns for all, even a small total that falls has started again.
    restarts = (collapses & ~is_slip) | (totals < previous).mul(is_season, axis=0)
    is_slip &= ~restarts
    running = _of_weeks(totals.mask(is_slip) + previous.where(restarts, 0).cumsum(), layout)
    steps = running.diff().round(12)

    has_total = running.notna()
    is_first = has_total & (has_total.cumsum() == 1)
    next_steps = steps[::-1].rolling(WEEKS_TO_COMPARE, min_periods=1).max()[::-1].shift(-1)
    starts_there = is_first & ((running <= next_steps) | (running == 0))
    unknown = {
        "is the first, and too large for one week": is_first & ~starts_there,
        "follows a week without one": has_total & ~is_first & steps.isna(),
        "is lower than the one before": (steps < 0) | _of_weeks(is_slip | is_negative, layout),
    }
    return steps.mask(steps < 0).mask(starts_there, running), unknown
