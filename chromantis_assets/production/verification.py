"""Checking everything in a home against the hashes that were recorded for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import ROWS_FILE, Submission, version_folders
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.integrity import HASHES, damaged_files
from chromantis_assets.warehouse.manifest import Manifest
from chromantis_assets.warehouse.store import REPAIR, Store
from chromantis_models.core.exceptions import ChromantisError

REMADE = "The next run that needs it makes it again."
RESTORE = "Restore it from a backup."


@dataclass(frozen=True)
class Checked:
    """How many stored things of one kind were checked, in which way, and what is wrong with them."""

    what: str
    by_hash: int
    by_format: int  # those for which no hash is recorded
    faults: list[str]


def verify(home: Home) -> Iterator[Checked]:
    """Check each kind of thing that the home stores, from the warehouse to the studies. Nothing is changed."""
    yield _warehouse(Store(home))
    folders = sorted(home.paths.models.glob("*/[!.]*"))
    hashed = sum((folder / HASHES).exists() for folder in folders)
    yield Checked("fits and their stages", hashed, len(folders) - hashed, _damaged(folders, REMADE))
    yield _releases(Releases(home))
    yield _submissions(home)
    paths = home.paths
    results = [*paths.forecasts.glob("*.safetensors"), *paths.scores.glob("*.parquet")]
    results += paths.derived.glob("*/*/*.parquet")
    yield Checked("forecasts, scores and derived tables", 0, len(results), _damaged(results, REMADE))
    records = [*paths.backtests.glob("*.json"), *paths.studies.glob("*/*.json")]
    yield Checked("backtests and studies", 0, len(records), _damaged(records, "Run its command again."))


def _named(files: list[Path], remedy: str) -> list[str]:
    return [f"{file} is damaged or missing. {remedy}" for file in files]


def _damaged(paths: list[Path], remedy: str) -> list[str]:
    return _named([file for path in paths for file in damaged_files(path)], remedy)


def _warehouse(store: Store) -> Checked:
    manifest, files = Manifest(store.folder), store.finished_files()
    faults = _named(manifest.damaged(files, by_hash=True), REPAIR)
    return Checked("warehouse files", len(manifest.entries), max(len(files) - len(manifest.entries), 0), faults)


def _releases(releases: Releases) -> Checked:
    faults = []
    for name in dict.fromkeys([*releases.names, *releases.promoted]):
        try:
            releases.verify(name)
        except ChromantisError as error:
            faults.append(str(error))
    return Checked("releases", len(releases.names), 0, faults)


def _submissions(home: Home) -> Checked:
    folders, faults = version_folders(home), []
    for folder in folders:
        try:
            files = Submission(folder).record.files.values()
            changed = [file.stored_in(folder) for file in files if file.content_in(folder) is None]
            faults += _named([*changed, *damaged_files(folder / ROWS_FILE)], RESTORE)
        except ChromantisError as error:
            faults.append(str(error))
    return Checked("submissions", len(folders), 0, faults)
