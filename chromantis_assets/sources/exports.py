"""FluView's exports, from the zip files in a git repository. They are history, so each is read only once."""

import io
import logging
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from chromantis_assets.formats.places import states
from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import ExportSource, TableSource
from chromantis_assets.sources.git import FileVersion, Repository, without_credentials
from chromantis_assets.sources.planning import IngestPlan, located
from chromantis_assets.sources.releases import read_releases
from chromantis_assets.sources.table_files import MAX_BYTES, TOO_LARGE
from chromantis_assets.sources.timing import add_dated
from chromantis_assets.storage.files import digest

log = logging.getLogger(__name__)

ZipFiles = dict[str, tuple[FileVersion, bytes]]  # by path


def read_exports(plan: IngestPlan, new_batch: Callable[[str], Batch]) -> list[Batch]:
    """A batch for each export that is not stored yet. Whatever goes wrong with one becomes its notice."""
    fluview = plan.sources.fluview
    batches = {export: new_batch(export.name) for export in plan.exports}
    unread = {export: batch for export, batch in batches.items() if batch.is_new(_identity(export, fluview.url))}
    if not unread:
        return []
    log.info("Reading the FluView exports")
    try:
        files = _download(located(fluview.url, plan.home), {export.path for export in unread}, fluview.timeout_seconds)
    except Exception as error:  # history must not cost the user this week's data
        batch = next(iter(unread.values()))
        _notify(batch, "fluview", f"{fluview.url} cannot be read ({error})")
        return [batch]
    for export, batch in unread.items():
        try:
            _add(export, plan.sources.layout_of(export), files, batch)
            batch.mark_read(_identity(export, fluview.url))
        except Exception as error:
            reason = error if isinstance(error, UnreadableTable) else f"was not understood ({error!r})"
            unread[export] = new_batch(export.name)
            _notify(unread[export], export.name, f"{export.path} {reason}")
    return list(unread.values())


def _identity(export: ExportSource, url: str) -> str:
    return digest(export.path, export.member, export.mirror_table, url)


def _notify(batch: Batch, name: str, reason: str) -> None:
    batch.summary.notices.append(without_credentials(f"{name} was not read: {reason}. The next ingest tries again."))


def _download(url: str, paths: set[str], seconds: int) -> ZipFiles:
    """The newest version of each file that the repository has, or once had."""
    with TemporaryDirectory() as folder:
        repository = Repository(url, Path(folder) / "copy", seconds)
        newest = list({version.path: version for version in repository.versions(paths)}.values())
        repository.prefetch(newest)
        contents = repository.read(newest)
        return {version.path: (version, content) for version, content in zip(newest, contents, strict=True)}


def _add(export: ExportSource, layout: TableSource, files: ZipFiles, batch: Batch) -> None:
    if export.path not in files:
        raise UnreadableTable("is not in the repository; correct its `path` in the home's sources.toml")
    version, content = files[export.path]
    name, table = _member(content, export.member)
    try:
        releases = read_releases(table, layout.model_copy(update={"path": name}), states())
    except UnreadableTable as error:
        raise UnreadableTable(f"holds {name}, which {error}") from None
    add_dated(batch, [replace(release, dated=version.committed_at) for release in releases])


def _member(content: bytes, pattern: str) -> tuple[str, bytes]:
    """The name and content of the newest file that matches, in whichever folder of the zip file."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = {member: PurePosixPath(member.filename).name for member in archive.infolist()}
            # macOS adds a hidden twin of each file.
            names = {member: name for member, name in names.items() if not name.startswith(".")}
            matches = [member for member, name in names.items() if fnmatchcase(name.casefold(), pattern.casefold())]
            if not matches:
                raise UnreadableTable(
                    f"has no file like {pattern}; as `member` in the home's sources.toml, "
                    f"name one of {', '.join(names.values())}"
                )
            member = max(matches, key=lambda match: match.date_time)
            if member.file_size > MAX_BYTES:
                raise UnreadableTable(TOO_LARGE)
            return names[member], archive.read(member)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise UnreadableTable(f"is not a whole zip file ({error})") from None
