"""The round calendar: which hub asked for what, by when, and whether there was data to answer with."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any

from chromantis_assets.formats.dialects import Dialect
from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.history import HubHistory
from chromantis_assets.hubs.hub import Hub
from chromantis_assets.hubs.local import whole_problem_task
from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.hubs.strata import takes_series
from chromantis_assets.storage.clock import END_OF_TIME
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import MIN_FORECAST_WEEKS, MIN_TRAINING_WEEKS, Target
from chromantis_models.core.strata import Strata
from chromantis_models.core.weeks import SATURDAY, WEEK, round_named, season_of, season_weeks

MOST_WEEKS_WITHOUT_NEWS = 3  # after which a hub's data counts as stopped


@dataclass(frozen=True)
class Round:
    """What one hub asked for in one week, and by when."""

    host: Hub
    reference_date: date
    deadline: datetime
    tasks: tuple[ModelTask, ...]  # as the hub's configuration stood at the deadline
    populations: Mapping[str, float] = field(default_factory=dict)
    file_formats: tuple[str, ...] = ("csv", "parquet")
    metadata_schema: dict[str, Any] | None = None
    dialect: Dialect = field(default_factory=Dialect)
    strata: Strata = field(default_factory=Strata, repr=False)  # the problem's, by which its files are divided

    @property
    def hub(self) -> str:
        """The name of its hub, as targets and records give it."""
        return self.host.name

    @property
    def origin(self) -> date:
        """The newest week that can have ended by a usual deadline: the one before the reference date."""
        return self.reference_date - WEEK

    def asked_locations(self, target: str, locations: Sequence[str]) -> list[str]:
        """Those of the locations for which the hub takes the target in this round."""
        taken = [takes_series(task, self.strata, locations) for task in self.tasks if target in task.allowed("target")]
        return [location for index, location in enumerate(locations) if any(own[index] for own in taken)]

    @property
    def as_listed(self) -> "Round":
        """The round in the hub's own terms, by which its files are named and checked."""
        tasks = tuple(task.as_listed or task for task in self.tasks)
        day = self.reference_date + self.dialect.round_shift
        return replace(self, reference_date=day, tasks=tasks, dialect=Dialect())


class Calendar:
    """The rounds of a home's hubs, as its archive shows them."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.problem = archive.home.problem

    @cached_property
    def histories(self) -> dict[str, HubHistory]:
        """Each hub's configuration through time, by the hub's name."""
        return {name: HubHistory(self.archive, hub) for name, hub in Hubs.of(self.archive.home).items()}

    @cached_property
    def hubs(self) -> Hubs:
        """The problem's hubs, with the closing days of those that close as configured."""
        return Hubs({name: history.configured_hub() for name, history in self.histories.items()})

    def round(self, hub: str, reference_date: date) -> Round | None:
        """The hub's round of that date, if the hub listed it by its deadline."""
        host = self.hubs[hub]
        deadline = host.deadline(reference_date)
        if not host.has_configuration:
            task = whole_problem_task(host, self.problem, reference_date)
            found = Round(host, reference_date, deadline, (task,), strata=self.problem.strata)
            return found if self.weeks_known(found) >= MIN_FORECAST_WEEKS else None
        configs = self.histories[hub].configs
        if configs and host.configuration_reaches_back:
            deadline = max(deadline, configs[0][0])
        in_force = [config for committed_at, config in configs if committed_at <= deadline]
        tasks = in_force[-1].tasks_of(reference_date) if in_force else []
        return self._round(hub, reference_date, tasks, deadline) if tasks else None

    def round_named(self, given: date | str) -> date:
        """The reference date that a user's text names: a Saturday, or a hub's own date for the round."""
        with suppress(ValueError):
            day = date.fromisoformat(str(given))
            for shift in (timedelta(), *(history.dialect.round_shift for history in self.histories.values())):
                if (day - shift).weekday() == SATURDAY:
                    return day - shift
        return round_named(given)

    def _weeks_of(self, hub: Hub, deadline: datetime = END_OF_TIME, origin: date = date.max) -> set[date]:
        names = (target.name for target in self.problem.targets if target.hub == hub.name)
        return {week for name in names for week in self.archive.weeks_published(name, deadline) if week <= origin}

    def weeks_known(self, round_: Round) -> int:
        """How many weeks of the hub's targets had been published by the round's deadline."""
        return len(self._weeks_of(round_.host, round_.deadline, round_.origin))

    def require_local_history(self, reference_date: date) -> None:
        """Refuse a round that has too little to learn from, where the data alone decides which rounds exist."""
        if not self.hubs.follow_the_data or self.listed(reference_date):
            return
        hub = self.hubs.leading
        first = next((day for day in sorted(self.reference_dates) if self.listed(day)), None)
        weeks = len(self._weeks_of(hub, hub.deadline(reference_date), reference_date - WEEK))
        remedy = f"Add {MIN_FORECAST_WEEKS - len(self._weeks_of(hub))} more weeks, and ingest again."
        if first:
            remedy = f"The first round with enough is {first}, in the season {season_of(first)}."
        raise ChromantisError(
            f"Too little history: a forecast needs {MIN_FORECAST_WEEKS} weeks of data, and the round {reference_date} "
            f"has {weeks}. {remedy}"
        )

    def round_listed_late(self, hub: str, reference_date: date) -> Round | None:
        """The round as the hub first listed it after its deadline, if the hub ever did."""
        deadline = self.hubs[hub].deadline(reference_date)
        for committed_at, config in self.histories[hub].configs:
            if committed_at > deadline and (tasks := config.tasks_of(reference_date)):
                return self._round(hub, reference_date, tasks, committed_at)
        return None

    def _round(self, hub: str, reference_date: date, tasks: list[ModelTask], configured_at: datetime) -> Round:
        history = self.histories[hub]
        admin = history.document("admin", configured_at) or {}
        return Round(
            self.hubs[hub],
            reference_date,
            self.hubs[hub].deadline(reference_date),
            tuple(tasks),
            history.populations(configured_at),
            tuple(tasks[0].round_spec.get("file_format") or admin.get("file_format") or Round.file_formats),
            history.document("model-metadata-schema", configured_at),
            history.dialect,
            self.problem.strata,
        )

    def knows_tasks_of(self, hub: str) -> bool:
        """Whether the archive has a sound tasks.json of the hub, or the hub needs none."""
        return not self.hubs[hub].has_configuration or bool(self.histories[hub].configs)

    def listed(self, reference_date: date) -> list[Round]:
        """The rounds of that date, one for each hub that listed it in time."""
        return [found for hub in self.problem.hubs if (found := self.round(hub, reference_date))]

    def require_listed(self, reference_date: date) -> list[Round]:
        """The rounds of that date. Raises, with a remedy, if no hub lists it."""
        if listed := self.listed(reference_date):
            return listed
        self.require_local_history(reference_date)
        earlier = sorted((day for day in self.reference_dates if day < reference_date), reverse=True)
        last = next((day for day in earlier if any(map(self.is_fresh, self.listed(day)))), None)
        raise ChromantisError(
            f"No ingested hub lists the round {reference_date} in its configuration yet. "
            "Run `chromantis ingest` to fetch the hubs' newest, or choose another --round."
            + (f" The last round with data is {last}." if last else "")
        )

    def has_data_for(self, round_: Round) -> bool:
        """Whether the round is one to forecast: it is fresh or, where the hub's teams go on regardless, nearly so."""
        return self.is_fresh(round_, MOST_WEEKS_WITHOUT_NEWS if round_.host.forecasts_without_news else 0)

    def is_fresh(self, round_: Round, weeks_late: int = 0) -> bool:
        """Whether one of the hub's targets had, by the deadline, the newest week that its lag allows."""
        due = round_.origin - weeks_late * WEEK
        return any(
            (self.archive.newest_week(target.name, round_.deadline) or date.min) >= due - target.lag * WEEK
            for target in self.problem.targets
            if target.hub == round_.hub
        )

    def brought_news(self, target: Target, reference_date: date) -> bool:
        """Whether the round had a week of the target that the round before it lacked, late as it may be."""
        now, before = (
            self.archive.newest_week(target.name, self.hubs[target.hub].deadline(day))
            for day in (reference_date, reference_date - WEEK)
        )
        return now is not None and (now != before or now >= reference_date - (1 + target.lag) * WEEK)

    def require_release(self, target: Target, reference_date: date) -> date:
        """The target's newest week in the round. Raises, with a remedy, if nothing was published for that round."""
        hub = self.hubs[target.hub]
        deadline, listed = hub.deadline(reference_date), self.round(hub.name, reference_date)
        newest = self.archive.newest_week(target.name, deadline)
        goes_on = hub.forecasts_without_news and listed and self.has_data_for(listed)
        if newest and (goes_on or self.brought_news(target, reference_date)):
            return newest
        known = f"its newest week was still {newest}" if newest else "the archive has nothing of it"
        raise ChromantisError(
            f"For {target.name}, no release was published for the round {reference_date}: by {hub.spoken(deadline)}, "
            f"{known}. Choose another round, or run `chromantis ingest` if it is a recent one."
        )

    def by_deadline(self, reference_date: date, targets: Sequence[Target]) -> list[tuple[Round, list[Target]]]:
        """The targets that close together in that week, each group with a round. No hub need have listed it."""
        groups: dict[datetime, tuple[Round, list[Target]]] = {}
        for target in targets:
            host = self.hubs[target.hub]
            deadline = host.deadline(reference_date)
            groups.setdefault(deadline, (Round(host, reference_date, deadline, ()), []))[1].append(target)
        return list(groups.values())

    def scored_rounds(self, season: str) -> list[Round]:
        """The season's rounds that a backtest replays: those that count in the scores and had data."""
        listed = (found for day in season_weeks(season) if self.problem.is_scored(day) for found in self.listed(day))
        now = datetime.now(UTC)  # a round that is still open may yet get its data
        rounds = [found for found in listed if (self.has_data_for if found.deadline < now else self.is_fresh)(found)]
        # A backtest fits as of its first round, so it starts where every recipe can, if the season gets that far.
        return [r for r in rounds if r.host.has_configuration or self.weeks_known(r) >= MIN_TRAINING_WEEKS] or rounds

    def rounds_without_release(self, season: str) -> list[date]:
        """Listed rounds up to the season's last replayed one, for which no hub had data."""
        last = max((found.reference_date for found in self.scored_rounds(season)), default=date.min)
        days = (day for day in season_weeks(season) if day < last and self.problem.is_scored(day))
        return [day for day in days if (listed := self.listed(day)) and not any(map(self.has_data_for, listed))]

    @cached_property
    def seasons(self) -> list[str]:
        """The seasons that have rounds to replay, oldest first."""
        return [season for season in sorted(set(map(season_of, self.reference_dates))) if self.scored_rounds(season)]

    @cached_property
    def reference_dates(self) -> set[date]:
        """The dates of the rounds that any hub ever listed or, without a hub, that follow a week of data."""
        configs = (config for history in self.histories.values() for _, config in history.configs)
        listed = {day for config in configs for day in config.reference_dates}
        return listed | {
            week + (1 + target.lag) * WEEK
            for target in self.problem.targets
            if not self.hubs[target.hub].has_configuration
            for week in self.archive.weeks_published(target.name, END_OF_TIME)
        }

    def require_season(self, season: str) -> list[Round]:
        """The season's scored rounds. Raises, naming the seasons that have some, if there are none."""
        if rounds := self.scored_rounds(season):
            return rounds
        if within := [day for day in season_weeks(season) if day in self.reference_dates]:
            self.require_local_history(within[-1])
        remedy = f"Choose one of {', '.join(self.seasons)}, or" if self.seasons else "Add a hub:"
        raise ChromantisError(f"There is no round with data in the season {season}. {remedy} run `chromantis ingest`.")
