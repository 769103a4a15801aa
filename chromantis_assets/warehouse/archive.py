"""Reading the warehouse: what was published, and when."""

import shutil
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from chromantis_assets.storage.files import atomic, digest
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.integrity import is_stored
from chromantis_assets.warehouse.store import Store, fingerprint, quoted, read_parquet, sql
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import season_of, season_starting, season_weeks

OUTDATED_FILES_KEPT_SECONDS = 7 * 24 * 3600  # for runs that began before the last ingest
FIRST_SEASON_YEAR = 2020


def archive_seasons(newest_day: date) -> list[str]:
    """The seasons into which the archive is cut. The first also holds every earlier week."""
    last_year = int(season_of(max(newest_day, date(FIRST_SEASON_YEAR, 12, 31)))[:4])
    return [season_starting(year) for year in range(FIRST_SEASON_YEAR, last_year + 1)]


class Archive:
    """The store as it was when this was opened. A later ingest does not change its answers."""

    def __init__(self, home: Home) -> None:
        store = Store(home)
        if not store.files("inputs_read"):
            raise ChromantisError(f"There is no data in {home.path} yet. Run `chromantis ingest` first.")
        self.home = home
        self.accepted = store.accepted
        self.db = store.connect()
        self.fingerprint = fingerprint(self.db)
        self.derived = home.paths.derived / self.fingerprint
        self._has_revisions = False

    @cached_property
    def seasons(self) -> list[str]:
        """The seasons into which the revisions are cut, up to that of the newest release."""
        (newest,) = self.db.execute("select max(released_at)::date from releases").fetchall()[0]
        return archive_seasons(newest or date.min)

    def revisions_file(self, season: str) -> Path:
        """The season's part of the `revisions` view, which is too slow to work out for every query."""
        weeks = season_weeks(season)
        first_week = date.min if season == self.seasons[0] else weeks[0]
        query = "from revisions_between($first_week, $last_week) order by signal, target_end_date, location"
        return self.derive(f"revisions/{season}", query, first_week=first_week, last_week=weeks[-1])

    def derive(self, name: str, query: str, **parameters: object) -> Path:
        """A query's result as a Parquet file, written once for each state of the store."""
        path = self.derived / f"{name}-{digest(query, parameters)}.parquet"
        if not is_stored(path):
            self.write_query(path, query, parameters)
        return path

    def write_query(self, path: Path, query: str, parameters: dict[str, object]) -> None:
        """Write a query's result to a Parquet file, whole or not at all."""
        with atomic(path) as temporary:
            body = query.rstrip().removesuffix(";")
            self.db.execute(f"copy ({body}\n) to {quoted(temporary)} (format parquet)", parameters)

    def query(self, statement: str, **parameters: object) -> Any:
        """Run SQL that reads `revisions` or `as_of`."""
        if not self._has_revisions:
            self.db.execute(
                f"create or replace view revisions as {read_parquet(map(self.revisions_file, self.seasons))}"
            )
            self._has_revisions = True
        return self.db.execute(statement, parameters)

    def define_axes(self, **axes: Sequence[str]) -> None:
        """Give queries a table for each axis, such as `location_axis` of (location, location_index).

        A join is quicker than a search.
        """
        import pyarrow as pa

        for name, labels in axes.items():
            self.db.register(f"{name}_axis", pa.table({name: labels, f"{name}_index": range(len(labels))}))

    def count(self, query: str) -> int:
        """The number of rows that a query gives."""
        return self.db.execute(f"select count(*) from ({query})").fetchall()[0][0]

    def hold_revisions_in_memory(self) -> None:
        """Copy the revisions from their files into memory, which pays before many queries."""
        self.query("create table if not exists held_revisions as from revisions")
        self.query("create or replace view revisions as from held_revisions")

    def as_of(self, signal: str, deadline: datetime) -> list[tuple[str, date, float]]:
        """A signal's rows of (location, target_end_date, value), as published by the deadline."""
        if deadline.tzinfo is None:
            raise ValueError("a deadline needs a time zone")
        statement = "select location, target_end_date, value from as_of($deadline) where signal = $signal order by all"
        return self.query(statement, deadline=deadline, signal=signal).fetchall()

    @cached_property
    def _first_appearances(self) -> dict[str, list[tuple[date, float]]]:
        appearances: dict[str, list[tuple[date, float]]] = {}
        for signal, week, seconds in self.query(sql("newest_weeks")).fetchall():
            appearances.setdefault(signal, []).append((week, seconds))
        return appearances

    def has_signal(self, signal: str) -> bool:
        """Whether any source has ever given a value of the signal."""
        return signal in self._first_appearances

    def newest_week(self, signal: str, deadline: datetime) -> date | None:
        """The signal's last week that had a value by the deadline, if any had."""
        return max(self.weeks_published(signal, deadline), default=None)

    def weeks_published(self, signal: str, deadline: datetime) -> list[date]:
        """The weeks in which the signal had a value, for any location, by the deadline."""
        cutoff = deadline.timestamp()
        return [week for week, at in self._first_appearances.get(signal, []) if at <= cutoff]

    @cached_property
    def _assumed_spans(self) -> list[tuple[str, float, float]]:
        statement = """select signal, epoch(min(released_at)), epoch(superseded_at) from revisions
            where is_assumed group by signal, superseded_at order by all"""
        return self.query(statement).fetchall()

    def assumed_signals(self, deadlines: Iterable[datetime] | None) -> list[str]:
        """The signals whose later values stand in for a release history: at any of the deadlines, or ever."""
        spans = self._assumed_spans
        if deadlines is not None:
            instants = [deadline.timestamp() for deadline in deadlines]
            spans = [(name, first, end) for name, first, end in spans if any(first <= at < end for at in instants)]
        return list(dict.fromkeys(name for name, _, _ in spans))

    def documents(self, hub: str, path: str) -> list[tuple[datetime, str]]:
        """Every version of one of a hub's configuration files, oldest first."""
        statement = "select epoch(committed_at), content from hub_documents where hub = ? and path = ? order by 1"
        return [
            (datetime.fromtimestamp(at, UTC), text) for at, text in self.db.execute(statement, [hub, path]).fetchall()
        ]

    def remove_outdated_files(self) -> None:
        """Delete the derived files of the states that the store left over a week ago."""
        folders = sorted(self.derived.parent.glob("*"), key=lambda folder: folder.stat().st_mtime)
        for folder, successor in pairwise(folders):
            if folder != self.derived and time.time() - successor.stat().st_mtime > OUTDATED_FILES_KEPT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
