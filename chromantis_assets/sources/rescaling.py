"""Noticing that a release has put a history on another scale than the releases before it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd

from chromantis_assets.sources.faults import CellFault
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.panel import Array

UNSETTLED_WEEKS = 4  # the newest, which revisions can multiply
FEWEST_WEEKS = 8
SHARE_OF_WEEKS = 0.75  # that must have moved, and all one way
# One state's history has been revised by 2.4 times. Many at once have never moved as far as this.
LARGEST_FACTOR, LARGEST_SHARED_FACTOR, MANY_LOCATIONS = 3, 1.5, 5
BELIEVED_AFTER = timedelta(days=20)  # by then the new scale is no slip, and forecasts are scored on it


@dataclass(frozen=True, eq=False)
class Rescaling:
    """The rows of the rescaled locations."""

    fault: CellFault
    is_whole: bool  # most locations are among them, so all rows are


class StandingValues:
    """What one source has said of one signal so far, without what was set aside."""

    def __init__(self, db: duckdb.DuckDBPyConnection, source: str, signal: str) -> None:
        asked = {"source": source, "signal": signal}
        self._places: dict[str, int] = {}
        self._first_week = 0
        self._values = np.empty((0, 0))  # (week, location)
        self.update(db.execute(sql("standing_values"), asked).df())
        since = db.execute(sql("rescaled_since"), asked).fetchall()
        self._rescaled_since = {place: datetime.fromtimestamp(seconds, UTC) for place, seconds in since}

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to compare a release with."""
        return not self._values.size

    def forget(self) -> None:
        """Start again, as if the source had said nothing."""
        self._places, self._values, self._rescaled_since = {}, np.empty((0, 0)), {}

    def update(self, rows: pd.DataFrame) -> None:
        """Take in the sound rows of a release."""
        cells = self._cells(rows)
        self._values[cells] = rows["value"].to_numpy()

    def rescaling(self, rows: pd.DataFrame, is_sound: Array, released_at: datetime) -> Rescaling | None:
        """The locations whose settled weeks the release multiplies, unless they have been so for weeks."""
        if self.is_empty or not is_sound.any():
            return None
        factors = self._factors(rows if is_sound.all() else rows[is_sound])
        is_judged = ~np.isnan(factors)
        size = np.fmax(factors, 1 / factors)
        is_shared = is_judged.sum() >= MANY_LOCATIONS and np.mean(size[is_judged] > LARGEST_SHARED_FACTOR) > 0.5
        moved = size > (LARGEST_SHARED_FACTOR if is_shared else LARGEST_FACTOR)
        since = {place: self._rescaled_since.get(place, released_at) for place, at in self._places.items() if moved[at]}
        self._rescaled_since = since
        doubted = [place for place, first in since.items() if released_at - first < BELIEVED_AFTER]
        if not doubted:
            return None
        is_whole = len(doubted) > is_judged.sum() / 2
        whose = "its history" if is_whole else f"the history of {', '.join(doubted[:5])}"
        factor = np.median(factors[[self._places[place] for place in doubted]])
        at_fault = is_sound & (is_whole | rows["location"].isin(doubted).to_numpy())
        reason = f"{whose} is {float(f'{factor:.2g}'):g} times that of the releases before it"
        return Rescaling(CellFault(at_fault, reason, is_rescaling=True), bool(is_whole))

    def _factors(self, rows: pd.DataFrame) -> Array:
        """(location,): how many times its standing values most weeks are, at the least. NaN with too few to compare."""
        cells = self._cells(rows)
        given = np.full_like(self._values, np.nan)
        given[cells] = rows["value"].to_numpy()
        newest = np.flatnonzero((self._values > 0).any(axis=1)).max(initial=0)
        settled = slice(cells[0].min(), max(newest + 1 - UNSETTLED_WEEKS, 0))
        before, now = self._values[settled], given[settled]
        both = (before > 0) & (now > 0)
        counts = both.sum(axis=0)
        # A release that holds only changes is no fair sample of the history.
        is_judged = (counts >= FEWEST_WEEKS) & (counts >= (before > 0).sum(axis=0) / 2)
        if not is_judged.any():
            return np.full(len(counts), np.nan)
        ratios = np.sort(np.divide(now, before, out=np.full_like(now, np.nan), where=both), axis=0)
        low, middle, high = (
            np.take_along_axis(ratios, (share * counts).astype(int)[None].clip(max=len(ratios) - 1), 0)[0]
            for share in (1 - SHARE_OF_WEEKS, 0.5, SHARE_OF_WEEKS)
        )
        return np.where(is_judged, np.where(middle > 1, np.maximum(low, 1), np.minimum(high, 1)), np.nan)

    def _cells(self, rows: pd.DataFrame) -> tuple[Array, Array]:
        """The rows' positions in `_values`, which grows to hold them."""
        codes, names = pd.factorize(rows["location"])
        columns = np.array([self._places.setdefault(name, len(self._places)) for name in names.tolist()], int)[codes]
        weeks = rows["target_end_date"].to_numpy("datetime64[D]").astype(int) // 7
        if len(weeks):
            self._first_week = self._first_week if self._values.size else weeks.min()
            earlier = max(self._first_week - weeks.min(), 0)
            later = max(weeks.max() + 1 - self._first_week - len(self._values), 0)
            widths = [(earlier, later), (0, len(self._places) - self._values.shape[1])]
            self._values = np.pad(self._values, widths, constant_values=np.nan)
            self._first_week -= earlier
        return weeks - self._first_week, columns
