"""Ingesting a table of stacked releases, or a single export: a mirror's, or the user's own."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path

from chromantis_assets.files import digest
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.cells import noon, parse_day
from chromantis_assets.sources.declared import TableSource
from chromantis_assets.sources.releases import Release, read_releases
from chromantis_assets.sources.tables import Table, UnreadableTable
from chromantis_assets.sources.timing import add_dated, add_export
from chromantis_models.exceptions import ChromantisError

GZIP_MARK = b"\x1f\x8b"

# What `check` parsed, until the ingest that follows it in the same process takes it.
_checked: dict[str, list[Release]] = {}


class TableFile:
    def __init__(self, source: TableSource, folder: Path, remedy: str) -> None:
        self.source, self.folder, self.remedy = source, folder, remedy
        self.path = folder / Path(source.path).expanduser()

    def check(self, batch: Batch) -> None:
        """Raise what `add_to` would raise."""
        if self._is_news(batch):
            _checked[self._identity] = self._releases()
            self._exact_times()

    def add_to(self, batch: Batch) -> None:
        if not self._is_news(batch):
            return
        releases = _checked.pop(self._identity, None) or self._releases()
        if absent := set(self.source.signals) - {release.signal for release in releases}:
            batch.summary.notices.append(f"{self.path} has no rows for {' or '.join(sorted(absent))}.")
        if self.source.release_day:
            add_dated(batch, releases, self._exact_times())
        else:
            for release in releases:
                add_export(batch, release, self.source.exported_on)
        batch.mark_read(f"{len(batch.already_read) + 1}:{self._identity}")

    def _is_news(self, batch: Batch) -> bool:
        """Readings are numbered, because a file that goes back to earlier content is news too."""
        return batch.is_new(f"{len(batch.already_read)}:{self._identity}")

    @cached_property
    def _content(self) -> bytes:
        with self._reading(self.path):
            return self.path.read_bytes()

    @cached_property
    def _identity(self) -> str:
        return digest(hashlib.sha256(self._content).hexdigest(), self.source.model_dump_json(exclude_defaults=True))

    def _releases(self) -> list[Release]:
        content = self._content
        with self._reading(self.path):
            return read_releases(gzip.decompress(content) if content.startswith(GZIP_MARK) else content, self.source)

    def _exact_times(self) -> dict[datetime, datetime]:
        declared = self.source.release_times
        if declared is None or not (path := self.folder / Path(declared.path).expanduser()).exists():
            return {}
        with self._reading(path):
            table = Table(path.read_bytes(), {"day": (declared.day,), "time": (declared.time,)}, is_parquet=False)
            days, times = table.dates("day", parse_day, required=True), table.parsed("time", _instant).astype(object)
        return {
            noon(day): time for day, time in zip(days, times, strict=True) if isinstance(time, datetime) and time.tzinfo
        }

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ChromantisError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None
        except OSError as error:
            raise ChromantisError(f"Cannot read {path} ({error.strerror}). {self.remedy}.") from None
        except UnreadableTable as error:
            raise ChromantisError(f"{path} {error}. {self.remedy}.") from None


def _instant(text: str) -> datetime | None:
    """A time without a zone, or a bare day, does not name an instant."""
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        parse_day(text)
        return None
    return instant if instant.tzinfo else None
