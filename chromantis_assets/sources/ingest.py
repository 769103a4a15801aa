"""Loading whatever the sources have that the store lacks."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Lock

from filelock import FileLock, Timeout

from chromantis_assets.files import digest, remove, temporary_name
from chromantis_assets.home import Home
from chromantis_assets.sources.batch import Batch, Clock, IngestSummary, wall_clock
from chromantis_assets.sources.declared import (
    Delphi,
    HubSource,
    Socrata,
    Sources,
    TableSource,
    check_against_problem,
    declared_sources,
    published_signals,
)
from chromantis_assets.sources.git import GitFailure, Repository, check_reachable, without_credentials
from chromantis_assets.sources.hub_history import ingest_hub
from chromantis_assets.sources.live import ServiceReading
from chromantis_assets.sources.location_tables import with_locations
from chromantis_assets.sources.own_tables import OwnTable
from chromantis_assets.sources.release_tables import TableFile
from chromantis_assets.warehouse.store import Store
from chromantis_models.exceptions import ChromantisError
from chromantis_models.problem import LOCAL_HUB, Problem
from chromantis_models.threads import in_threads

log = logging.getLogger(__name__)
SOURCES_AT_ONCE = 3  # each holds its whole history in memory


@dataclass(frozen=True)
class IngestPlan:
    home: Home  # with the locations that it is about to store
    sources: Sources
    mirror: Path | None
    hubs: list[tuple[HubSource, str]]  # with the URL or bundle to read
    tables: list[TableSource]  # the mirror's
    notices: list[str]

    @property
    def services(self) -> list[Socrata | Delphi]:
        """An ingest from a mirror asks none."""
        both: list[Socrata | Delphi] = [self.sources.socrata, self.sources.delphi]
        return [service for service in both if service.enabled and self.mirror is None]

    def required_files(self) -> list[TableFile]:
        of_mirror = [TableFile(table, self.mirror) for table in self.tables if self.mirror]
        return [*of_mirror, *(table for table in self.own_files() if table.is_required)]

    def own_files(self) -> list[OwnTable]:
        return [OwnTable(table, self.home, self.sources) for table in self.sources.tables]


def plan_ingest(home: Home, mirror: Path | None) -> IngestPlan:
    """Find the sources that the home's problem needs, and see that the hubs answer. Writes nothing."""
    _ = home.settings  # refuses a home in a newer format
    sources = declared_sources(home)
    home = with_locations(home, sources.locations)
    check_against_problem(sources, home)
    hubs = [(hub, _located(hub.url, home)) for hub in sources.hubs if hub.name in home.problem.hubs]
    plan = IngestPlan(home, sources, None, hubs, [], [])
    if mirror:
        plan = _from_mirror(plan, mirror)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda found: _check_answers(*found), plan.hubs))
    return plan


def _located(url: str, home: Home) -> str:
    """A path is relative to the file that gives it."""
    return url if ":" in url else str(home.path / Path(url).expanduser())


def _public_signals(problem: Problem) -> list[str]:
    """A target without a hub is the user's own, whatever its name."""
    own = [target.name for target in problem.targets if target.hub == LOCAL_HUB]
    return [name for name in published_signals(problem) if name not in own]


def _from_mirror(plan: IngestPlan, mirror: Path) -> IngestPlan:
    """A hub of the user's that is a local folder needs no bundle."""
    if not mirror.is_dir():
        raise ChromantisError(
            f"The mirror {mirror} is not a folder. Pass --mirror a folder that holds hubs/ and data/, "
            "or --public to read the public sources."
        )
    wanted = set(_public_signals(plan.home.problem))
    tables = {mirror / table.path: table for table in plan.sources.mirror_tables if wanted & set(table.signals)}
    local = [(hub, url) for hub, url in plan.hubs if ":" not in url and not hub.bundle(mirror).is_file()]
    bundles = {hub.bundle(mirror): hub for hub, url in plan.hubs if (hub, url) not in local}
    absent = [path for path in (*bundles, *tables) if not path.is_file()]
    if absent and absent == [*bundles, *tables] and not local:
        raise ChromantisError(
            f"The mirror {mirror} holds none of the files that Chromantis reads, such as "
            f"{absent[0].relative_to(mirror)}. Pass --mirror the folder that holds hubs/ and data/."
        )
    return replace(
        plan,
        mirror=mirror,
        hubs=[(hub, str(path)) for path, hub in bundles.items() if path not in absent] + local,
        tables=[table for path, table in tables.items() if path not in absent],
        notices=[f"Not in the mirror, so skipped: {', '.join(path.name for path in absent)}."] * bool(absent),
    )


def _check_answers(hub: HubSource, url: str) -> None:
    with _reading_hub(hub, url):
        check_reachable(url)


@contextmanager
def _reading_hub(hub: HubSource, url: str) -> Iterator[None]:
    try:
        yield
    except GitFailure as error:
        if url.endswith(".bundle"):
            remedy = "Copy the bundle again"
        elif any(url == built_in.url for built_in in declared_sources().hubs):
            remedy = "Check the network, or pass --mirror a local copy"
        else:
            remedy = "Check its url in the home's sources.toml"
        message = f"Cannot read the {hub.name} hub at {url} ({error}). {remedy}."
        raise ChromantisError(without_credentials(message)) from None


def check_tables(plan: IngestPlan) -> None:
    """Refuse a corrupt table before anything is written to the home."""
    store = Store(plan.home)

    def check(file: TableFile) -> None:
        file.check(Batch(store, file.source.name, plan.sources.priorities[file.source.name]))

    list(in_threads(check, plan.required_files(), SOURCES_AT_ONCE))


def ingest(plan: IngestPlan, clock: Clock = wall_clock) -> list[IngestSummary]:
    """Nothing is stored until the hubs, the mirror and the targets' tables are read, so a failure changes no table.

    The web services and the user's other tables are optional: their failures are notices in the summaries.
    """
    home = plan.home
    store = Store(home)

    def new_batch(name: str, partial: bool = False) -> Batch:
        return Batch(store, name, plan.sources.priorities[name], clock, partial=partial)

    with _only_ingest(store):
        for notice in plan.notices:
            log.info("%s", notice)
        readings = [ServiceReading(service, _public_signals(home.problem), new_batch) for service in plan.services]
        try:
            for reading in readings:
                reading.start()
            batches = [*_read_required(plan, new_batch), *_read_optional_tables(plan, new_batch)]
            store.remove_unfinished()
            home.save_locations()
            summaries = [batch.commit() for batch in batches]
            home.remember(mirror=str(plan.mirror) if plan.mirror else None)
            store.publish_catalog()
            store.record_hashes()
            for reading in readings:
                reading.join()
                summaries += [batch.commit() for batch in reading.batches.values()]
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
    with held:
        yield


def _read_required(plan: IngestPlan, new_batch: Callable[..., Batch]) -> Iterator[Batch]:
    in_use = {url: Lock() for _, url in plan.hubs}  # hubs in one repository share its copy

    def read_file(file: TableFile) -> Batch:
        file.add_to(batch := new_batch(file.source.name, partial=isinstance(file, OwnTable)))
        return batch

    def read_hub(hub: HubSource, url: str) -> Batch:
        log.info("Reading the %s hub", hub.name)
        with _reading_hub(hub, url), in_use[url]:
            return _read_hub(hub, url, plan.home.path / "cache" / "git" / digest(url), new_batch)

    if files := plan.required_files():
        log.info("Reading %d table%s", len(files), "s" * (len(files) > 1))
    readers = [*(partial(read_hub, *found) for found in plan.hubs), *(partial(read_file, file) for file in files)]
    return in_threads(lambda read: read(), readers, SOURCES_AT_ONCE)


def _read_hub(hub: HubSource, url: str, copy: Path, new_batch: Callable[..., Batch]) -> Batch:
    """The hub has just answered, so after a failure the local copy is the first suspect."""
    had_copy = copy.exists()
    try:
        ingest_hub(hub, Repository(url, copy), batch := new_batch(hub.name))
    except GitFailure:
        if not had_copy:
            raise
        remove(copy.rename(temporary_name(copy)))
        return _read_hub(hub, url, copy, new_batch)
    return batch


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
        for notice in summary.notices:
            log.warning("Notice: %s", notice)
