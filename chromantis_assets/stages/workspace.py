"""One home's archive, calendar and panels, shared by the steps that run in one process."""

from collections.abc import Callable
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from chromantis_assets.hubs.compatibility import obstacle, require_answerable
from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.hubs.rounds import Calendar, Round
from chromantis_assets.stages.content_digests import ContentDigests
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.panels import Panels, TrainingPanel, truth_time
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Recipe

T = TypeVar("T")
REMEMBERED_BYTES = 600 << 20


class Workspace:
    """A home's archive, calendar and recipes, with the panels that were built last."""

    def __init__(self, home: Home, state: str) -> None:
        self.home, self.state = home, state
        self.problem = home.problem
        self.archive = Archive(home)
        self.calendar = Calendar(self.archive)
        self.recipes = RecipeBook(home)
        self.fold_digests: dict[str, str] = {}
        self.content_digests = ContentDigests(self.archive, state)
        self._panels: dict[str, tuple[Any, int]] = {}

    @classmethod
    def open(cls, home: Home) -> "Workspace":
        """The home's workspace.

        The same object for as long as the data, what is accepted of it, the problem and the hubs' habits stay.
        """
        store = Store(home)
        data = [file.name for file in store.files("inputs_read")], store.accepted
        current = Home(home.path)
        return _open(home.path, digest(data, current.problem, Hubs.of(current)))

    def rounds(self, key: FoldKey) -> list[Round]:
        """The fold's rounds, in the order of their deadlines."""
        day = key.reference_date
        rounds = self._fresh_rounds(day) if day else self.calendar.require_season(key.period)
        if day:  # one hub's new demands must not keep a release from the others
            rounds = [found for found in rounds if not obstacle(found, self.problem)] or rounds
        for found in rounds:
            require_answerable(found, self.problem)
        return sorted(rounds, key=lambda found: found.deadline)

    def _fresh_rounds(self, reference_date: date) -> list[Round]:
        listed = self.calendar.require_listed(reference_date)
        if not (fresh := [found for found in listed if self.calendar.has_data_for(found)]):
            deadline = listed[0].host.spoken(listed[0].deadline)
            raise ChromantisError(
                f"No release was published for the round {reference_date}: by {deadline}, no "
                f"target had the week of {listed[0].origin}. Wait for it and run `chromantis ingest`."
            )
        return fresh

    def published(self, problem: Problem, history_weeks: int, round_: Round, weeks: int = Recipe.weeks_read) -> Panel:
        """The last `weeks` weeks as they were published by the round's deadline."""

        def build(panels: Panels) -> Panel:
            return panels.published(round_.deadline, round_.origin, weeks)

        return self._remembered(problem, history_weeks, ("published", round_.deadline, round_.origin, weeks), build)

    def training(self, problem: Problem, history_weeks: int, cutoff: datetime, last_week: date) -> TrainingPanel:
        """All that was published by the cutoff, up to `last_week`."""

        def build(panels: Panels) -> TrainingPanel:
            return panels.training(cutoff, last_week)

        return self._remembered(problem, history_weeks, ("training", cutoff, last_week), build)

    def final(self, problem: Problem, history_weeks: int, season: str) -> Panel:
        """All data as of the season's truth date. Only options that own up to hindsight may read it."""
        truth_at = truth_time(self.archive, season)
        weeks = (self.archive.newest_week(target.name, truth_at) for target in problem.targets)
        return self.training(problem, history_weeks, truth_at, max(filter(None, weeks))).panel

    def _remembered(self, problem: Problem, history_weeks: int, what: object, build: Callable[[Panels], T]) -> T:
        name = digest(problem, history_weeks, what)
        if name not in self._panels:
            built = build(Panels(self.calendar, problem, history_weeks))
            self._panels[name] = built, getattr(built, "panel", built).reports.nbytes  # type: ignore[union-attr]
            while sum(size for _, size in self._panels.values()) > REMEMBERED_BYTES and len(self._panels) > 1:
                del self._panels[next(iter(self._panels))]
        return self._panels[name][0]


@lru_cache(maxsize=1)
def _open(path: Path, state: str) -> Workspace:
    return Workspace(Home(path), state)
