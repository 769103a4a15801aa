"""The one folder that holds everything Chromantis stores."""

import json
import os
import stat
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import Field, SecretStr

from chromantis_assets.storage.files import atomic, read_json, write_text
from chromantis_assets.storage.paths import PROBLEM_FILE, SETTINGS_FILE, Paths
from chromantis_models.core.config import Config, read_toml
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem

FORMAT_VERSION = 1
ABBREVIATION = r"^[A-Za-z0-9_]{1,16}$"


class NewerHome(ChromantisError):
    """The home was stored by a later Chromantis."""


class Production(Config):
    """The table `[production]`. docs/reference/settings.md explains each setting."""

    model: str = Field("default", pattern=ABBREVIATION)
    recipe: str = "default"
    peak_recipe: str | None = None
    file_format: Literal["csv", "parquet"] = "csv"
    out: Path = Path("outbox")  # within the home, unless absolute
    forks: dict[str, Path] = Field(default_factory=dict)
    automatic: bool = False
    poll_seconds: int = Field(900, ge=1)
    fallback_hours: float = Field(2, ge=0, le=72)
    webhook: SecretStr | None = None


class Settings(Config):
    """The home's `chromantis.toml`."""

    noun = "settings file"

    format_version: int = FORMAT_VERSION
    mirror: Path | None = None
    team: str = Field("chromantis", pattern=ABBREVIATION)
    simulated: bool = False
    production: Production = Production()


@dataclass(frozen=True)
class Home:
    """A home's folder, with the settings and the problem that it holds."""

    path: Path
    unsaved_locations: dict[str, Any] | None = field(default=None, compare=False)  # during an ingest

    @classmethod
    def from_environment(cls) -> "Home":
        """The home that CHROMANTIS_HOME names, or else `~/.chromantis`. It need not exist yet."""
        path = Path(os.environ.get("CHROMANTIS_HOME") or "~/.chromantis").expanduser().resolve()
        if path.exists() and not path.is_dir():
            raise ChromantisError(f"The home, {path}, is a file. Set CHROMANTIS_HOME to a folder.")
        return cls(path)

    @cached_property
    def paths(self) -> Paths:
        """The home's files and folders."""
        return Paths(self.path)

    @property
    def settings_file(self) -> Path:
        """The file that the settings are read from."""
        return self.paths.to_read(SETTINGS_FILE)

    @property
    def settings(self) -> Settings:
        """The settings as the file has them now. Raises NewerHome for a home of a later format."""
        fields = read_toml(self.settings_file) if self.settings_file.exists() else {}
        version = fields.get("format_version", FORMAT_VERSION)
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise NewerHome(
                f"{self.path} has format version {version}, and this Chromantis reads up to "
                f"{FORMAT_VERSION}. Upgrade Chromantis, or set CHROMANTIS_HOME to another folder."
            )
        return Settings.from_fields(fields, str(self.settings_file))

    @property
    def legible_settings(self) -> Settings:
        """The settings; or, of a broken file, those that are sound on their own lines. An alert needs no more."""
        with suppress(ChromantisError):
            return self.settings
        fields: dict[str, Any] = {}
        with suppress(OSError):
            for line in self.settings_file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
                with suppress(ValueError):
                    fields |= Production.model_validate(tomllib.loads(line)).model_dump(exclude_unset=True)
        return Settings(production=Production(**fields))

    def remember(self, **changes: str | bool | dict[str, Any] | None) -> None:
        """Change settings and keep the user's comments. None removes a setting."""
        before = self.settings_file.read_text(encoding="utf-8-sig") if self.settings_file.exists() else ""
        document = tomlkit.parse(before)
        document.setdefault("format_version", FORMAT_VERSION)
        for name, value in changes.items():
            if value is None:
                document.pop(name, None)
            else:
                document[name] = value
        if document.as_string() != before:
            with atomic(self.settings_file) as temporary:
                if self.settings_file.exists():  # it may hold the webhook's address, so it stays as private as it was
                    temporary.touch(stat.S_IMODE(self.settings_file.stat().st_mode))
                temporary.write_text(document.as_string(), encoding="utf-8", newline="\n")

    def save_locations(self) -> None:
        """Store the table of locations that this ingest has read, if it has read one."""
        if self.unsaved_locations:
            write_text(self.paths.locations, json.dumps(self.unsaved_locations, indent=1))

    @cached_property
    def problem(self) -> Problem:
        """The home's problem, or else the built-in one. An ingested table of locations fills what it leaves out."""
        _ = self.settings  # refuses a home in a newer format
        own, of_table = self.paths.to_read(PROBLEM_FILE), self.unsaved_locations
        if not own.exists():
            if of_table:
                raise ChromantisError(f"Locations are declared, and no targets. Describe them in {own}.")
            return Problem.from_file(BUILT_IN_PROBLEM)
        if of_table is None and self.paths.locations.exists():
            of_table = read_json(self.paths.locations, "Delete it, and run `chromantis ingest`")
        fields = (of_table or {}) | read_toml(own)
        if "locations" not in fields:
            raise ChromantisError(
                f"{own} has no locations yet. List them there, or declare a table of them under [locations] in "
                "sources.toml and run `chromantis ingest`."
            )
        if self.paths.added_locations.exists() and isinstance(listed := fields["locations"], list):
            added = read_json(self.paths.added_locations, "Delete it, and run `chromantis ingest`")["locations"]
            fields["locations"] = [*listed, *(location for location in added if location not in listed)]
        return Problem.from_fields(fields, str(own))
