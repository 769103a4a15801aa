"""The round calendar: which hub asked for what, by when, and whether there was data to answer with."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any

from chromantis_assets.hubs.config import HubConfig, ModelTask
from chromantis_assets.hubs.deadlines import Deadlines
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.exceptions import ChromantisError
from chromantis_models.problem import Target
from chromantis_models.weeks import WEEK, season_of, season_weeks


@dataclass(frozen=True)
class Round:
    hub: str
    reference_date: date
    deadline: datetime
    tasks: tuple[ModelTask, ...]  # as the hub's configuration stood at the deadline
    populations: Mapping[str, float] = field(default_factory=dict)
    file_formats: tuple[str, ...] = ("csv", "parquet")
    metadata_schema: dict[str, Any] | None = None

    @property
    def origin(self) -> date:
        return self.reference_date - WEEK


class Calendar:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.problem = archive.home.problem
        self.deadlines = Deadlines.of(archive.home)
        self._documents: dict[tuple[str, str], list[tuple[datetime, dict[str, Any]]]] = {}

    @cached_property
    def _configs(self) -> dict[str, list[tuple[datetime, HubConfig]]]:
        configs: dict[str, list[tuple[datetime, HubConfig]]] = {hub: [] for hub in self.problem.hubs}
        for hub, versions in configs.items():
            for committed_at, text in self.archive.documents(hub, "hub-config/tasks.json"):
                with suppress(ValueError):  # a broken version leaves the one before it in force
                    versions.append((committed_at, HubConfig.parse(text)))
        return configs

    def round(self, hub: str, reference_date: date) -> Round | None:
        """None unless the hub listed the round by its deadline."""
        deadline = self.deadlines.deadline(hub, reference_date)
        in_force = [config for committed_at, config in self._configs[hub] if committed_at <= deadline]
        tasks = in_force[-1].tasks_of(reference_date) if in_force else []
        return self._round(hub, reference_date, tasks, deadline) if tasks else None

    def round_listed_late(self, hub: str, reference_date: date) -> Round | None:
        """By the first configuration that listed the round after its deadline."""
        deadline = self.deadlines.deadline(hub, reference_date)
        for committed_at, config in self._configs[hub]:
            if committed_at > deadline and (tasks := config.tasks_of(reference_date)):
                return self._round(hub, reference_date, tasks, committed_at)
        return None

    def _round(self, hub: str, reference_date: date, tasks: list[ModelTask], configured_at: datetime) -> Round:
        formats = tasks[0].round_spec.get("file_format") or (self.document(hub, "admin", configured_at) or {}).get(
            "file_format"
        )
        return Round(
            hub,
            reference_date,
            self.deadlines.deadline(hub, reference_date),
            tuple(tasks),
            {
                place: people
                for of, at, place, people in self._populations
                if of == hub and at <= configured_at.timestamp()
            },
            tuple(formats or Round.file_formats),
            self.document(hub, "model-metadata-schema", configured_at),
        )

    @cached_property
    def _populations(self) -> list[tuple[str, float, str, float]]:
        statement = "select hub, epoch(released_at), location, population from populations order by all"
        return self.archive.db.execute(statement).fetchall()

    def document(self, hub: str, name: str, instant: datetime) -> dict[str, Any] | None:
        """One of the hub's JSON configuration files, as it stood then."""
        if (hub, name) not in self._documents:
            self._documents[hub, name] = []
            for committed_at, text in self.archive.documents(hub, f"hub-config/{name}.json"):
                with suppress(ValueError, TypeError):
                    self._documents[hub, name].append((committed_at, dict(json.loads(text))))
        return next((fields for at, fields in reversed(self._documents[hub, name]) if at <= instant), None)

    def has_configuration(self, hub: str) -> bool:
        return bool(self._configs[hub])

    def listed(self, reference_date: date) -> list[Round]:
        return [found for hub in self.problem.hubs if (found := self.round(hub, reference_date))]

    def require_listed(self, reference_date: date) -> list[Round]:
        if listed := self.listed(reference_date):
            return listed
        raise ChromantisError(
            f"No ingested hub lists the round {reference_date} in its configuration yet. "
            "Run `chromantis ingest` to fetch the hubs' newest, or choose another --round."
        )

    def is_fresh(self, round_: Round) -> bool:
        """Whether one of the hub's targets had the round's origin week by the deadline."""
        targets = (target for target in self.problem.targets if target.hub == round_.hub)
        weeks = (self.archive.newest_week(target.name, round_.deadline) for target in targets)
        return any(week and week >= round_.origin for week in weeks)

    def brought_news(self, target: Target, reference_date: date) -> bool:
        """Whether the round had a week of the target that the round before it lacked, late as it may be."""
        now, before = (
            self.archive.newest_week(target.name, self.deadlines.deadline(target.hub, day))
            for day in (reference_date, reference_date - WEEK)
        )
        return now is not None and (now != before or now >= reference_date - WEEK)

    def scored_rounds(self, season: str) -> list[Round]:
        """Those that a backtest replays."""
        listed = (found for day in season_weeks(season) if self.problem.is_scored(day) for found in self.listed(day))
        return [found for found in listed if self.is_fresh(found)]

    def rounds_without_release(self, season: str) -> list[date]:
        """Listed rounds up to the season's last replayed one, for which no hub had data."""
        replayed = {found.reference_date for found in self.scored_rounds(season)}
        days = (day for day in season_weeks(season) if self.problem.is_scored(day) and self.listed(day))
        return [day for day in days if day not in replayed and day < max(replayed, default=date.min)]

    @cached_property
    def seasons(self) -> list[str]:
        """Those with rounds to replay."""
        return [season for season in sorted(set(map(season_of, self.reference_dates))) if self.scored_rounds(season)]

    @cached_property
    def reference_dates(self) -> set[date]:
        """Those that any hub ever listed."""
        return {day for versions in self._configs.values() for _, config in versions for day in config.reference_dates}

    def require_season(self, season: str) -> list[Round]:
        if rounds := self.scored_rounds(season):
            return rounds
        remedy = f"Choose one of {', '.join(self.seasons)}, or" if self.seasons else "Add a hub:"
        raise ChromantisError(
            f"The ingested hubs have no round with data in the season {season}. {remedy} run `chromantis ingest`."
        )
