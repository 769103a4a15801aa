"""Ingesting a table of stacked releases, or a single dated export, from a mirror."""

import gzip
import hashlib
import zlib
from datetime import date, datetime
from pathlib import Path

from chromantis_assets.clock import eastern
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import TableSource
from chromantis_assets.sources.releases import read_releases
from chromantis_assets.sources.tables import Table, UnreadableTable, parse_day
from chromantis_models.exceptions import ChromantisError
from chromantis_models.weeks import WEEK


def ingest_table(source: TableSource, mirror: Path, batch: Batch) -> None:
    path = mirror / source.path
    content = path.read_bytes()
    identity = hashlib.sha256(content).hexdigest()
    if not batch.is_new(identity):
        return
    try:
        releases = read_releases(gzip.decompress(content) if path.suffix == ".gz" else content, source)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ChromantisError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None
    except UnreadableTable as error:
        raise ChromantisError(f"{path} {error}. Correct the file, or take it out of the mirror.") from None
    times = _release_times(source, mirror)
    for release in releases:
        # An export cannot precede its newest week, whatever date was declared for an older copy of it.
        day = release.day or max(source.exported_on or date.min, release.rows["target_end_date"].max().date() + WEEK)
        batch.add_release(release, times.get(day, eastern(day, 12)))
    batch.mark_read(identity)


def _release_times(source: TableSource, mirror: Path) -> dict[date, datetime]:
    declared = source.release_times
    if declared is None or not (path := mirror / declared.path).exists():
        return {}
    try:
        table = Table(path.read_bytes(), {"day": (declared.day,), "time": (declared.time,)}, is_parquet=False)
        pairs = zip(table.required("day", parse_day), table.parsed("time", _instant).astype(object), strict=True)
    except UnreadableTable as error:
        raise ChromantisError(f"{path} {error}. Correct the file, or take it out of the mirror.") from None
    return {day: time for day, time in pairs if isinstance(time, datetime) and time.tzinfo}


def _instant(text: str) -> datetime | None:
    """A time without a zone, or a bare day, does not name an instant."""
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        parse_day(text)
        return None
    return instant if instant.tzinfo else None
