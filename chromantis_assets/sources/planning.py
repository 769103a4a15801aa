"""Which sources an ingest is to read, and whether they are there."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from chromantis_assets.sources.declared import (
    Delphi,
    ExportSource,
    HubSource,
    LocalAreas,
    Socrata,
    Sources,
    TableSource,
    declared_sources,
)
from chromantis_assets.sources.git import GitFailure, check_reachable, without_credentials
from chromantis_assets.sources.local_areas import fetch_areas
from chromantis_assets.sources.location_tables import with_locations
from chromantis_assets.sources.own_tables import OwnTable
from chromantis_assets.sources.problem_fit import check_against_problem, public_signals
from chromantis_assets.sources.release_tables import TableFile
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.exceptions import ChromantisError


@dataclass(frozen=True)
class IngestPlan:
    """The sources that one ingest is to read, with where each was found."""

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

    @property
    def public_signals(self) -> list[str]:
        """The problem's signals that the public sources, or a mirror, are asked for."""
        return public_signals(self.home.problem, self.sources)

    @property
    def exports(self) -> list[ExportSource]:
        """The FluView exports that the problem uses. A mirror has them as tables of its own."""
        fluview, wanted = self.sources.fluview, set(self.public_signals)
        if self.mirror or not fluview.enabled:
            return []
        return [e for e in fluview.sources if e.enabled and wanted & set(self.sources.layout_of(e).signals)]

    def required_files(self) -> list[TableFile]:
        """The tables without which the ingest fails: the mirror's, and the user's that give a target."""
        of_mirror = [TableFile(table, self.mirror) for table in self.tables if self.mirror]
        return [*of_mirror, *(table for table in self.own_files() if table.is_required)]

    def own_files(self) -> list[OwnTable]:
        """All of the user's tables, required or not."""
        return [OwnTable(table, self.home, self.sources) for table in self.sources.tables]


def plan_ingest(home: Home, mirror: Path | None) -> IngestPlan:
    """Find the sources that the home's problem needs, and see that the hubs answer. Stores no release."""
    _ = home.settings  # refuses a home in a newer format
    sources = declared_sources(home)
    notices: list[str] = []
    home = with_locations(home, sources.locations, notices)
    if sources.local_areas:
        home, sources, of_areas = _with_local_areas(home, sources, sources.local_areas, mirror)
        notices += of_areas
    check_against_problem(sources, home)
    hubs = [(hub, located(hub.url, home)) for hub in sources.hubs_of(home.problem)]
    plan = IngestPlan(home, sources, None, hubs, [], notices)
    if mirror:
        plan = _from_mirror(plan, mirror)
    with ThreadPoolExecutor() as pool:
        failures = dict(pool.map(lambda found: (found[0].name, _failure_to_answer(*found)), plan.hubs))
    require_hubs(plan, {hub: failure for hub, failure in failures.items() if failure})
    return plan


def _with_local_areas(
    home: Home, sources: Sources, declared: LocalAreas, mirror: Path | None
) -> tuple[Home, Sources, list[str]]:
    """The home with the areas as its locations, and the sources with the day on which their table came out."""
    if not (hub := next((hub for hub in sources.hubs if hub.name == declared.hub), None)):
        raise ChromantisError(f"[local_areas] names the hub {declared.hub!r}. Declare it under [[hubs]].")
    is_mirrored = mirror and (hub.bundle(mirror).is_file() or not declared.url)
    url = str(hub.bundle(mirror)) if mirror and is_mirrored else located(declared.url or hub.url, home)
    with reading_hub(hub, url):
        found = fetch_areas(home, declared, url)
    tables = (
        table.model_copy(update={"exported_on": table.day_of(found.published_at)})
        if table.path == declared.saved_as
        else table
        for table in sources.tables
    )
    dated = sources.model_copy(update={"tables": tuple(tables)})
    return replace(home, unsaved_locations=found.problem_fields), dated, [found.notice]


def require_hubs(plan: IngestPlan, failures: dict[str, str]) -> None:
    """Raise a hub's failure, unless the home has read that hub before and another can be read now."""
    for hub, failure in failures.items():
        if len(failures) == len(plan.hubs) or not Store(plan.home).has_read(hub):
            raise ChromantisError(failure)


def located(url: str, home: Home) -> str:
    """A repository's URL or full path. A path is relative to the file that gives it."""
    return url if ":" in url else str(home.paths.given(url))


def _from_mirror(plan: IngestPlan, mirror: Path) -> IngestPlan:
    """A hub of the user's that is a local folder needs no bundle."""
    if not mirror.is_dir():
        raise ChromantisError(
            f"The mirror {mirror} is not a folder. Pass --mirror a folder that holds hubs/ and data/, "
            "or --public to read the public sources."
        )
    wanted = set(plan.public_signals)
    tables = {mirror / table.path: table for table in plan.sources.mirror_tables if wanted & set(table.signals)}
    local = [(hub, url) for hub, url in plan.hubs if ":" not in url and not hub.bundle(mirror).is_file()]
    bundles = {hub.bundle(mirror): hub for hub, url in plan.hubs if (hub, url) not in local}
    absent = [path for path in (*bundles, *tables) if not path.is_file()]
    if absent and absent == [*bundles, *tables] and not local:
        raise ChromantisError(
            f"The mirror {mirror} holds none of the files that Chromantis reads, such as "
            f"{absent[0].relative_to(mirror)}. Pass --mirror the folder that holds hubs/ and data/."
        )
    skipped = ", ".join(path.name for path in absent)
    return replace(
        plan,
        mirror=mirror,
        hubs=[(hub, str(path)) for path, hub in bundles.items() if path not in absent] + local,
        tables=[table for path, table in tables.items() if path not in absent],
        notices=plan.notices + ([f"Not in the mirror, so skipped: {skipped}."] if absent else []),
    )


def _failure_to_answer(hub: HubSource, url: str) -> str | None:
    try:
        with reading_hub(hub, url):
            check_reachable(url)
    except ChromantisError as error:
        return str(error)
    return None


@contextmanager
def reading_hub(hub: HubSource, url: str) -> Iterator[None]:
    """A context in which a failure of git becomes an error that names the hub and a remedy."""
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
