"""A home's hubs: the built-in habits, under those of its `hubs.toml` and the days of its `deadlines.toml`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import Any

from chromantis_assets.hubs.hub import Hub
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import DEADLINES_FILE, HUBS_FILE
from chromantis_models.core.config import Config, read_toml
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Signal, Target

BUILT_IN = Path(__file__).with_name("hubs.toml")


class Deadlines(Config):
    """The home's `deadlines.toml`."""

    shifted: dict[str, dict[date, date]]  # hub -> reference date -> closing day


@dataclass(frozen=True)
class Hubs(Mapping[str, Hub]):
    """The hubs of a problem by name, in the order of its targets."""

    by_name: dict[str, Hub]

    @classmethod
    def of(cls, home: Home) -> "Hubs":
        """The home's hubs as declared. `Calendar.hubs` adds the closing days that their configurations give."""
        path = home.paths.to_read(DEADLINES_FILE)
        shifted = Deadlines.from_fields({"shifted": _fields_in(path)}, str(path)).shifted
        return cls(
            {
                hub.name: hub.model_copy(update={"moved_deadlines": hub.moved_deadlines | shifted.get(hub.name, {})})
                for hub in declared_hubs(home)
            }
        )

    def __getitem__(self, name: str) -> Hub:
        return self.by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_name)

    def __len__(self) -> int:
        return len(self.by_name)

    @property
    def leading(self) -> Hub:
        """The first target's hub. Its clock serves for whatever belongs to no one hub."""
        return next(iter(self.values()))

    @property
    def follow_the_data(self) -> bool:
        """Whether no hub lists rounds, so that the data alone decides which there are."""
        return not any(hub.has_configuration for hub in self.values())

    def of_signal(self, signal: Signal) -> Hub:
        """The hub by whose deadlines a signal's reports are told apart."""
        return self[signal.hub] if isinstance(signal, Target) else self.leading

    def open_round(self, now: datetime) -> date:
        """The first round that some hub has yet to close."""
        return min(hub.open_round(now) for hub in self.values())

    def first_to_close(self, reference_date: date) -> Hub:
        """The hub whose deadline would come first, were that round's week a usual one."""
        return min(self.values(), key=lambda hub: hub.closing_on(hub.usual_closing_day(reference_date)))


def built_in_hub(name: str) -> Hub:
    """The hub of that name before any home changes it. One that does not ship has the default habits."""
    return Hub.from_fields(_built_in().get(name, {}) | {"name": name}, str(BUILT_IN))


def declared_hubs(home: Home) -> list[Hub]:
    """The problem's hubs, with each field that the home's `hubs.toml` gives in place of the built-in one."""
    path, names = home.paths.to_read(HUBS_FILE), home.problem.hubs
    own = _fields_in(path)
    for name, table in own.items():
        if name not in (*names, *_built_in()) or not isinstance(table, dict):
            tables = ", ".join(f"[{known}]" for known in names)
            raise ChromantisError(f"{path} has {name!r}, which is no table of a hub of the problem. Use {tables}.")
    # A simulated hub keeps no holidays.
    simulated: dict[str, Any] = {"moved_deadlines": {}} if home.settings.simulated else {}
    fields = {name: _built_in().get(name, {}) | simulated | own.get(name, {}) | {"name": name} for name in names}
    return [Hub.from_fields(fields[name], f"[{name}] in {path}") for name in names]


@cache
def _built_in() -> dict[str, Any]:
    return read_toml(BUILT_IN)


def _fields_in(path: Path) -> dict[str, Any]:
    return read_toml(path) if path.exists() else {}
