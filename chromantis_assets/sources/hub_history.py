"""Ingesting a hub: target releases, configuration, populations and reference models' forecasts."""

from datetime import datetime
from pathlib import PurePosixPath

import pandas as pd

from chromantis_assets.formats.dialects import Dialect
from chromantis_assets.formats.places import Places
from chromantis_assets.formats.tables import Table, UnreadableTable
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import HubSource
from chromantis_assets.sources.faults import cell_faults, file_fault, percent_fault
from chromantis_assets.sources.forecasts import SUFFIXES, read_forecast
from chromantis_assets.sources.git import FileVersion, Folder, Repository
from chromantis_assets.sources.layouts import FileLayout
from chromantis_assets.sources.releases import Release, read_releases, unreadable_releases
from chromantis_assets.sources.rereading import withdraw_redeclared
from chromantis_assets.storage.files import digest
from chromantis_models.core.exceptions import ChromantisError

TASKS_FILE, ADMIN_FILE = "hub-config/tasks.json", "hub-config/admin.json"
SCHEMA_FILE = "hub-config/model-metadata-schema.json"
DOCUMENTS = (TASKS_FILE, ADMIN_FILE, SCHEMA_FILE)
POPULATIONS = "auxiliary-data/locations.csv"


def ingest_hub(hub: HubSource, repository: Repository | Folder, batch: Batch) -> None:
    """Add to the batch each version of the hub's data, configuration and models' files that is not stored yet."""
    layouts = {layout.path: [own for own in hub.target_files if own.path == layout.path] for layout in hub.target_files}
    changed = withdraw_redeclared(batch, hub)
    to_read_again = {layout.path for layout in hub.target_files if changed & set(layout.signals)}
    history = repository.versions([*layouts, *DOCUMENTS, POPULATIONS])
    submissions = repository.versions(f"model-output/{model}" for model in hub.model_roles) if hub.model_roles else []
    latest_submissions = {version.path: version for version in submissions if version.path.endswith(SUFFIXES)}
    first_versions = {version.path: version for version in reversed(history)}
    last_versions = {version.path: version for version in history}

    wanted = (*history, *latest_submissions.values())
    new = [version for version in wanted if batch.is_new(version.identity) or version.path in to_read_again]
    repository.prefetch([*new, *last_versions.values()])
    places = Places(batch.problem, takes_any=not (hub.is_vetted and Places(batch.problem).are_states))
    dialect = Dialect() if hub.is_vetted else _checked(hub, repository, last_versions, batch, places)
    for version, content in zip(new, repository.read(new), strict=True):
        if version.path in layouts:
            is_first, is_last = (ends[version.path] == version for ends in (first_versions, last_versions))
            releases = [own for layout in layouts[version.path] for own in _releases(content, layout, places)]
            if not batch.is_new(version.identity):
                releases = [release for release in releases if release.signal in changed]
            _add_releases(batch, releases, version.committed_at, is_first, is_last)
        elif version.path in DOCUMENTS:
            text = content.decode("utf-8-sig", errors="replace")
            batch.add_entry(
                "hub_documents",
                hub=hub.name,
                path=version.path,
                committed_at=version.committed_at,
                content=text,
            )
        elif version.path == POPULATIONS:
            _add_populations(batch, version, content, places)
        else:
            _add_submission(batch, hub, version, content, places, dialect)
        batch.mark_read(version.identity)


def _checked(
    hub: HubSource, repository: Repository | Folder, newest: dict[str, FileVersion], batch: Batch, places: Places
) -> Dialect:
    """A version is read only once, so a mistake in the user's declaration must stop the first ingest."""

    def content(path: str) -> bytes:
        return b"".join(repository.read([newest[path]]))

    remedy = "Correct its entry in sources.toml"
    if absent := [path for path in (TASKS_FILE, *(file.path for file in hub.target_files)) if path not in newest]:
        raise ChromantisError(f"The {hub.name} hub has no {absent[0]}. {remedy}.")
    for layout in (file for file in hub.target_files if not any(map(batch.stored, file.signals))):
        release = _releases(content(layout.path), layout, places)[-1]
        is_proportion = batch.is_proportion(release.signal)
        fault = file_fault(release, list(cell_faults(release, batch.clock().date(), is_proportion)), None)
        if fault := fault or (percent_fault(release) if is_proportion else None):
            raise ChromantisError(f"In the {hub.name} hub, {layout.path} is not sound: {fault}. {remedy}.")
    try:
        return Dialect.for_problem(content(TASKS_FILE).decode("utf-8-sig"), batch.problem, hub.name)
    except ValueError as error:
        raise ChromantisError(
            f"The {hub.name} hub's configuration {error}. Declare its data as your own table instead."
        ) from None


def _releases(content: bytes, layout: FileLayout, places: Places) -> list[Release]:
    try:
        return read_releases(content, layout, places)
    except UnreadableTable as error:
        return unreadable_releases(layout, error)


def _add_releases(batch: Batch, releases: list[Release], committed_at: datetime, is_first: bool, is_last: bool) -> None:
    newest = {release.signal: release for release in releases}
    for release in releases:
        if is_first and release.dated and not batch.stored(release.signal, release.edition):
            # The history starts with these releases in the file, so their day is all that is known.
            batch.add_release(release, min(release.dated, committed_at))
        elif release is not newest[release.signal]:
            batch.add_superseded(release, committed_at)
        elif is_last and _was_amended(batch, release, committed_at):
            batch.add_release(release, batch.free_moment(release.signal, max(batch.clock(), committed_at)))
        else:
            batch.add_release(release, committed_at)


def _was_amended(batch: Batch, release: Release, committed_at: datetime) -> bool:
    """A rewritten history gives the newest stored release other content, which cannot be as old as it claims."""
    stored = batch.stored(release.signal)
    return bool(stored) and stored[-1]["released_at"] == committed_at and not batch.holds(release, committed_at)


def _add_populations(batch: Batch, version: FileVersion, content: bytes, places: Places) -> None:
    try:
        table = Table(content, {"location": ("location",), "population": ("population",)}, is_parquet=False)
        rows = pd.DataFrame(
            {"location": table.required("location", places.code), "population": table.numbers("population")}
        )
    except UnreadableTable as error:
        batch.summary.set_aside.append(f"{version.path} of {version.committed_at:%Y-%m-%d} {error}")
        return
    batch.add_rows("populations", rows[rows["population"] > 0], hub=batch.source, released_at=version.committed_at)


def _add_submission(
    batch: Batch, hub: HubSource, version: FileVersion, content: bytes, places: Places, dialect: Dialect
) -> None:
    path = PurePosixPath(version.path)
    file, model, reason = digest(hub.name, version.identity), path.parts[1], None
    try:
        batch.add_rows("forecast_rows", read_forecast(content, path, batch.problem, places, dialect), file=file)
    except UnreadableTable as error:
        reason = f"{path.name} {error}"
        batch.summary.set_aside.append(reason)
    batch.summary.forecast_files += 1
    batch.add_entry(
        "forecast_files",
        file=file,
        hub=hub.name,
        model=model,
        role=hub.model_roles[model],
        path=version.path,
        committed_at=version.committed_at,
        set_aside_because=reason,
    )
