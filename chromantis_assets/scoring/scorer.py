"""Scoring forecasts against the hubs' truth, always on tasks matched with the hubs' ensembles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from chromantis_assets.formats.dialects import Dialect
from chromantis_assets.formats.series import split_frame
from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.hubs.rounds import Calendar, Round
from chromantis_assets.scoring.comparison import Comparison, Reference
from chromantis_assets.scoring.numbered_rows import numbered_rows
from chromantis_assets.scoring.path_scores import Paths, PathScorer
from chromantis_assets.scoring.steadiness import Steadiness
from chromantis_assets.sources.declared import FIRST_PRIORITY
from chromantis_assets.stages.baselines import OWN_BASELINE, baseline_forecasts
from chromantis_assets.stages.names import model_code_digest
from chromantis_assets.stages.panels import truth_time
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.integrity import is_stored, sha256
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import quoted, read_parquet, sql
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.threads import in_threads
from chromantis_models.core.weeks import WEEK, season_weeks


@dataclass(frozen=True)
class Scores:
    """The scores of one or more models, as frames. Relative scores are below 1 where a model beats the reference."""

    tasks: pd.DataFrame  # one row for each model and task
    comparisons: dict[str, Comparison] = field(repr=False)  # by model
    pairwise: pd.DataFrame  # by season, target and model, the hubs' own models included
    reference: str  # "ensemble", or "baseline" where a hub has none
    paths: pd.DataFrame = field(default_factory=pd.DataFrame)  # scores of sample paths, by model, season and target

    @cached_property
    def targets(self) -> pd.DataFrame:
        """Relative WIS, mean WIS with its parts, and coverage, by model, season and target."""
        return _stacked({model: own.targets for model, own in self.comparisons.items()})

    @cached_property
    def composites(self) -> pd.DataFrame:
        """The composite by model and season; NaN unless every task was forecast."""
        return _stacked({model: own.composites for model, own in self.comparisons.items()})

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """Relative log WIS by model, season and target, with a column for each horizon and one for peaks."""
        return _stacked({model: own.breakdown for model, own in self.comparisons.items()})

    @cached_property
    def steadiness(self) -> pd.DataFrame:
        """Relative WIS and coverage by model, season, target, `cut` ("month", "phase" or "nation") and its `part`."""
        return _stacked({model: own.table for model, own in self._steadiness.items()})

    @cached_property
    def worst_months(self) -> pd.DataFrame:
        """By model, season and target, the month with the highest log score, and any month's lowest 95% coverage."""
        return _stacked({model: own.worst_months for model, own in self._steadiness.items()})

    @cached_property
    def _steadiness(self) -> dict[str, Steadiness]:
        return {model: Steadiness(own) for model, own in self.comparisons.items()}

    @cached_property
    def strata(self) -> pd.DataFrame:
        """Relative WIS and coverage by model, season, target and stratum. Empty where the problem has no strata."""
        by_model = {model: own.strata for model, own in self.comparisons.items() if own.problem.strata}
        return _stacked(by_model) if by_model else pd.DataFrame()


def _stacked(by_model: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(by_model, names=["model"]).reset_index()


def truth_file(archive: Archive, season: str) -> Path:
    """The Parquet file with the final values of every week that the season's rounds forecast."""
    weeks, truth_at = season_weeks(season), truth_time(archive, season)
    last_week = weeks[-1] + max(archive.home.problem.horizons) * WEEK
    own = {"targets": [t.name for t in archive.home.problem.targets], "first_own_priority": FIRST_PRIORITY["own"]}
    own["whole_hubs"] = [name for name, hub in Hubs.of(archive.home).items() if hub.releases_are_whole]
    return archive.derive(
        f"truth/{season}", sql("truth"), truth_at=truth_at, first_week=weeks[0], last_week=last_week, **own
    )


class Scorer:
    """The one scorer: `task_scores` scores each forecast, and `compare` sets those scores against the reference's."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self.db = archive, archive.db
        self.problem = archive.home.problem

    def basis(self, season: str) -> str:
        """The digest of all that task scores depend on but the forecasts: the truth, and which tasks count."""
        counted = self._scored_series(), self.problem.scoring.unscored_weeks, self._parameters(season)
        return digest(sha256(truth_file(self.archive, season)), counted, sql("task_scores"))

    def hub_scores_file(self, season: str) -> Path:
        """The Parquet file of the task scores of the hubs' own models, with each model's `role`."""
        self.db.execute("create or replace temp view candidates as from hub_forecasts")
        query = f"""select * from ({self._task_scores(season)})
            join (select distinct model, role from stored.forecast_files) using (model)
            order by all"""
        name = f"hub_scores/{season}-{self.basis(season)}"
        return self.archive.derive(name, query, **self._parameters(season))

    def reference_scores_files(self, season: str) -> list[Path]:
        """The hubs' models' task scores, and those of our own baseline where a hub has no model to compare with."""
        files = [self.hub_scores_file(season)]
        hubs = {name for name, hub in Hubs.of(self.archive.home).items() if not hub.always_has_baseline}
        if not hubs:
            return files
        statement = f"select distinct target from ({read_parquet(files)}) where role <> 'model'"
        having = {target for (target,) in self.db.execute(statement).fetchall()}
        hubs -= {target.hub for target in self.problem.targets if target.name in having}
        if not hubs:
            return files
        calendar = Calendar(self.archive)
        name = digest(self.problem.model_dump_json(), calendar.hubs, model_code_digest(), self.basis(season))
        path = self.archive.derived / "baseline_scores" / f"{season}-{name}.parquet"
        if not is_stored(path):
            rounds = [found for found in calendar.scored_rounds(season) if found.hub in hubs]
            forecasts = baseline_forecasts(calendar, rounds)
            if not (scores := self._own_scores(OWN_BASELINE, season, zip(rounds, forecasts, strict=True))):
                return files
            query = f"select *, 'baseline' as role from ({scores}) order by all"
            self.archive.write_query(path, query, self._parameters(season))
        return [*files, path]

    def task_scores(self, rows: pa.Table | pd.DataFrame, seasons: Sequence[str]) -> pd.DataFrame:
        """WIS, its parts and interval hits for each model and scored task of the seasons.

        `rows` has a `model` column and the hubverse ones. A task needs every quantile level and an observation.
        """
        self._define_candidates(rows)
        parts = [self.db.execute(self._task_scores(season), self._parameters(season)).df() for season in seasons]
        keys = ["model", "target", "reference_date", "horizon", "location"]
        return pd.concat(parts).sort_values(keys, ignore_index=True)

    def path_scores(self, paths: Iterable[Paths], seasons: Sequence[str]) -> pd.DataFrame:
        """The scores of one model's sample paths, by season and target. They need no reference."""
        truths = []
        for season in seasons:
            self._define_truth(season)
            truths.append(self.db.execute("select ? as season, * from scored_truth", [season]).df())
        return PathScorer(self.problem, pd.concat(truths)).table(paths)

    def forecast_scores(
        self, model: str, season: str, answers: Iterable[tuple[Round, Forecast]]
    ) -> pd.DataFrame | None:
        """`task_scores` of what the rounds' hub files would hold of forecasts for one problem; None if nothing."""
        query = self._own_scores(model, season, answers)
        return self.db.execute(query, self._parameters(season)).df() if query else None

    def _own_scores(self, model: str, season: str, answers: Iterable[tuple[Round, Forecast]]) -> str | None:
        """The query of the task scores, for which the rows and the truth get numbers, and then their names back."""
        parts = list(in_threads(lambda answer: (numbered_rows(*answer), answer[1].problem), answers))
        if not any(len(rows) for rows, _ in parts):
            return None
        self.db.register("given_rows", pa.concat_tables(rows for rows, _ in parts))
        problem = parts[0][1]
        self.archive.define_axes(target=[target.name for target in problem.targets], location=problem.locations)
        return f"""with candidates as (select *, 0 as model, 'quantile' as output_type from given_rows),
            scored_truth as (
                select target_index::integer as target, location_index::integer as location,
                       target_end_date, observed, scale
                from temp.main.scored_truth join target_axis using (target) join location_axis using (location))
            select scores.* replace ({quoted(model)} as model, target_axis.target as target,
                                     location_axis.location as location)
            from ({self._task_scores(season)}) as scores
            join target_axis on target_index = scores.target join location_axis on location_index = scores.location"""

    def _define_candidates(self, rows: pa.Table | pd.DataFrame) -> None:
        self.db.register("given_rows", rows)
        self.db.execute(
            """create or replace temp view candidates as
            select model::varchar as model, target::varchar as target, reference_date::date as reference_date,
                   horizon::integer as horizon, location::varchar as location, output_type, output_type_id, value
            from given_rows"""
        )

    def compare(self, tasks: pd.DataFrame, *, detailed: bool = True, as_one_model: str | None = None) -> Scores:
        """Each model's task scores against the reference. Only a `detailed` result has the pairwise ranking.

        With `as_one_model`, all the tasks count as those of one model of that name.
        """
        reference = self.reference(sorted(tasks["season"].unique()))
        by_model = [(as_one_model, tasks)] if as_one_model else tasks.groupby("model")
        comparisons = {str(model): Comparison(own, reference) for model, own in by_model}
        pairwise = self._pairwise(tasks) if detailed else pd.DataFrame()
        return Scores(split_frame(tasks, self.problem.strata), comparisons, pairwise, reference.name)

    def reference(self, seasons: Sequence[str]) -> Reference:
        """The hubs' ensembles, or the baseline where a hub has none. Defines views `hub_scores` and `reference`."""
        files = [file for season in seasons for file in self.reference_scores_files(season)]
        self.db.execute(f"create or replace temp view hub_scores as {read_parquet(files)}")
        self.db.execute(
            """create or replace temp view reference as from hub_scores where role in ('ensemble', 'baseline')
            qualify role = max(role) over (partition by season, target)"""
        )
        roles = self.db.execute("select distinct role from reference order by role desc").fetchall()
        name = " or ".join(role for (role,) in roles)
        tasks = self.db.execute(sql("reference_tasks")).df()
        return Reference(self.problem, name, tasks.assign(month=self._months(tasks)))

    def _months(self, tasks: pd.DataFrame) -> pd.Categorical:
        """The month of each task's round, such as "2026-02", by the hub's own date for it."""
        shifts = {target.name: self._dialects[target.hub].round_shift.days for target in self.problem.targets}
        days = tasks["reference_date"].to_numpy("datetime64[D]") + tasks["target"].map(shifts).to_numpy(int)
        months, numbers = np.unique(days.astype("datetime64[M]"), return_inverse=True)
        return pd.Categorical.from_codes(numbers, pd.Index(months.astype(str)))

    def _pairwise(self, tasks: pd.DataFrame) -> pd.DataFrame:
        self.db.register("given_scores", tasks.drop(columns="role", errors="ignore"))
        # A hub model that is being scored from a folder counts once, under its own name and role.
        self.db.execute(
            """create or replace temp view scores as
            (from hub_scores semi join given_scores using (season, target)) union all by name
            (select *, 'scored' as role from given_scores anti join hub_scores using (model, season, target))"""
        )
        return self.db.execute(sql("pairwise"), {"national": self.problem.scored_apart}).df()

    @cached_property
    def _dialects(self) -> dict[str, Dialect]:
        return {hub: history.dialect for hub, history in Calendar(self.archive).histories.items()}

    def _scored_series(self) -> list[dict[str, object]]:
        return [
            {"target": target.name, "location": location, "scale": self._dialects[target.hub].scale(target.name)}
            for target in self.problem.targets
            for location in self.problem.locations
            if self.problem.strata.place_of(location)
            not in (*self.problem.scoring.unscored_locations, *target.unscored_locations)
        ]

    def scored_truth(self, season: str) -> pd.DataFrame:
        """The final values that count in the season's scores."""
        self._define_truth(season)
        return self.db.execute("select target, location, target_end_date, observed from scored_truth").df()

    def _define_truth(self, season: str) -> None:
        scoring = self.problem.scoring
        self.db.register("scored_series", pa.Table.from_pylist(self._scored_series()))
        unscored = "".join(
            f" and target_end_date not between '{p.first}' and '{p.last}'" for p in scoring.unscored_weeks
        )
        self.db.execute(
            f"""create or replace temp view scored_truth as {read_parquet([truth_file(self.archive, season)])}
            join scored_series using (target, location) where true {unscored}"""
        )

    def _task_scores(self, season: str) -> str:
        self._define_truth(season)
        return f"select $season as season, * from ({sql('task_scores').rstrip().removesuffix(';')})"

    def _parameters(self, season: str) -> dict[str, object]:
        return {
            "season": season,
            "horizons": list(self.problem.horizons),
            "levels": list(self.problem.quantile_levels),
            "reference_dates": [day for day in season_weeks(season) if self.problem.is_scored(day)],
        }
