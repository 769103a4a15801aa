"""The declaration of each source: where it is, and how its files are laid out."""

from datetime import date
from functools import cache
from pathlib import Path

from pydantic import Field

from chromantis_models.config import Config


class LongValues(Config):
    """One column of values, and another whose entries map to signals. Other entries are not read."""

    key: str
    value: str
    signals: dict[str, str]


class MmwrColumns(Config):
    year: str
    week: str


class ReleaseTimes(Config):
    """A table that gives the exact time of releases that the data knows by day only."""

    path: str
    day: str
    time: str


class FileLayout(Config):
    path: str
    week: tuple[str, ...] = ("target_end_date", "date")
    mmwr: MmwrColumns | None = None
    location: str = "location"
    is_national: bool = False  # the file has the nation only, and needs no location column
    national_name: str | None = None  # how the location column spells the nation, if not in a usual way
    where: dict[str, str] = Field(default_factory=dict)  # read only the rows with these entries
    has_footer: bool = False
    other_places: str | None = None  # a pattern for rows that are no state or nation
    values: dict[str, str] = Field(default_factory=dict)  # column -> signal
    long: LongValues | None = None
    percent: bool = False
    release_day: str | None = None  # the column that tells stacked releases apart

    @property
    def signals(self) -> list[str]:
        return list(dict.fromkeys((self.long.signals if self.long else self.values).values()))


class TableSource(FileLayout):
    name: str
    release_times: ReleaseTimes | None = None
    exported_on: date | None = None


class HubSource(Config):
    name: str
    url: str
    ensemble: str
    baseline: str
    other_models: tuple[str, ...] = ()
    target_files: tuple[FileLayout, ...]

    @property
    def model_roles(self) -> dict[str, str]:
        return dict.fromkeys(self.other_models, "model") | {
            self.ensemble: "ensemble",
            self.baseline: "baseline",
        }

    def bundle(self, mirror: Path) -> Path:
        return mirror / "hubs" / f"{self.name}.bundle"


class Sources(Config):
    hubs: tuple[HubSource, ...]
    tables: tuple[TableSource, ...]


@cache
def declared_sources() -> Sources:
    return Sources.from_file(Path(__file__).with_name("sources.toml"))
