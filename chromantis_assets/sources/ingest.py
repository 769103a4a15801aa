"""Loading whatever the sources have that the store lacks."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from chromantis_assets.files import digest
from chromantis_assets.home import Home
from chromantis_assets.sources.batch import Batch, Clock, IngestSummary, wall_clock
from chromantis_assets.sources.declared import (
    Delphi,
    HubSource,
    Socrata,
    Sources,
    TableSource,
    declared_sources,
    published_signals,
)
from chromantis_assets.sources.git import GitFailure, Repository, check_reachable, without_credentials
from chromantis_assets.sources.hub_history import ingest_hub
from chromantis_assets.sources.live import ServiceReading
from chromantis_assets.sources.release_tables import TableFile
from chromantis_assets.warehouse.store import Store
from chromantis_models.exceptions import ChromantisError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IngestPlan:
    mirror: Path | None
    hubs: list[tuple[HubSource, str]]  # with the URL or bundle to read
    tables: list[TableSource]  # the mirror's
    notices: list[str]
    sources: Sources = field(default_factory=declared_sources)

    @property
    def services(self) -> list[Socrata | Delphi]:
        """An ingest from a mirror asks none."""
        both: list[Socrata | Delphi] = [self.sources.socrata, self.sources.delphi]
        return [service for service in both if service.enabled and self.mirror is None]

    def mirror_files(self) -> Iterator[TableFile]:
        for table in self.tables:
            assert self.mirror is not None
            yield TableFile(table, self.mirror, "Correct the file, or take it out of the mirror")


def plan_ingest(mirror: Path | None, home: Home | None = None) -> IngestPlan:
    """Find the sources, with the changes in the home's `sources.toml`, and see that the hubs answer. Writes nothing."""
    sources = declared_sources(home)
    if mirror is None:
        plan = IngestPlan(None, [(hub, _located(hub.url, home)) for hub in sources.hubs], [], [], sources)
    else:
        plan = _plan_mirror(mirror, sources)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda found: _check_answers(*found), plan.hubs))
    return plan


def _located(url: str, home: Home | None) -> str:
    """A path is relative to the file that gives it."""
    return url if ":" in url or home is None else str(home.path / Path(url).expanduser())


def _plan_mirror(mirror: Path, sources: Sources) -> IngestPlan:
    if not mirror.is_dir():
        raise ChromantisError(
            f"The mirror {mirror} is not a folder. Pass --mirror a folder that holds hubs/ and data/, "
            "or --public to read the public sources."
        )
    paths = [hub.bundle(mirror) for hub in sources.hubs] + [mirror / table.path for table in sources.mirror_tables]
    absent = [path for path in paths if not path.is_file()]
    if absent == paths:
        raise ChromantisError(
            f"The mirror {mirror} holds none of the files that Chromantis reads, such as "
            f"{paths[0].relative_to(mirror)}. Pass --mirror the folder that holds hubs/ and data/."
        )
    return IngestPlan(
        mirror,
        [(hub, str(hub.bundle(mirror))) for hub in sources.hubs if hub.bundle(mirror) not in absent],
        [table for table in sources.mirror_tables if mirror / table.path not in absent],
        [f"Not in the mirror, so skipped: {', '.join(path.name for path in absent)}."] if absent else [],
        sources,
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


def check_mirror_tables(home: Home, plan: IngestPlan) -> None:
    """Refuse a corrupt table before anything is written to the home."""
    for file in plan.mirror_files():
        file.check(Batch(Store(home), file.source.name, plan.sources.priorities[file.source.name]))


def ingest(home: Home, plan: IngestPlan, clock: Clock = wall_clock) -> list[IngestSummary]:
    """Nothing is stored until the hubs and the mirror have been read, so their failure changes no table.

    The web services and the user's own tables are optional: their failures are notices in the summaries.
    """
    store = Store(home)

    def new_batch(name: str, partial: bool = False) -> Batch:
        return Batch(store, name, plan.sources.priorities[name], clock, partial=partial)

    with _only_ingest(store):
        for notice in plan.notices:
            log.info("%s", notice)
        readings = [ServiceReading(service, published_signals(home.problem), new_batch) for service in plan.services]
        try:
            for reading in readings:
                reading.start()
            batches = [*_read_required(home, plan, new_batch), *_read_own_tables(home, plan, new_batch)]
            store.remove_unfinished()
            summaries = [batch.commit() for batch in batches]
            home.remember(mirror=str(plan.mirror) if plan.mirror else None)
            store.publish_catalog()
            for reading in readings:
                reading.join()
                summaries += [batch.commit() for batch in reading.batches.values()]
                store.publish_catalog()
        finally:
            for reading in readings:
                reading.cancelled.set()
    _log_news(summaries)
    return summaries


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


def _read_required(home: Home, plan: IngestPlan, new_batch: Callable[..., Batch]) -> Iterator[Batch]:
    if plan.tables:
        log.info("Reading %d tables", len(plan.tables))
    for file in plan.mirror_files():
        file.add_to(batch := new_batch(file.source.name))
        yield batch
    for hub, url in plan.hubs:
        log.info("Reading the %s hub", hub.name)
        with _reading_hub(hub, url):
            ingest_hub(hub, Repository(url, home.path / "cache" / "git" / digest(url)), batch := new_batch(hub.name))
        yield batch


def _read_own_tables(home: Home, plan: IngestPlan, new_batch: Callable[..., Batch]) -> Iterator[Batch]:
    for table in plan.sources.tables:
        batch = new_batch(table.name, partial=True)
        try:
            TableFile(table, home.path, "Correct the file, or its entry in sources.toml").add_to(batch)
        except ChromantisError as error:
            batch.summary.notices.append(f"{table.name} was not read: {error}")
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
