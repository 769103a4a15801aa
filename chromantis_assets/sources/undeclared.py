"""Noticing that a table's rows mean something else than its entry says.

Each check is sure only where a table of plain values could hardly look the same. Short of that, it gives a notice.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from chromantis_assets.sources.layouts import Layout
from chromantis_assets.sources.table_rows import KEY
from chromantis_assets.sources.wording import counted, listed_cells
from chromantis_models.core.problem import Signal

SHARE_OF_ONES = 0.8  # among a line list's values
FEWEST_REVISED_CELLS, FEWEST_RELEASES, LARGE_FALL = 8, 3, 0.75
FEWEST_WEEKS, WEEKS_TO_BE_SURE, SHARE_OF_FALLS, GROWTH = 8, 20, 0.05, 3
SAYS_CUMULATIVE = re.compile(r"(^|[\W_])(cum|ytd)|to[\W_]date|so[\W_]far|running", re.IGNORECASE)


@dataclass(frozen=True)
class Suspicion:
    """A field that a table seems to need, and what shows it."""

    field: str
    evidence: str  # continues a sentence that begins with the file's name
    meaning: str  # of the field, after "if"
    is_sure: bool

    def __str__(self) -> str:
        return f"{self.evidence}. If {self.meaning}, declare `{self.field} = true`; if not, `{self.field} = false`"


def suspicions(rows: pd.DataFrame, layout: Layout, signal: Signal) -> list[Suspicion]:
    """What one signal's rows seem to be, among the things that the layout neither declares nor denies."""
    if layout.is_line_list or signal.unit == "proportion":
        return []
    rows, found = rows.dropna(), []
    if signal.unit == "count" and layout.line_list is None and layout.sum_rows is None:
        found.append(_line_list(rows))
    cells = rows.groupby(["dated", *KEY], observed=True)["value"]
    values = (cells.sum() if layout.sum_rows else cells.max()).groupby(level=KEY, observed=True)
    if layout.release_day and layout.increments is None:
        found.append(_increments(values.obj))
    if layout.cumulative is None and not any(found):
        newest = values.sum() if layout.increments else values.last()
        headers = [header for header, name in layout.values.items() if name == signal.name]
        found.append(_cumulative(newest.unstack(), signal, any(map(SAYS_CUMULATIVE.search, headers))))
    return [suspicion for suspicion in found if suspicion]


def _line_list(rows: pd.DataFrame) -> Suspicion | None:
    repeats = rows[rows.duplicated(["dated", *KEY])]
    if repeats.empty or not (rows["value"] == 1).any() or rows["value"].isin([0, 1]).mean() < SHARE_OF_ONES:
        return None
    # A table of small counts may have had a row pasted twice. It has zeros too, and few repeats.
    is_sure = bool(rows["value"].min() > 0 or len(repeats) > 0.1 * len(rows))
    evidence = f"has {counted(len(repeats))} for a week and location that another row has, and its values are mostly 1"
    return Suspicion(
        "line_list", f"{evidence} ({listed_cells(repeats[KEY].drop_duplicates())})", "each row is a case", is_sure
    )


def _increments(values: pd.Series) -> Suspicion | None:
    """Revisions go up, or a little down. New reports dwindle, release after release."""
    cells = values.reset_index().groupby(KEY, observed=True)
    seen = cells.agg(low=("value", "min"), high=("value", "max"), last=("value", "last"), dated=("dated", "last"))
    revised = seen[seen["low"] < seen["high"]]
    fallen = revised[revised["last"] < LARGE_FALL * revised["high"]]
    if len(fallen) <= len(revised) / 2 or len(fallen) < FEWEST_RELEASES:
        return None
    week, place = fallen.sort_values("high").index[-1]
    reports = ", ".join(f"{value:g}" for value in cells.get_group((week, place))["value"][:8])
    evidence = f"has later reports far below the earlier ones in {counted(len(fallen), 'week')}"
    return Suspicion(
        "increments",
        f"{evidence}, such as {reports} for {place} on {week:%Y-%m-%d}",
        "each release gives only the new reports",
        len(fallen) >= FEWEST_REVISED_CELLS and fallen["dated"].nunique() >= FEWEST_RELEASES,
    )


def _cumulative(values: pd.DataFrame, signal: Signal, is_so_named: bool) -> Suspicion | None:
    """`values` is (date, location). An epidemic's curve falls now and then, unless it is a smooth and early one."""
    if values.empty:
        return None
    weeks = (values.index.max() - values.index.min()).days // 7 + 1
    previous = values.ffill().shift()
    steps = values - previous
    has_risen = (steps < 0).rolling(FEWEST_WEEKS).sum().shift().eq(0) & (previous.shift(FEWEST_WEEKS - 1) > 0)
    steps = steps.mask(has_risen & (values < previous / 4))  # a season's total starts again
    rises, falls = int((steps > 0).sum().sum()), int((steps < 0).sum().sum())
    if min(weeks, rises + 1) < FEWEST_WEEKS or falls > SHARE_OF_FALLS * rises:
        return None
    is_uneven = bool((steps.diff() < -1.5 * signal.resolution).any().any())  # by more than rounding
    is_sure = is_so_named or (is_uneven and min(weeks, rises + 1) >= WEEKS_TO_BE_SURE)
    if not is_sure and np.median(values.max() - GROWTH * values.min()) < 0:
        return None
    evidence = f"has values of {signal.name} that rise {rises:,} times and {f'fall {falls}' if falls else 'never fall'}"
    return Suspicion("cumulative", f"{evidence} in {weeks} weeks", "they are totals so far", is_sure)
