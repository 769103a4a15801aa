"""Loading whatever the sources have that the store lacks."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from chromantis_assets.files import digest
from chromantis_assets.home import Home
from chromantis_assets.sources.batch import Batch, IngestSummary
from chromantis_assets.sources.declared import HubSource, TableSource, declared_sources
from chromantis_assets.sources.git import GitFailure, Repository, check_reachable
from chromantis_assets.sources.hub_history import ingest_hub
from chromantis_assets.sources.release_tables import ingest_table
from chromantis_assets.warehouse.store import Store
from chromantis_models.exceptions import ChromantisError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IngestPlan:
    mirror: Path | None
    hubs: list[tuple[HubSource, str]]  # with the URL or bundle to read
    tables: list[TableSource]
    notices: list[str]


def plan_ingest(mirror: Path | None) -> IngestPlan:
    """Find the sources and see that they answer. Writes nothing."""
    sources = declared_sources()
    if mirror is None:
        names = ", ".join(table.name for table in sources.tables)
        notice = f"Skipped {names}: these archives of past releases are read from a mirror only."
        plan = IngestPlan(None, [(hub, hub.url) for hub in sources.hubs], [], [notice])
    else:
        plan = _plan_mirror(mirror)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda found: _check_answers(*found), plan.hubs))
    return plan


def _plan_mirror(mirror: Path) -> IngestPlan:
    sources = declared_sources()
    if not mirror.is_dir():
        raise ChromantisError(
            f"The mirror {mirror} is not a folder. Pass --mirror a folder that holds hubs/ and data/, "
            "or --public to read the hubs on GitHub."
        )
    paths = [hub.bundle(mirror) for hub in sources.hubs] + [mirror / table.path for table in sources.tables]
    absent = [path for path in paths if not path.is_file()]
    if absent == paths:
        raise ChromantisError(
            f"The mirror {mirror} holds none of the files that Chromantis reads, such as "
            f"{paths[0].relative_to(mirror)}. Pass --mirror the folder that holds hubs/ and data/."
        )
    return IngestPlan(
        mirror,
        [(hub, str(hub.bundle(mirror))) for hub in sources.hubs if hub.bundle(mirror) not in absent],
        [table for table in sources.tables if mirror / table.path not in absent],
        [f"Not in the mirror, so skipped: {', '.join(path.name for path in absent)}."] if absent else [],
    )


def _check_answers(hub: HubSource, url: str) -> None:
    try:
        check_reachable(url)
    except GitFailure as error:
        raise _unreadable(hub, url, error) from None


def _unreadable(hub: HubSource, url: str, error: GitFailure) -> ChromantisError:
    remedy = "Check the network, or pass --mirror a local copy" if url == hub.url else "Copy the bundle again"
    return ChromantisError(f"Cannot read the {hub.name} hub at {url} ({error}). {remedy}.")


def ingest(home: Home, plan: IngestPlan) -> list[IngestSummary]:
    """Nothing is stored until every source has been read, so a source that fails changes no table."""
    store = Store(home)
    store.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(store.folder / "ingest.lock"):
        for notice in plan.notices:
            log.info("%s", notice)
        batches = []
        for hub, url in plan.hubs:
            log.info("Reading the %s hub", hub.name)
            batches.append(Batch(store, hub.name, priority=0))
            try:
                ingest_hub(hub, Repository(url, home.path / "cache" / "git" / digest(url)), batches[-1])
            except GitFailure as error:
                raise _unreadable(hub, url, error) from None
        if plan.tables:
            log.info("Reading %d tables", len(plan.tables))
        for table in plan.tables:
            assert plan.mirror is not None
            batches.append(Batch(store, table.name, priority=1 + declared_sources().tables.index(table)))
            ingest_table(table, plan.mirror, batches[-1])
        summaries = [batch.commit() for batch in batches]
        store.publish_catalog()
        home.remember(mirror=str(plan.mirror) if plan.mirror else None)
    _log_news(summaries)
    return summaries


def _log_news(summaries: list[IngestSummary]) -> None:
    news = [summary for summary in summaries if summary.releases or summary.forecast_files]
    for summary in news:
        files = f", {summary.forecast_files} forecast files" if summary.forecast_files else ""
        log.info("%s: %d new releases of a signal%s", summary.source, summary.releases, files)
        for reason in summary.set_aside:
            log.warning("  Set aside %s", reason)
    if not news:
        log.info("No new release.")
