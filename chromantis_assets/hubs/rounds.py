"""The round calendar: which hub asked for what, by when, and whether there was data to answer with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any

from chromantis_assets.formats.dialects import PLAIN, Dialect
from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.deadlines import Deadlines
from chromantis_assets.hubs.history import HubHistory
from chromantis_assets.hubs.local import local_task
from chromantis_assets.sources.declared import is_users_hub
from chromantis_assets.storage.clock import END_OF_TIME
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import LOCAL_HUB, MIN_TRAINING_WEEKS, Target
from chromantis_models.core.weeks import WEEK, season_of, season_weeks


@dataclass(frozen=True)
class Round:
    hub: str
    reference_date: date
    deadline: datetime
    tasks: tuple[ModelTask, ...]  # as the hub's configuration stood at the deadline
    populations: Mapping[str, float] = field(default_factory=dict)
    file_formats: tuple[str, ...] = ("csv", "parquet")
    metadata_schema: dict[str, Any] | None = None
    dialect: Dialect = PLAIN

    @property
    def origin(self) -> date:
        return self.reference_date - WEEK

    @property
    def as_listed(self) -> "Round":
        """In the hub's own terms, by which its files are named and checked."""
        tasks = tuple(task.as_listed or task for task in self.tasks)
        return replace(self, reference_date=self.reference_date + self.dialect.round_shift, tasks=tasks, dialect=PLAIN)


class Calendar:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.problem = archive.home.problem
        self.hubs = {hub: HubHistory(archive, hub) for hub in self.problem.hubs}

    @cached_property
    def deadlines(self) -> Deadlines:
        deadlines = Deadlines.of(self.archive.home)
        for hub in filter(is_users_hub, self.hubs):
            if days := self.hubs[hub].closing_days():
                deadlines = deadlines.with_hub(hub, days)
        return deadlines

    def round(self, hub: str, reference_date: date) -> Round | None:
        """None unless the hub listed the round by its deadline."""
        deadline = self.deadlines.deadline(hub, reference_date)
        if hub == LOCAL_HUB:
            found = Round(hub, reference_date, deadline, (local_task(self.problem, reference_date),))
            return found if len(self._local_weeks(deadline, found.origin)) >= MIN_TRAINING_WEEKS else None
        in_force = [config for committed_at, config in self.hubs[hub].configs if committed_at <= deadline]
        tasks = in_force[-1].tasks_of(reference_date) if in_force else []
        return self._round(hub, reference_date, tasks, deadline) if tasks else None

    def _local_weeks(self, deadline: datetime = END_OF_TIME, origin: date = date.max) -> set[date]:
        names = (target.name for target in self.problem.targets if target.hub == LOCAL_HUB)
        return {week for name in names for week in self.archive.weeks_published(name, deadline) if week <= origin}

    def require_local_history(self, reference_date: date) -> None:
        """Without a hub, a round exists once there is enough to learn from."""
        if self.problem.hubs != (LOCAL_HUB,) or self.listed(reference_date):
            return
        first = next((day for day in sorted(self.reference_dates) if self.listed(day)), None)
        weeks = len(self._local_weeks(self.deadlines.deadline(LOCAL_HUB, reference_date), reference_date - WEEK))
        remedy = f"Add {MIN_TRAINING_WEEKS - len(self._local_weeks())} more weeks, and ingest again."
        if first:
            remedy = f"The first round with enough is {first}, in the season {season_of(first)}."
        raise ChromantisError(
            f"Too little history: a forecast needs {MIN_TRAINING_WEEKS} weeks of data, and the round {reference_date} "
            f"has {weeks}. {remedy}"
        )

    def round_listed_late(self, hub: str, reference_date: date) -> Round | None:
        """By the first configuration that listed the round after its deadline."""
        deadline = self.deadlines.deadline(hub, reference_date)
        for committed_at, config in self.hubs[hub].configs:
            if committed_at > deadline and (tasks := config.tasks_of(reference_date)):
                return self._round(hub, reference_date, tasks, committed_at)
        return None

    def _round(self, hub: str, reference_date: date, tasks: list[ModelTask], configured_at: datetime) -> Round:
        history = self.hubs[hub]
        admin = history.document("admin", configured_at) or {}
        return Round(
            hub,
            reference_date,
            self.deadlines.deadline(hub, reference_date),
            tuple(tasks),
            history.populations(configured_at),
            tuple(tasks[0].round_spec.get("file_format") or admin.get("file_format") or Round.file_formats),
            history.document("model-metadata-schema", configured_at),
            history.dialect,
        )

    def has_configuration(self, hub: str) -> bool:
        return hub == LOCAL_HUB or bool(self.hubs[hub].configs)

    def listed(self, reference_date: date) -> list[Round]:
        return [found for hub in self.problem.hubs if (found := self.round(hub, reference_date))]

    def require_listed(self, reference_date: date) -> list[Round]:
        if listed := self.listed(reference_date):
            return listed
        self.require_local_history(reference_date)
        raise ChromantisError(
            f"No ingested hub lists the round {reference_date} in its configuration yet. "
            "Run `chromantis ingest` to fetch the hubs' newest, or choose another --round."
        )

    def is_fresh(self, round_: Round) -> bool:
        """Whether one of the hub's targets had, by the deadline, the newest week that its lag allows."""
        return any(
            (self.archive.newest_week(target.name, round_.deadline) or date.min) >= round_.origin - target.lag * WEEK
            for target in self.problem.targets
            if target.hub == round_.hub
        )

    def brought_news(self, target: Target, reference_date: date) -> bool:
        """Whether the round had a week of the target that the round before it lacked, late as it may be."""
        now, before = (
            self.archive.newest_week(target.name, self.deadlines.deadline(target.hub, day))
            for day in (reference_date, reference_date - WEEK)
        )
        return now is not None and (now != before or now >= reference_date - (1 + target.lag) * WEEK)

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
        """Those that any hub ever listed; and without a hub, those that follow a week of data."""
        listed = {day for hub in self.hubs.values() for _, config in hub.configs for day in config.reference_dates}
        return listed | {
            week + (1 + target.lag) * WEEK
            for target in self.problem.targets
            if target.hub == LOCAL_HUB
            for week in self.archive.weeks_published(target.name, END_OF_TIME)
        }

    def require_season(self, season: str) -> list[Round]:
        if rounds := self.scored_rounds(season):
            return rounds
        if within := [day for day in season_weeks(season) if day in self.reference_dates]:
            self.require_local_history(within[-1])
        remedy = f"Choose one of {', '.join(self.seasons)}, or" if self.seasons else "Add a hub:"
        raise ChromantisError(f"There is no round with data in the season {season}. {remedy} run `chromantis ingest`.")
