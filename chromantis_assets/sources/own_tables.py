"""The user's own tables. One that is a target's only source must be sound, or the ingest stops."""

from dataclasses import replace
from datetime import date
from functools import cached_property
from itertools import groupby

import pandas as pd

from chromantis_assets.formats.places import Places
from chromantis_assets.formats.tables import LackingColumns, UnreadableTable
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import FIRST_PRIORITY, OWN_REMEDY, Sources, TableSource
from chromantis_assets.sources.deletions import deleted_from_export, deleted_from_stack, with_deletions
from chromantis_assets.sources.faults import cell_faults
from chromantis_assets.sources.release_tables import TableFile, last_reading
from chromantis_assets.sources.releases import Release, releases_of
from chromantis_assets.sources.table_rows import declared_table, signal_rows, with_other_layouts
from chromantis_assets.sources.undeclared import suspicions
from chromantis_assets.sources.wording import counted, listed, listed_cells, unread_rows
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Signal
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
        return [*own_places, *strata, *self._assumed_lags.items(), *self._moved.items()]

    @cached_property
    def _moved(self) -> dict[str, str]:
        """By signal: the problem's one location, where that is what a single series is about."""
        (first, *others), is_single = self.problem.places, self.source.is_national and not self.problem.national
        if others or not is_single or first == self.places.whole:
            return {}
        return {signal.name: first for signal in self.signals if not signal.national_only}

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
        return self.sound_releases(content, self.source.day_of(batch.clock()))

    def sound_releases(self, content: bytes, today: date) -> list[Release]:
        """What `releases_in` gives, unless a target's newest release has a fault."""
        self.notes.clear()
        releases = self.releases_in(content)
        if self._targets:
            self._require_sound(releases, today)
        return releases

    def releases_in(self, content: bytes) -> list[Release]:
        """The releases in the table's file, by signal and then by time. `notes` gains all that was not read."""
        try:
            table = declared_table(content, self.source, self.places)
        except LackingColumns as error:
            raise with_other_layouts(error) from None
        counts = [signal.name for signal in self.signals if signal.unit == "count"]
        given = signal_rows(table, self.source, self.places, counts)
        self.notes += unread_rows(table)
        for signal, place in self._moved.items():
            strata, series = self.problem.strata, given[signal]["location"].cat.remove_unused_categories().cat
            moved = [strata.code(place, strata.split(code)[1]) for code in series.categories]
            given[signal] = given[signal].assign(location=series.rename_categories(moved))
        for name, rows in given.items():
            if rows.empty and (name in self._targets or len(given) == 1):
                raise UnreadableTable(" ".join([f"has no rows for {name}.", *self.notes]).removesuffix("."))
        for declared in self.signals:
            self._look_over(given[declared.name], declared)
        releases = releases_of(given, self.source, self.places, self.notes)
        if not self.source.release_day:
            return releases
        return [marked for own in _by_signal(releases) for marked in with_deletions(own, self.source, self.notes)]

    def _look_over(self, rows: pd.DataFrame, signal: Signal) -> None:
        """Refuse rows that plainly mean something undeclared, and note those that will not be used."""
        is_target = signal.name in {target.name for target in self.problem.targets}
        found = suspicions(rows, self.source, signal)
        for suspicion in found:
            if suspicion.is_sure and (is_target or suspicion.field != "cumulative"):  # totals can be a covariate
                raise UnreadableTable(str(suspicion))
            self.notes.append(f"It {suspicion}.")
        if not (self.source.is_line_list or self.source.sum_rows) and len(copies := rows[rows.duplicated()].dropna()):
            self.notes.append(
                f"Not read: {counted(len(copies))} of {signal.name} with the week, location and value of another "
                f"({listed_cells(copies)}). If they add up, declare `sum_rows = true`."
            )
        places = rows["location"].dropna().astype(str)
        unused = places[~places.isin(self.problem.locations) & ~places.str.startswith("?")]
        if signal.national_only or unused.empty:
            return
        names = listed(sorted(set(unused)))
        if signal.name in self._targets and len(unused) == len(rows):
            raise UnreadableTable(
                f"gives {signal.name} only for {names}, which the problem does not list. Name its column of places "
                "as `location`; or, for a series of the whole area, name that location as `national` in problem.toml"
            )
        self.notes.append(f"Not used: {counted(len(unused))} of {signal.name} for {names}, not among the locations.")

    def _add(self, releases: list[Release], batch: Batch) -> None:
        if self._was_misread(batch):
            for signal in self.source.signals:
                batch.start_afresh(signal, self._identity, "it was read before its table's meaning was declared")
            self.notes.append("It is read afresh, as declared. The releases of earlier readings are set aside.")
        if not self.source.release_day:
            marked = (replace(own, rows=deleted_from_export(batch, own, self.source, self.notes)) for own in releases)
            return super()._add(list(marked), batch)
        corrections = [deleted_from_stack(batch, own, self.notes) for own in _by_signal(releases)]
        super()._add(releases, batch)
        for correction in filter(None, corrections):
            now = max(batch.clock(), *(entry["released_at"] for entry in batch.stored(correction.signal)))
            batch.add_release(correction, batch.free_moment(correction.signal, now))
        return None

    def _was_misread(self, batch: Batch) -> bool:
        """Whether this very file was last read without a field that says what its rows mean."""
        declared = [
            name for name in ("line_list", "sum_rows", "increments", "cumulative") if getattr(self.source, name)
        ]
        earlier = (self.source.model_copy(update={name: before}) for name in declared for before in (None, False))
        return any(not batch.is_new(f"{last_reading(batch)}:{self._identity_as(source)}") for source in earlier)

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
        if count := sum(len(before.rows) - len(after.rows) for after, before in zip(kept, releases, strict=True)):
            self.notes.append(f"Not read: {counted(count, 'value')} for a week that had not ended.")
        return kept


def _by_signal(releases: list[Release]) -> list[list[Release]]:
    return [list(own) for _, own in groupby(releases, lambda release: release.signal)]


def _without_running_week(release: Release, day: date) -> Release:
    """Its count is partial, and would look like a fall. A later week is a mistake, and stays to be named."""
    ends = release.rows["target_end_date"]
    is_running = ends.between(pd.Timestamp(day), pd.Timestamp(day + WEEK), inclusive="left")
    return replace(release, rows=release.rows[~(is_running & release.rows["value"].notna())])
