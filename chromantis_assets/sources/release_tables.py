"""Ingesting a table of stacked releases, or a single export: a mirror's, or the user's own."""

import hashlib
from datetime import datetime
from functools import cached_property
from pathlib import Path

from chromantis_assets.formats.cells import parse_day
from chromantis_assets.formats.places import states
from chromantis_assets.formats.tables import Table
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import TableSource
from chromantis_assets.sources.releases import Release, read_releases
from chromantis_assets.sources.table_files import read_within_limit, reading
from chromantis_assets.sources.timing import add_dated, add_export
from chromantis_assets.storage.files import digest

# What `check` parsed, until the ingest that follows it in the same process takes it.
_checked: dict[str, tuple[list[Release], list[str]]] = {}


class TableFile:
    """A mirror's table."""

    remedy = "Correct the file, or take it out of the mirror"

    def __init__(self, source: TableSource, folder: Path) -> None:
        self.source, self.folder = source, folder
        self.path = folder / Path(source.path).expanduser()
        self.notes: list[str] = []  # sentences on what was not read as it stands

    def check(self, batch: Batch) -> None:
        """Raise what `add_to` would raise."""
        if self._is_news(batch):
            _checked[self._identity] = self._releases(batch), self.notes
            self._exact_times()

    def add_to(self, batch: Batch) -> bool:
        """Add the file's releases to the batch. Returns False if this very content was the last one read."""
        if not self._is_news(batch):
            return False
        checked = _checked.pop(self._identity, None)
        releases, self.notes = checked or (self._releases(batch), self.notes)
        releases = self._kept(releases, batch)
        if absent := set(self.source.signals) - {release.signal for release in releases}:
            batch.summary.notices.append(f"{self.path} has no rows for {' or '.join(sorted(absent))}.")
        self._add(releases, batch)
        batch.summary.notices += [f"{self.path}: {note}" for note in self.notes]
        batch.mark_read(f"{last_reading(batch) + 1}:{self._identity}")
        return True

    def _add(self, releases: list[Release], batch: Batch) -> None:
        if self.source.release_day:
            add_dated(batch, releases, self._exact_times())
        else:
            for release in releases:
                add_export(batch, release, self.source.exported_on)

    def _is_news(self, batch: Batch) -> bool:
        """Readings are numbered, because a file that goes back to earlier content is news too."""
        return batch.is_new(f"{last_reading(batch)}:{self._identity}")

    @cached_property
    def _content(self) -> bytes:
        with reading(self.path, self.remedy):
            return read_within_limit(self.path)

    @cached_property
    def _identity(self) -> str:
        return self._identity_as(self.source)

    def _identity_as(self, source: TableSource) -> str:
        declaration = source.model_dump_json(exclude_defaults=True)
        return digest(hashlib.sha256(self._content).hexdigest(), declaration, *self._context())

    def _context(self) -> list[object]:
        """Whatever else decides how the file is read."""
        return []

    def _releases(self, batch: Batch) -> list[Release]:
        content = self._content
        with reading(self.path, self.remedy):
            return self._read(content, batch)

    def _read(self, content: bytes, batch: Batch) -> list[Release]:
        return read_releases(content, self.source, states())

    def _kept(self, releases: list[Release], batch: Batch) -> list[Release]:
        return releases

    def _exact_times(self) -> dict[datetime, datetime]:
        declared = self.source.release_times
        if declared is None or not (path := self.folder / Path(declared.path).expanduser()).exists():
            return {}
        with reading(path, self.remedy):
            table = Table(path.read_bytes(), {"day": (declared.day,), "time": (declared.time,)}, is_parquet=False)
            days, times = table.dates("day", parse_day, required=True), table.parsed("time", _instant).astype(object)
        pairs = zip(days, times, strict=True)
        return {self.source.released_on(day): time for day, time in pairs if isinstance(time, datetime) and time.tzinfo}


def last_reading(batch: Batch) -> int:
    """The number of the source's newest stored reading, counted from 1; 0 if it has none."""
    return max((int(name.partition(":")[0]) for name in batch.already_read), default=0)


def _instant(text: str) -> datetime | None:
    """A time without a zone, or a bare day, does not name an instant."""
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        parse_day(text)
        return None
    return instant if instant.tzinfo else None
