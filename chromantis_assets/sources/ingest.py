"""Loading whatever the sources have that the store lacks."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Lock

from filelock import FileLock, Timeout

from chromantis_assets.sources.batch import Batch, Clock, IngestSummary, wall_clock
from chromantis_assets.sources.declared import HubSource
from chromantis_assets.sources.exports import read_exports
from chromantis_assets.sources.git import GitFailure, open_repository
from chromantis_assets.sources.hub_history import ingest_hub
from chromantis_assets.sources.hub_locations import add_listed_locations
from chromantis_assets.sources.live import ServiceReading
from chromantis_assets.sources.own_tables import OwnTable
from chromantis_assets.sources.planning import IngestPlan, reading_hub, require_hubs
from chromantis_assets.sources.release_tables import TableFile
from chromantis_assets.storage.files import digest, discard
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.in_use import in_use
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.threads import in_threads

log = logging.getLogger(__name__)
SOURCES_AT_ONCE = 3  # each holds its whole history in memory


def check_tables(plan: IngestPlan) -> None:
    """Refuse a corrupt table before anything is written to the home."""
    store = Store(plan.home)

    def check(file: TableFile) -> None:
        file.check(Batch(store, file.source.name, plan.sources.priorities[file.source.name], dating=file.source))

    list(in_threads(check, plan.required_files(), SOURCES_AT_ONCE))


def ingest(plan: IngestPlan, clock: Clock = wall_clock) -> list[IngestSummary]:
    """Store what the plan's sources have that the home lacks, and return a summary for each source.

    Nothing is stored until the hubs, the mirror and the targets' tables are read, so a failure changes no table.
    The web services, the FluView exports and the user's other tables are optional: their failures are notices in
    the summaries. So is that of a hub which the home has read before, as long as another hub answers.
    """
    home = plan.home
    store = Store(home)

    def new_batch(name: str, partial: bool = False) -> Batch:
        dating = plan.sources.dating_of(name)
        return Batch(store, name, plan.sources.priorities[name], clock, partial=partial, dating=dating)

    with _only_ingest(store):
        for notice in plan.notices:
            log.info("%s", notice)
        readings = [ServiceReading(service, plan.public_signals, new_batch) for service in plan.services]
        try:
            for reading in readings:
                reading.start()
            batches = [*_read_required(plan, new_batch), *_read_optional_tables(plan, new_batch)]
            store.remove_unfinished()
            home.save_locations()
            summaries = [batch.commit() for batch in batches]
            add_listed_locations(store, [hub for hub, _ in plan.hubs])
            home.remember(mirror=str(plan.mirror) if plan.mirror else None)
            store.publish_catalog()
            store.record_hashes()
            for optional in _optional_batches(plan, readings, new_batch):
                summaries += [batch.commit() for batch in optional]
                store.publish_catalog()
                store.record_hashes()
        finally:
            for reading in readings:
                reading.cancelled.set()
    _log_news(summaries)
    return summaries


def repair(home: Home) -> None:
    """Set aside the batches that do not match their hashes. The next ingest then finds their inputs unread."""
    store = Store(home)
    with _only_ingest(store):
        store.set_aside_damaged()


@contextmanager
def _only_ingest(store: Store) -> Iterator[None]:
    store.folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(store.folder / "ingest.lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another ingest to finish")
        held = lock.acquire()
    with held, in_use(store.home):
        yield


def _read_required(plan: IngestPlan, new_batch: Callable[..., Batch]) -> list[Batch]:
    in_use = {url: Lock() for _, url in plan.hubs}  # hubs in one repository share its copy

    def read_file(file: TableFile) -> Batch:
        file.add_to(batch := new_batch(file.source.name, partial=isinstance(file, OwnTable)))
        return batch

    def read_hub(hub: HubSource, url: str) -> Batch:
        log.info("Reading the %s hub", hub.name)
        try:
            with reading_hub(hub, url), in_use[url]:
                return _read_hub(hub, url, plan.home.paths.git_copies / digest(url), new_batch)
        except ChromantisError as error:
            (empty := new_batch(hub.name)).summary.hub_failure = str(error)
            return empty

    if files := plan.required_files():
        log.info("Reading %d %s", len(files), "tables" if len(files) > 1 else "table")
    readers = [*(partial(read_hub, *found) for found in plan.hubs), *(partial(read_file, file) for file in files)]
    batches = list(in_threads(lambda read: read(), readers, SOURCES_AT_ONCE))
    require_hubs(plan, {batch.source: failure for batch in batches if (failure := batch.summary.hub_failure)})
    return batches


def _read_hub(hub: HubSource, url: str, copy: Path, new_batch: Callable[..., Batch]) -> Batch:
    """The hub has just answered, so after a failure the local copy is the first suspect."""
    had_copy = copy.exists()
    try:
        ingest_hub(hub, open_repository(url, copy), batch := new_batch(hub.name))
    except GitFailure:
        if not had_copy:
            raise
        discard(copy)
        return _read_hub(hub, url, copy, new_batch)
    return batch


def _optional_batches(
    plan: IngestPlan, readings: list[ServiceReading], new_batch: Callable[..., Batch]
) -> Iterator[list[Batch]]:
    """The batches of one host at a time, so that each is stored without waiting for the next."""
    if exports := read_exports(plan, new_batch):
        yield exports
    for reading in readings:
        reading.join()
        yield list(reading.batches.values())


def _read_optional_tables(plan: IngestPlan, new_batch: Callable[..., Batch]) -> Iterator[Batch]:
    for table in (table for table in plan.own_files() if not table.is_required):
        batch = new_batch(table.source.name, partial=True)
        try:
            table.add_to(batch)
        except ChromantisError as error:
            batch.summary.notices.append(f"{table.source.name} was not read: {error}")
        yield batch


def _log_news(summaries: list[IngestSummary]) -> None:
    news = [summary for summary in summaries if summary.releases or summary.forecast_files or summary.set_aside]
    for summary in news:
        files = f", {summary.forecast_files} forecast files" if summary.forecast_files else ""
        log.info("%s: %d new releases of a signal%s", summary.source, summary.releases, files)
        for reason in summary.set_aside:
            log.warning("  Set aside %s", reason)
    if not news:
        log.info("No new release.")
    for summary in summaries:
        if summary.hub_failure:
            log.warning("%s The other hubs were read.", summary.hub_failure)
        for notice in summary.notices:
            log.warning("Notice: %s", notice)
