"""Chromantis from a notebook: a frame in, and fits, forecasts, scores and plots out, with no Dagster.

It runs the stages behind the commands, on a home like theirs. `docs/tasks/python.md` has an example.
"""

import shutil
import tempfile
import warnings
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure

from chromantis_assets.backtests.results import hub_rows
from chromantis_assets.backtests.runner import StageRunner
from chromantis_assets.formats.places import Places
from chromantis_assets.hubs.export import rows_for
from chromantis_assets.production.fitting import Blueprint, age_note, newest_round_with_data
from chromantis_assets.production.outlooks import Outlooks
from chromantis_assets.production.releases import Release, Releases
from chromantis_assets.production.watch import default_round
from chromantis_assets.production.weekly import Choices, Week
from chromantis_assets.reports.plots import fan_plot
from chromantis_assets.reports.score_text import describe_method
from chromantis_assets.reports.tracks import quantiles_of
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
from chromantis_models.core.weeks import round_named

__all__ = ["Backtest", "ChromantisError", "Project", "Release", "Scores", "show_progress"]

Day = date | str
RecipeChoice = str | PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Backtest:
    """A season's replay by one recipe."""

    forecasts: pd.DataFrame  # as `Project.forecast` gives them, for every round
    method: str  # how they were made, with every use of hindsight named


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
        population: str = "population",
        released: str | None = None,
        covariates: Mapping[str, Unit] | None = None,
        lags: Mapping[str, int] | None = None,
        horizons: Sequence[int] = (0, 1, 2, 3),
        national: str | None = None,
        home: str | PathLike[str] | None = None,
    ) -> "Project":
        """A project from a row for each Saturday and location, and each release if `released` names a column of dates.

        `targets` and `covariates` map columns to their units. Without a `home`, nothing outlives the object.
        With the home of an earlier call, the frame is a further release.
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
        columns = FrameColumns(week, location, population, [*targets, *covariates], released)
        ingest_frame(Home(project.home), frame, columns, problem)
        return project

    @property
    def _workspace(self) -> Workspace:
        return Workspace.open(Home(self.home))

    @property
    def seasons(self) -> list[str]:
        """The seasons that can be backtested."""
        return self._workspace.calendar.seasons

    def data(self, as_of: Day | None = None) -> pd.DataFrame:
        """The newest values, or those that a round could see, as target, location, target_end_date and observed."""
        workspace, rows = self._workspace, list[tuple[str, str, date, float]]()
        for target in workspace.problem.targets:
            deadline = workspace.calendar.hubs[target.hub].deadline(round_named(as_of)) if as_of else END_OF_TIME
            rows += [(target.name, *row) for row in workspace.archive.as_of(target.name, deadline)]
        frame = pd.DataFrame(rows, columns=["target", "location", "target_end_date", "observed"])
        frame = frame[frame["location"].isin(workspace.problem.locations)]
        return frame.astype({"target_end_date": "datetime64[s]"}).reset_index(drop=True)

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
        release = fit if isinstance(fit, Release) else Releases(workspace.home)[fit]
        day = round_named(reference_date) if reference_date else default_round(workspace, now)
        order = Week(workspace, day, now, Choices(release=release.name, allow_stale=allow_stale)).order
        if note := age_note(release, order.rounds[0]):
            warnings.warn(note, stacklevel=2)
        outlooks = {found.deadline: Outlooks(workspace, found, order.overrides, release) for found in order.rounds}
        return _frame([rows_for(found, outlooks[found.deadline].outlook.forecast) for found in order.rounds])

    def backtest(self, season: str, recipe: RecipeChoice = "default", *, seeds: int | None = None) -> Backtest:
        """Fits as of the season's first round, and forecasts each round from what was published by its deadline."""
        workspace, chosen = self._workspace, Seeds(seeds)
        key = FoldKey.from_fields({"recipe": self._named(recipe), "period": season}, "The backtest")
        recorded = StageRunner(workspace.home).backtest(key, chosen)
        forecasts = _frame([rows for _, rows in hub_rows(workspace, key, recorded.forecasts)])
        return Backtest(forecasts, "\n".join(describe_method(recorded.method)))

    def score(self, forecasts: pd.DataFrame) -> Scores:
        """Scores of anyone's hubverse rows, against the hub's ensemble or a baseline. A `model` column is optional."""
        return score_frame(self._workspace.archive, forecasts)

    def plot(self, forecasts: pd.DataFrame, location: str | None = None) -> Figure:
        """One model's fans over the newest values: by default, for the nation or else the most populous location."""
        workspace = self._workspace
        problem = workspace.problem
        try:
            place = Places(problem).code(str(location)) if location else problem.leading_location
        except ValueError as error:
            raise ChromantisError(f"The location {location!r} {error}.") from None
        rounds = forecasts.groupby(pd.to_datetime(forecasts["reference_date"]).dt.date)
        track = [Forecast(problem, round_named(str(day)), quantiles_of(rows, problem)) for day, rows in rounds]
        index = problem.locations.index(place) if place in problem.locations else None
        if index is None or not any(own.is_given[:, index].any() for own in track):
            raise ChromantisError(f"The frame has no forecast for {place}. Choose another location.")
        title = "Forecasts (simulated)" if workspace.home.settings.simulated else "Forecasts"
        return fan_plot(track, self.data(), title, place)

    def _named(self, recipe: RecipeChoice) -> str:
        book = self._workspace.recipes
        if isinstance(recipe, Mapping):
            name = book.define("recipe", dict(recipe), {}, Path(), "The recipe")
        else:
            name = book.resolve(str(recipe))
        book.save()
        return name


def _frame(tables: Sequence[pa.Table]) -> pd.DataFrame:
    frame = pa.concat_tables(tables).to_pandas()
    return frame.astype(
        {"reference_date": "datetime64[s]", "target_end_date": "datetime64[s]", "output_type_id": float}
    )
