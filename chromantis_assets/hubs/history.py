"""One hub's configuration through time."""

import json
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property
from typing import Any

from chromantis_assets.formats.dialects import Dialect
from chromantis_assets.hubs.config import HubConfig
from chromantis_assets.hubs.hub import Hub
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.weeks import WEEK


class HubHistory:
    """One hub's configuration files and populations through time. A broken version leaves the one before in force."""

    def __init__(self, archive: Archive, hub: Hub) -> None:
        self.archive, self.hub = archive, hub
        self._documents: dict[str, list[tuple[datetime, dict[str, Any]]]] = {}

    def _versions(self, name: str) -> list[tuple[datetime, str]]:
        return self.archive.documents(self.hub.name, f"hub-config/{name}.json")

    @cached_property
    def dialect(self) -> Dialect:
        """How the hub names rounds and weeks, by its newest tasks.json that shows it."""
        for _, text in reversed(self._versions("tasks") if self.hub.infers_dialect else []):
            with suppress(ValueError):
                return Dialect.for_problem(text, self.archive.home.problem, self.hub.name)
        return Dialect()

    @cached_property
    def configs(self) -> list[tuple[datetime, HubConfig]]:
        """Each readable version of the hub's tasks.json with the time of its commit, oldest first."""
        configs = []
        for committed_at, text in self._versions("tasks"):
            with suppress(ValueError):
                configs.append((committed_at, HubConfig.parse(text, self.dialect)))
        return configs

    def fault(self, instant: datetime) -> str | None:
        """Why the newest tasks.json by then cannot be read, if it cannot."""
        texts = [text for committed_at, text in self._versions("tasks") if committed_at <= instant]
        try:
            for text in texts[-1:]:
                HubConfig.parse(text, self.dialect)
        except ValueError as error:
            return str(error)
        return None

    def configured_hub(self) -> Hub:
        """The hub with each round's closing day as configured when its week began, or else when it was first listed."""
        if not self.hub.closes_as_configured:
            return self.hub
        days: dict[date, date] = {}
        for committed_at, config in self.configs:
            # A window that stays open when horizon 0 may be published is for late entries, and is no deadline.
            listed = ((day, closes) for day, closes in config.closing_days().items() if closes < day + WEEK)
            days |= {day: closes for day, closes in listed if day not in days or committed_at.date() <= day - WEEK}
        return self.hub.with_closing_days(days)

    def document(self, name: str, instant: datetime) -> dict[str, Any] | None:
        """One of its JSON configuration files, as it stood then."""
        if name not in self._documents:
            self._documents[name] = []
            for committed_at, text in self._versions(name):
                with suppress(ValueError, TypeError):
                    self._documents[name].append((committed_at, dict(json.loads(text))))
        return next((fields for at, fields in reversed(self._documents[name]) if at <= instant), None)

    @cached_property
    def _populations(self) -> list[tuple[float, str, float]]:
        statement = "select epoch(released_at), location, population from populations where hub = ? order by all"
        return self.archive.db.execute(statement, [self.hub.name]).fetchall()

    def populations(self, instant: datetime) -> dict[str, float]:
        """Each location's population, as the hub had last published it by an instant."""
        seconds = instant.timestamp()
        return {location: people for at, location, people in self._populations if at <= seconds}
