"""Chromantis from a notebook: a frame in, and fits, forecasts, scores and plots out, with no Dagster.

It runs the stages behind the commands, on a home like theirs. `docs/tasks/python.md` has an example.
"""

import shutil
import tempfile
import warnings
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure

from chromantis_assets.backtests.nowcast_scores import nowcast_scores
from chromantis_assets.backtests.results import hub_rows, path_scores
from chromantis_assets.backtests.runner import StageRunner
from chromantis_assets.backtests.tracks import quantiles_of
from chromantis_assets.formats.places import Places, location_name
from chromantis_assets.formats.series import joined_frame, split_frame, split_rows
from chromantis_assets.hubs.export import rows_for
from chromantis_assets.production.explanations import Explanation
from chromantis_assets.production.fitting import Blueprint, age_note, newest_round_with_data
from chromantis_assets.production.outlooks import Outlooks
from chromantis_assets.production.questions import Question
from chromantis_assets.production.releases import Release, Releases
from chromantis_assets.production.track_record import earlier_forecasts
from chromantis_assets.production.watch import default_round
from chromantis_assets.production.weekly import Choices, Week
from chromantis_assets.reports.answer_text import describe_track_record
from chromantis_assets.reports.plots import fan_plot
from chromantis_assets.reports.score_text import describe_method
from chromantis_assets.scoring.folder_scores import score_frame
from chromantis_assets.scoring.scorer import Scores
from chromantis_assets.sources.frames import FrameColumns, ingest_frame
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.progress import show_progress
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.clock import END_OF_TIME
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import Unit
from chromantis_models.core.strata import Strata
from chromantis_models.core.weeks import round_named

__all__ = ["Backtest", "ChromantisError", "Explanation", "Project", "Release", "Scores", "show_progress"]

Day = date | str
RecipeChoice = str | PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Backtest:
    """A season's replay by one recipe."""

    forecasts: pd.DataFrame  # as `Project.forecast` gives them, for every round
    method: str  # how they were made, with every use of hindsight named
    paths: pd.DataFrame  # the scores of its sample paths, by target
    nowcasts: pd.DataFrame  # the scores of the season's nowcasts, by target and age; empty if nothing was revised


class Project:
    """One home's data and fits. Every mistake raises `ChromantisError`, which names the remedy."""

    def __init__(self, home: str | PathLike[str] | None = None) -> None:
        """Opens a home that has data: by default, the one that CHROMANTIS_HOME names."""
        self.home = Path(home).expanduser().resolve() if home else Home.from_environment().path
        _ = self._workspace

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        targets: Mapping[str, Unit],
        week: str = "week",
        location: str = "location",
        population: str | None = "population",
        strata: Mapping[str, str | None] | None = None,
        released: str | None = None,
        covariates: Mapping[str, Unit] | None = None,
        lags: Mapping[str, int] | None = None,
        horizons: Sequence[int] = (0, 1, 2, 3),
        national: str | None = None,
        layout: Mapping[str, Any] | None = None,
        home: str | PathLike[str] | None = None,
    ) -> "Project":
        """A project from a row for each Saturday and location, and each release if `released` names a column of dates.

        `targets` and `covariates` map columns to their units. `strata` maps further columns, such as an age group,
        to the value that is their total, or to None. Without a `home`, nothing outlives the object.
        With the home of an earlier call, the frame is a further release. `layout` has further fields of a table,
        such as `cumulative`.
        """
        lags, covariates = dict(lags or {}), dict(covariates or {})
        if unknown := lags.keys() - {*targets, *covariates}:
            raise ChromantisError(f"`lags` names {min(unknown)!r}, which is no target or covariate. Remove it.")
        problem: dict[str, Any] = {"horizons": list(horizons)} | ({"national": national} if national else {})
        for kind, units in (("targets", targets), ("covariates", covariates)):
            problem[kind] = [{"name": name, "unit": unit, "lag": lags.get(name, 0)} for name, unit in units.items()]
        project = cls.__new__(cls)
        project.home = Path(home or tempfile.mkdtemp(prefix="chromantis-")).expanduser().resolve()
        if not home:
            weakref.finalize(project, shutil.rmtree, project.home, ignore_errors=True)
        columns = FrameColumns(week, location, population, [*targets, *covariates], released, dict(strata or {}))
        ingest_frame(Home(project.home), frame, columns, problem, layout or {})
        return project

    @property
    def _workspace(self) -> Workspace:
        return Workspace.open(Home(self.home))

    @property
    def seasons(self) -> list[str]:
        """The seasons that can be backtested."""
        return self._workspace.calendar.seasons

    def data(self, as_of: Day | None = None) -> pd.DataFrame:
        """The newest values, or those that a round could see, by target, location, any strata and week."""
        workspace, rows = self._workspace, list[tuple[str, str, date, float]]()
        for target in workspace.problem.targets:
            deadline = workspace.calendar.hubs[target.hub].deadline(round_named(as_of)) if as_of else END_OF_TIME
            rows += [(target.name, *row) for row in workspace.archive.as_of(target.name, deadline)]
        frame = pd.DataFrame(rows, columns=["target", "location", "target_end_date", "observed"])
        frame = frame[frame["location"].isin(workspace.problem.locations)]
        frame = frame.astype({"target_end_date": "datetime64[s]"}).reset_index(drop=True)
        return split_frame(frame, workspace.problem.strata)

    def fit(self, recipe: RecipeChoice = "default", *, seeds: int | None = None, as_of: Day | None = None) -> Release:
        """Trains on what was published by a round's deadline: by default, the newest round with data.

        A recipe is a name, a TOML file or its fields. Fits of the same recipe and data are reused.
        """
        workspace = self._workspace
        latest = round_named(as_of) if as_of else default_round(workspace, datetime.now(UTC))
        day = latest if as_of else newest_round_with_data(workspace, latest)
        return Blueprint(workspace, self._named(recipe), seeds).fit(day)

    def forecast(
        self, fit: Release | str, reference_date: Day | None = None, *, allow_stale: bool = False
    ) -> pd.DataFrame:
        """One round's quantiles as hubverse rows: by default, the round that `chromantis forecast` would take.

        `fit` is what `fit` returned, or a stored release's name. Nothing is recorded as a submission.
        """
        workspace, now = self._workspace, datetime.now(UTC)
        release = self._release(fit)
        day = round_named(reference_date) if reference_date else default_round(workspace, now)
        order = Week(workspace, day, now, Choices(release=release.name, allow_stale=allow_stale)).order
        if note := age_note(release, order.rounds[0]):
            warnings.warn(note, stacklevel=2)
        outlooks = {found.deadline: Outlooks(workspace, found, order.overrides, release) for found in order.rounds}
        tables = [rows_for(found, outlooks[found.deadline].outlook.forecast) for found in order.rounds]
        return _frame(tables, workspace.problem.strata)

    def backtest(self, season: str, recipe: RecipeChoice = "default", *, seeds: int | None = None) -> Backtest:
        """Fits as of the season's first round, and forecasts each round from what was published by its deadline."""
        workspace, chosen = self._workspace, Seeds(seeds)
        key = FoldKey.from_fields({"recipe": self._named(recipe), "period": season}, "The backtest")
        recorded = StageRunner(workspace.home).backtest(key, chosen)
        forecasts = _frame([rows for _, rows in hub_rows(workspace, key, recorded.forecasts)], workspace.problem.strata)
        paths = path_scores(workspace, key, recorded.forecasts)
        return Backtest(
            forecasts, "\n".join(describe_method(recorded.method)), paths, nowcast_scores(workspace, season)
        )

    def score(self, forecasts: pd.DataFrame) -> Scores:
        """Scores of anyone's hubverse rows, against the hub's ensemble or a baseline. A `model` column is optional."""
        return score_frame(self._workspace.archive, forecasts)

    def nowcast(
        self, target: str | None = None, reference_date: Day | None = None, location: str | None = None
    ) -> pd.DataFrame:
        """Quantiles of what the newest four reported weeks will become, with each series' `chance_rising`.

        By default it is for every target and location, in the last round with data. It needs no fit.
        """
        return self._for_user(Question.of(self._workspace, target, reference_date, location, {}).nowcast())

    def explain(
        self,
        target: str | None = None,
        location: str | None = None,
        reference_date: Day | None = None,
        *,
        strata: Mapping[str, str] | None = None,
        fit: Release | str | None = None,
        earlier_fit: Release | str | None = None,
    ) -> Explanation:
        """Why the medians moved since the round before: by default, for every target and location.

        Without a `fit`, it explains the stored forecasts, or those that `chromantis forecast` would make.
        With one, that forecasts both rounds, unless the round before is to have an `earlier_fit`.
        """
        question = Question.of(self._workspace, target, reference_date, location, strata or {})
        choices = Choices(release=self._release(fit).name if fit else None)
        own = question.explain(choices, self._release(earlier_fit) if earlier_fit else None)
        parts, members, news = map(self._for_user, (own.parts, own.members, own.news))
        return replace(own, parts=parts, members=members, news=news)

    def track_record(
        self,
        target: str | None = None,
        location: str | None = None,
        reference_date: Day | None = None,
        *,
        forecasts: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """How earlier forecasts did, by what a round knew: a row for each series and horizon, with its `summary`.

        By default they are the home's stored forecasts, or else those of its backtest of that season.
        """
        question = Question.of(self._workspace, target, reference_date, location, {})
        if forecasts is None:
            track, _ = earlier_forecasts(self._workspace, question.reference_date, None)
        else:
            track = self._track(forecasts)
        rows = question.track_record(track)
        return self._for_user(rows.assign(summary=[describe_track_record(row) for row in rows.itertuples()]))

    def plot(
        self, forecasts: pd.DataFrame, location: str | None = None, strata: Mapping[str, str] | None = None
    ) -> Figure:
        """One model's fans over the newest values: by default, for the nation or else the most populous location.

        `strata` chooses a value of each further column, such as `{"age": "65+"}`; by default, the total.
        """
        workspace = self._workspace
        problem = workspace.problem
        named = str(location) if location else problem.strata.place_of(problem.leading_location)
        try:
            place = str(Places(problem).series(named, problem.strata.totals | dict(strata or {}))[0])
        except ValueError as error:
            raise ChromantisError(f"The plot is to be of {error}.") from None
        track, data = self._track(forecasts), joined_frame(self.data(), problem.strata)
        index = problem.locations.index(place) if place in problem.locations else None
        if index is None or not any(own.is_given[:, index].any() for own in track):
            raise ChromantisError(
                f"The frame has no forecast for {location_name(problem, place)}. Choose another location."
            )
        title = "Forecasts (simulated)" if workspace.home.settings.simulated else "Forecasts"
        return fan_plot(track, data, title, place)

    def _release(self, fit: Release | str) -> Release:
        return fit if isinstance(fit, Release) else Releases(self._workspace.home)[fit]

    def _track(self, forecasts: pd.DataFrame) -> list[Forecast]:
        problem = self._workspace.problem
        needed = ["reference_date", "target", "horizon", "location", "output_type", "output_type_id", "value"]
        if lacking := [column for column in (*needed, *problem.strata.columns) if column not in forecasts]:
            raise ChromantisError(f"The frame has no column {lacking[0]}. Give it as `forecast` returned it.")
        forecasts = joined_frame(forecasts, problem.strata)
        rounds = forecasts.groupby(pd.to_datetime(forecasts["reference_date"]).dt.date)
        return [Forecast(problem, round_named(str(day)), quantiles_of(rows, problem)) for day, rows in rounds]

    def _for_user(self, frame: pd.DataFrame) -> pd.DataFrame:
        weeks = {column: "datetime64[s]" for column in ("target_end_date", "old_week") if column in frame}
        return split_frame(frame.astype(weeks), self._workspace.problem.strata)

    def _named(self, recipe: RecipeChoice) -> str:
        book = self._workspace.recipes
        if isinstance(recipe, Mapping):
            name = book.define("recipe", dict(recipe), {}, Path(), "The recipe")
        else:
            name = book.resolve(str(recipe))
        book.save()
        return name


def _frame(tables: Sequence[pa.Table], strata: Strata) -> pd.DataFrame:
    frame = split_rows(pa.concat_tables(tables), strata).to_pandas()
    return frame.astype(
        {"reference_date": "datetime64[s]", "target_end_date": "datetime64[s]", "output_type_id": float}
    )
