"""A reader's question about a round, checked and answered in one way for the command line and the Python API."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

import pandas as pd

from chromantis_assets.formats.places import Places, location_name
from chromantis_assets.production.explanations import Explanation, explain
from chromantis_assets.production.fitting import newest_round_with_data
from chromantis_assets.production.overrides import overrides_for
from chromantis_assets.production.releases import Release
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.track_record import TrackRecord
from chromantis_assets.production.watch import default_round
from chromantis_assets.production.weekly import Choices
from chromantis_assets.stages.nowcasts import nowcast_rows
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.in_use import in_use
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import Target


@dataclass(frozen=True)
class Question:
    """The round and the series that are asked about."""

    workspace: Workspace
    reference_date: date
    targets: tuple[Target, ...]
    locations: tuple[str, ...]

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        target: str | None,
        day: date | str | None,
        location: str | None,
        strata: Mapping[str, str],
    ) -> "Question":
        """From a user's words. By default it is about the last round with data, and all targets and series."""
        problem, calendar = workspace.problem, workspace.calendar
        targets = (problem.target_named(target),) if target else problem.targets
        try:
            named = Places(problem).series(location and str(location), strata)
        except ValueError as error:
            raise ChromantisError(f"The question is about {error}. Choose another.") from None
        if not (locations := tuple(code for code in problem.locations if named == [None] or code in named)):
            raise ChromantisError(f"The location {location} is not forecast. Choose one of those in problem.toml.")
        if day:
            reference_date = calendar.round_named(day)
        else:
            reference_date = newest_round_with_data(workspace, default_round(workspace, datetime.now(UTC)))
        return cls(workspace, reference_date, targets, locations)

    @property
    def leading_location(self) -> str:
        """The one to show where there is room for one: the problem's, or else a total."""
        problem = self.workspace.problem
        leading_place = problem.strata.place_of(problem.leading_location)

        def rank(code: str) -> tuple[bool, int]:
            return problem.strata.place_of(code) == leading_place, len(problem.strata.parts_of(code))

        return max(self.locations, key=rank)

    def about_one_series(self) -> "Question":
        """The same question about its leading location alone."""
        return replace(self, locations=(self.leading_location,))

    def nowcast(self) -> pd.DataFrame:
        """The rows of `nowcast_rows`, with the overrides that the round was forecast with, or else those of now."""
        home, day, calendar = self.workspace.home, self.reference_date, self.workspace.calendar
        if not any(calendar.brought_news(target, day) for target in self.targets):
            calendar.require_release(self.targets[0], day)
        filed = Submission.versions(home, day)
        overrides = filed[-1].record.overrides if filed and filed[-1].record.is_timely else overrides_for(home, day)
        rows = self._own(nowcast_rows(self.workspace, day, overrides, self.targets))
        if rows.empty:
            raise ChromantisError(
                f"In the round {day}, {location_name(self.workspace.problem, self.leading_location)} has no usable "
                "report of the newest four weeks. Choose another location or round."
            )
        return rows

    def explain(self, choices: Choices, earlier_release: Release | None = None) -> Explanation:
        """Why the series' forecasts moved since the round before."""
        if len(self.targets) == len(self.locations) == 1:  # say so before anything is fitted
            self._require_history(self.targets[0], self.locations[0])
        with in_use(self.workspace.home):
            return explain(self.workspace, self.reference_date, self.targets, self.locations, choices, earlier_release)

    def track_record(self, track: Sequence[Forecast]) -> pd.DataFrame:
        """The series' rows of `TrackRecord.at`."""
        return self._own(TrackRecord(self.workspace, track).at(self.reference_date, self.targets))

    def _require_history(self, target: Target, location: str) -> None:
        problem, day = self.workspace.problem, self.reference_date
        deadline = self.workspace.calendar.hubs[target.hub].deadline(day)
        if all(code != location for code, *_ in self.workspace.archive.as_of(target.name, deadline)):
            raise ChromantisError(
                f"By the round {day}, {location_name(problem, location)} had no report of {target.name}, and so no "
                "forecast. Choose another location, target or round."
            )

    def _own(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows["location"].isin(self.locations)].reset_index(drop=True)
