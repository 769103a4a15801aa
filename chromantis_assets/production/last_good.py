"""Carrying on with the last good copy of a settings file that a typo has broken."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from chromantis_assets.hubs.registry import Hubs, declared_hubs
from chromantis_assets.production.overrides import overrides_for
from chromantis_assets.sources.declared import declared_sources
from chromantis_assets.storage.files import atomic
from chromantis_assets.storage.home import Home, NewerHome
from chromantis_assets.storage.paths import (
    DEADLINES_FILE,
    HUBS_FILE,
    OVERRIDES_FILE,
    PROBLEM_FILE,
    SETTINGS_FILE,
    SOURCES_FILE,
    TEAM_FILE,
)
from chromantis_models.core.config import read_toml
from chromantis_models.core.exceptions import ChromantisError

log = logging.getLogger(__name__)
OWNER_ONLY = 0o600  # the settings hold the webhook's address

# How each of the home's own files is read. A reader may depend on the files above it.
READERS: dict[str, Callable[[Home], object]] = {
    SETTINGS_FILE: lambda home: home.settings,
    PROBLEM_FILE: lambda home: home.problem,
    HUBS_FILE: declared_hubs,
    DEADLINES_FILE: Hubs.of,
    SOURCES_FILE: declared_sources,
    OVERRIDES_FILE: lambda home: overrides_for(home, date.min),
    TEAM_FILE: lambda home: home.paths.to_read(TEAM_FILE).exists() and read_toml(home.paths.to_read(TEAM_FILE)),
}


@dataclass(frozen=True)
class BrokenFile:
    """One of the home's own files that cannot be read."""

    name: str
    cause: str
    has_stand_in: bool

    def describe(self) -> str:
        """The fault and what follows from it, for an alert."""
        if self.has_stand_in:
            return f"{self.cause} Until then, the automation goes on with the last good {self.name}."
        return f"{self.cause} No earlier {self.name} can stand in, so the hubs may get no files until it is corrected."


@contextmanager
def last_good_files(home: Home, *, keep: bool = True) -> Iterator[list[BrokenFile]]:
    """Within this, each broken file's last good copy is read in its place. Yields the broken files.

    With `keep`, the files that are sound become the last good ones. The user's own are never changed.
    """
    broken = []
    with ExitStack() as stand_ins:
        for name in READERS:
            own, copy = home.paths.own(name), home.paths.last_good / name
            before = _content(own)
            if not (cause := _fault(home, name)):
                # Not while an editor is saving it.
                if keep and home.paths.to_read(name) == own and _content(own) == before:
                    _keep(before, copy)
                continue
            if copy.exists() or _absence_mark(copy).exists():
                stand_ins.enter_context(home.paths.standing_in(name, copy))
            broken.append(BrokenFile(name, cause, has_stand_in=not _fault(home, name)))
            if not broken[-1].has_stand_in:
                break  # the readers that follow would only repeat its fault
        yield broken


def _fault(home: Home, name: str) -> str | None:
    try:
        READERS[name](Home(home.path))  # a new one, which has not cached its problem
    except NewerHome:
        raise
    except ChromantisError as error:
        return str(error)
    return None


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _absence_mark(copy: Path) -> Path:
    """Says that the home once did without the file, which is a good state too."""
    return copy.with_suffix(".absent")


def _keep(content: bytes | None, copy: Path) -> None:
    kept, outdated = (_absence_mark(copy), copy) if content is None else (copy, _absence_mark(copy))
    if _content(kept) == (content or b""):
        return
    try:
        with atomic(kept) as temporary:
            temporary.touch(OWNER_ONLY)
            temporary.write_bytes(content or b"")
        outdated.unlink(missing_ok=True)
    except OSError as error:  # a full disk must not stop the watch
        log.warning("Could not keep a copy of %s: %s", copy.name, error.strerror)
