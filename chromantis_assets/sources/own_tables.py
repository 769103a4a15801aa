"""The user's own tables. One that is a target's only source must be sound, or the ingest stops."""

from dataclasses import replace
from datetime import date
from functools import cached_property

import pandas as pd

from chromantis_assets.formats.places import Places
from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import FIRST_PRIORITY, OWN_REMEDY, Sources, TableSource
from chromantis_assets.sources.faults import cell_faults
from chromantis_assets.sources.release_tables import TableFile, last_reading
from chromantis_assets.sources.releases import Release, read_releases
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK

EARLIEST_WEEK = pd.Timestamp("1980-01-01")


class OwnTable(TableFile):
    """One of the user's `[[tables]]`, read with the problem's locations."""

    remedy = OWN_REMEDY

    def __init__(self, source: TableSource, home: Home, sources: Sources) -> None:
        super().__init__(source, home.path)
        self.problem, self.places = home.problem, Places(home.problem)
        self._has_hubs = bool(sources.hubs_of(self.problem))
        self._declared = [table.name for table in sources.tables]
        self.signals = [signal for signal in self.problem.signals if signal.name in source.signals]
        self._targets = {t.name for t in self.problem.targets if not sources.hub_publishes(t)} & set(source.signals)

    @property
    def is_required(self) -> bool:
        """Whether it gives a target that no hub publishes, so that a fault in it must stop the ingest."""
        return bool(self._targets)

    @cached_property
    def _assumed_lags(self) -> dict[str, int]:
        assumes = self.source.assume_on_time
        if assumes is None:
            assumes = self.is_required or not self._has_hubs
        return {signal.name: signal.lag for signal in self.signals if assumes and not self.source.release_day}

    def _context(self) -> list[object]:
        own_places = [] if self.places.are_states else [self.places.own, self.problem.location_names]
        strata = [self.problem.strata] if self.problem.strata else []
        return [*own_places, *strata, *self._assumed_lags.items()]

    def add_to(self, batch: Batch) -> bool:
        """Add its releases, and when weeks without one are assumed to be out. False if it was read before."""
        if is_news := super().add_to(batch):
            number = last_reading(batch) + 1
            for signal in self.source.signals:
                lag = self._assumed_lags.get(signal)
                batch.add_entry("assumed_lags", source=batch.source, signal=signal, lag=lag, reading=number)
            batch.add_entry("assumed_times", source=batch.source, reading=number, **self.source.assumed_times())
        return is_news

    def _read(self, content: bytes, batch: Batch) -> list[Release]:
        if not batch.already_read:
            self._require_same_name(batch)
        counts = [signal.name for signal in self.signals if signal.unit == "count"]
        releases = read_releases(content, self.source, self.places, counts)
        if self._targets:
            self._require_sound(releases, self.source.day_of(batch.clock()))
        return releases

    def _require_same_name(self, batch: Batch) -> None:
        """Under a new name it would be a second source, and the old one's values would stand beside its own."""
        statement = "select source, signal from releases where priority >= ? and source not in (select unnest(?))"
        with batch.store.snapshot.cursor() as db:
            undeclared = db.execute(statement, [FIRST_PRIORITY["own"], self._declared]).fetchall()
        for source, signal in undeclared:
            if signal in self._targets:
                raise ChromantisError(
                    f"{signal} has come from the table {source!r} until now. Keep that name in sources.toml, with "
                    "any `path`, so that its history goes on; or start a new home."
                )

    def _require_sound(self, releases: list[Release], today: date) -> None:
        """Of stacked releases only the newest, since an old one cannot be corrected."""
        newest = {release.signal: release for release in releases}
        for signal in self.signals:
            release = newest.get(signal.name)
            if release is None or release.rows["value"].isna().all():
                if signal.name in self._targets:
                    raise UnreadableTable(f"has no values for {signal.name}")
                continue
            if (first := release.rows["target_end_date"].min()) < EARLIEST_WEEK:
                raise UnreadableTable(f"has the week {first.date()}, and the earliest year is {EARLIEST_WEEK.year}")
            day = self.source.day_of(release.dated) if release.dated else today
            for fault in cell_faults(_without_running_week(release, day), day, signal.unit == "proportion"):
                raise UnreadableTable(f"is not sound for {signal.name}: {fault.reason}")

    def _kept(self, releases: list[Release], batch: Batch) -> list[Release]:
        if not self._targets:
            return releases
        days = (self.source.day_of(release.dated or batch.clock()) for release in releases)
        kept = list(map(_without_running_week, releases, days))
        if any(len(after.rows) < len(before.rows) for after, before in zip(kept, releases, strict=True)):
            batch.summary.notices.append(f"{self.path} has values for a week that had not ended. They are left out.")
        return kept


def _without_running_week(release: Release, day: date) -> Release:
    """Its count is partial, and would look like a fall. A later week is a mistake, and stays to be named."""
    ends = release.rows["target_end_date"]
    is_running = ends.between(pd.Timestamp(day), pd.Timestamp(day + WEEK), inclusive="left")
    return replace(release, rows=release.rows[~(is_running & release.rows["value"].notna())])
