"""The declaration of each source: where it is, and what is read from it."""

from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from chromantis_assets.sources.layouts import Daily, FileLayout, Headers, Layout, LocationTable
from chromantis_assets.storage.clock import Dating, Timetable
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import SOURCES_FILE
from chromantis_models.core.config import Config, read_toml
from chromantis_models.core.problem import LOCAL_HUB, Problem, Target

BUILT_IN = Path(__file__).with_name("sources.toml")
# Lower ranks first. Each kind has a range of its own, so that one more source changes no other kind's ranks.
FIRST_PRIORITY = {"mirror": 1, "delphi": 100, "socrata": 200, "fluview": 250, "own": 300}
OWN_REMEDY = "Correct the file, or its entry in sources.toml"

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]{0,79}$")]  # becomes part of a path


class ReleaseTimes(Config):
    """A table that gives the exact time of releases that the data knows by day only."""

    path: str
    day: str
    time: str


class LocalAreas(Config):
    """The entry `[local_areas]`: where NSSP's file of health service areas is, and the county that the home serves."""

    county: str | None = None
    hub: Name = "covid"  # the built-in hub whose repository has the file
    url: str | None = None  # of another copy of that repository
    path: str = "auxiliary-data/nssp-raw-data/latest.parquet"
    saved_as: str = "local-areas.parquet"  # the home's table of the newest values, for an entry of `[[tables]]`


class TableSource(Timetable, FileLayout):
    """A file that is a source by itself: one of the user's `[[tables]]`, or of a mirror's."""

    name: Name
    release_times: ReleaseTimes | None = None
    exported_on: date | None = None
    assume_on_time: bool | None = None  # show rounds without an export the newest values
    changes_only: bool | None = None  # whether a row that a release lacks stands; by default, as the release shows


class HubSource(Dating):
    """A hub's git repository: its files of target data, and the models whose forecasts are read."""

    name: Name
    url: str
    ensemble: Name | None = None
    baseline: Name | None = None
    other_models: tuple[Name, ...] = ()
    target_files: tuple[FileLayout, ...] = ()
    adds_locations: bool = False  # each ingest adds to the problem those that the hub has begun to list
    # The entry is known to be right, and the hub's files to be in our terms and about the states. So a fault in
    # one is the hub's: it is set aside, and stops no ingest.
    is_vetted: bool = False

    @model_validator(mode="before")
    @classmethod
    def _files_are_dated_as_the_hub_is(cls, fields: Any) -> Any:
        files = fields.get("target_files") if isinstance(fields, dict) else None
        if not (isinstance(files, list) and all(isinstance(file, dict) for file in files)):
            return fields
        dating = {name: fields[name] for name in Dating.model_fields if name in fields}
        return fields | {"target_files": [dating | file for file in files]}

    @property
    def model_roles(self) -> dict[str, str]:
        """The role, "ensemble", "baseline" or "model", of each model that is read, by its name."""
        roles = dict.fromkeys(self.other_models, "model") | {self.ensemble: "ensemble", self.baseline: "baseline"}
        return {model: role for model, role in roles.items() if model}

    def bundle(self, mirror: Path) -> Path:
        """Where a mirror keeps the hub's git bundle."""
        return mirror / "hubs" / f"{self.name}.bundle"


class SocrataSource(Layout):
    """One or more of Socrata's datasets. Columns go by their field names or their display names."""

    name: Name
    enabled: bool = True
    datasets: tuple[Name, ...] = Field(min_length=1)  # an update of any of them is a release of the source
    median_of_sites: bool = False  # a location has a row for each of its sites, and its value is their median


class DelphiSource(Dating):
    """Some signals of one of Delphi's sources."""

    name: Name
    enabled: bool = True
    source: str
    values: dict[str, str] = Field(min_length=1)  # Delphi's signal -> ours; of several, the first that it offers
    national_values: dict[str, str] | None = None  # where the nation has signals of its own
    geo_types: tuple[str, ...] = ()  # one request for each; by default, one request for all
    national_name: Headers = ("us",)  # its geo_values, besides any row whose geo_type is the nation
    state_names: dict[str, str] = Field(default_factory=dict)  # a state -> the geo_value that is read in its place
    extra_keys: dict[str, str] = Field(default_factory=lambda: {"age_group": "all"})  # those that the source has
    revisions: bool = True  # false fetches the current values only
    daily: Daily | None = None
    percent: bool = False

    @property
    def signals(self) -> list[str]:
        """Our names for the signals that it gives, of the states or of the nation."""
        return list(dict.fromkeys([*self.values.values(), *(self.national_values or {}).values()]))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.daily and self.revisions:
            raise ValueError("a `daily` source needs `revisions = false`")
        if not self.revisions and not self.geo_types:
            raise ValueError("`revisions = false` needs `geo_types`")
        return self


class Service(Config):
    """A web service's address, its token, and how long to wait for it."""

    url: str = Field(pattern=r"^https?://[^/@?#\s]+(/[^?#\s]*)?$")
    enabled: bool = True
    token_variable: str
    token_header: str
    timeout_seconds: float = Field(60, gt=0)  # of silence
    first_retry_seconds: float = Field(1, gt=0)  # doubles with each retry
    first_load_wait_seconds: float = Field(75, ge=0)  # in all, for sources of which nothing is stored yet
    update_wait_seconds: float = Field(10, ge=0)  # in all, for the others


class Socrata(Service):
    """The table `[socrata]`: the service, and the datasets that are read from it."""

    page_rows: int = Field(50_000, ge=1, le=50_000)
    sources: tuple[SocrataSource, ...]


class Delphi(Service):
    """The table `[delphi]`: the service, and the signals that are read from it."""

    paged: bool = False
    sources: tuple[DelphiSource, ...]


class ExportSource(Config):
    """A table in one of FluView's zip files."""

    name: Name
    enabled: bool = True
    path: str  # of the zip file, in the repository
    member: str  # a pattern with wildcards for the table's file name, in any case
    mirror_table: Name  # the mirror's table that is laid out in the same way


class FluView(Config):
    """A git repository that keeps FluView's exports."""

    url: str
    enabled: bool = True
    timeout_seconds: int = Field(60, gt=0)  # for each of two downloads
    sources: tuple[ExportSource, ...]


class Sources(Config):
    """Every source that a home can read."""

    hubs: tuple[HubSource, ...]
    socrata: Socrata
    delphi: Delphi
    fluview: FluView
    mirror_tables: tuple[TableSource, ...]
    tables: tuple[TableSource, ...] = ()  # the user's own
    locations: LocationTable | None = None
    local_areas: LocalAreas | None = None

    def hubs_of(self, problem: Problem) -> list[HubSource]:
        """The repositories of the problem's hubs. There are none if its targets all come from the user's tables."""
        return [hub for hub in self.hubs if hub.name in problem.hubs]

    def dating_of(self, name: str) -> Dating:
        """How the named source's days become instants."""
        kinds = (self.hubs, self.mirror_tables, self.delphi.sources, self.socrata.sources, self.tables)
        by_name: dict[str, Dating] = {source.name: source for sources in kinds for source in sources}
        return (by_name | {export.name: self.layout_of(export) for export in self.fluview.sources})[name]

    def hub_publishes(self, target: Target) -> bool:
        """Whether the target's own hub has a file of its data."""
        return any(target.name in file.signals for h in self.hubs if h.name == target.hub for file in h.target_files)

    def layout_of(self, export: ExportSource) -> TableSource:
        """The layout of an export's table."""
        return next(table for table in self.mirror_tables if table.name == export.mirror_table)

    @property
    def priorities(self) -> dict[str, int]:
        """Each source's rank. Where two give a value, that of the lower rank stands."""
        kinds = {
            "mirror": [source.name for source in self.mirror_tables],
            "delphi": [source.name for source in self.delphi.sources],
            "socrata": [source.name for source in self.socrata.sources],
            "fluview": [source.name for source in self.fluview.sources],
            "own": [source.name for source in self.tables],
        }
        ranked = {name: rank for kind, names in kinds.items() for rank, name in enumerate(names, FIRST_PRIORITY[kind])}
        return ranked | {hub.name: 0 for hub in self.hubs}

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        live = (self.delphi.sources, self.socrata.sources, self.fluview.sources)
        kinds = (self.hubs, self.mirror_tables, *live, self.tables)
        names = [source.name.casefold() for sources in kinds for source in sources]
        if any(hub.name == LOCAL_HUB for hub in self.hubs):
            raise ValueError(f"the hub name {LOCAL_HUB!r} is taken by targets without a hub; give yours another")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two sources are named {repeated[0]!r}; give yours another name")
        return self

    @model_validator(mode="after")
    def _exports_have_layouts(self) -> Self:
        names = [table.name for table in self.mirror_tables]
        if unknown := [export.mirror_table for export in self.fluview.sources if export.mirror_table not in names]:
            raise ValueError(f"there is no mirror_table {unknown[0]!r}; choose one of {', '.join(names)}")
        return self


@cache
def _built_in() -> Sources:
    return Sources.from_file(BUILT_IN)


def declared_sources(home: Home | None = None) -> Sources:
    """The built-in sources, with the changes and additions of the home's `sources.toml`."""
    if home is None or not (own := home.paths.to_read(SOURCES_FILE)).exists():
        return _built_in()
    fields = _merged(read_toml(BUILT_IN), changes := read_toml(own))
    if switch := _take_delphi_wastewater(fields):
        fields = _merged(_merged(fields, switch), {"socrata": changes.get("socrata", {})})
    return Sources.from_fields(fields, str(own))


def _take_delphi_wastewater(fields: dict[str, Any]) -> dict[str, Any] | None:
    """Delphi has no wastewater by state, so an entry that switches it on or off does that to Socrata's."""
    match fields["delphi"]:
        case {"sources": list(entries)}:
            for entry in entries:
                if isinstance(entry, dict) and entry.get("name") == "delphi-wastewater":
                    entries.remove(entry)
                    moved = {"name": "socrata-wastewater", "enabled": entry.get("enabled", False)}
                    return {"socrata": {"sources": [moved]}}
    return None


def _merged(built_in: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """An entry with a built-in source's name replaces the fields that it gives. Any other entry is added."""
    merged = built_in | own
    for key in built_in.keys() & own.keys():
        base, change = built_in[key], own[key]
        if isinstance(base, dict) and isinstance(change, dict):
            merged[key] = _merged(base, change)
        elif isinstance(base, list) and isinstance(change, list) and all(isinstance(e, dict) for e in change):
            entries = {entry["name"]: entry for entry in base}
            for entry in change:
                entries[str(entry.get("name"))] = entries.get(str(entry.get("name")), {}) | entry
            merged[key] = list(entries.values())
    return merged
