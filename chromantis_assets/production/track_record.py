"""How the earlier forecasts have done: for each series and horizon, and as a season's scores."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from chromantis_assets.backtests.tracks import backtest_track, quantiles_of
from chromantis_assets.formats.grids import grid_frame
from chromantis_assets.production.backtest_releases import backtests_without_hindsight, plain_key
from chromantis_assets.production.submissions import Submission, round_folder, submitted_rounds
from chromantis_assets.scoring.array_scores import array_scores
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.stages.baselines import baseline_forecasts
from chromantis_assets.stages.nowcasts import believed_values
from chromantis_assets.stages.recipes import label_of
from chromantis_assets.stages.round_results import round_result
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import atomic
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, leading, mean_observed
from chromantis_models.core.problem import Target
from chromantis_models.core.weeks import WEEK, season_of, season_weeks

COMPARED = ["target", "relative", "coverage_50", "coverage_95"]
LOOKS_BACK = 52 * WEEK


class TrackRecord:
    """A run of forecasts of the workspace's problem, to be judged by what a later round knew."""

    def __init__(self, workspace: Workspace, track: Sequence[Forecast]) -> None:
        self.workspace, self.problem, self.track = workspace, workspace.problem, track
        self._baselines: dict[tuple[date, str], Array] = {}

    def at(self, reference_date: date, targets: Sequence[Target] | None = None) -> pd.DataFrame:
        """A row for each series and horizon whose forecasts of the past year had an outcome by the round's deadline.

        The outcomes are the reports as they then stood, without the masked ones.
        """
        earlier = [own for own in self.track if reference_date - LOOKS_BACK <= own.reference_date < reference_date]
        problem, frames = self.problem, []
        for round_, closing in self.workspace.calendar.by_deadline(reference_date, targets or problem.targets):
            known, chosen = believed_values(self.workspace, round_), list(map(problem.targets.index, closing))
            origins = [len(known) - 1 - (reference_date - own.reference_date) // WEEK for own in earlier]
            frames.append(self._of(closing, earlier, leading(known[:, chosen], problem.horizons)[origins]))
        return pd.concat(frames, ignore_index=True)

    def _of(self, targets: list[Target], earlier: list[Forecast], outcomes: Array) -> pd.DataFrame:
        """`outcomes` is (round, target, location, horizon)."""
        problem, chosen = self.problem, list(map(self.problem.targets.index, targets))
        shape = (*outcomes.shape, len(problem.quantile_levels))
        ours = np.reshape([own.quantiles[chosen] for own in earlier], shape)
        flat = np.reshape([[self._baseline(own.reference_date, one) for one in targets] for own in earlier], shape)
        scores, of_flat = (array_scores(own, problem.quantile_levels, outcomes) for own in (ours, flat))
        counts, is_shared = np.isfinite(scores["wis"]), np.isfinite(scores["wis"] + of_flat["wis"])
        error = (scores["median"] - outcomes).round(9)

        def mean(values: Array, where: Array) -> Array:
            return mean_observed(np.where(where, values, np.nan), 0)

        baseline_wis, level = mean(of_flat["wis"], is_shared), mean(outcomes, counts)
        frame = grid_frame(
            {"target": [one.name for one in targets], "location": problem.locations, "horizon": problem.horizons},
            forecasts=counts.sum(0),
            in_50=scores["in_50"].sum(0),
            in_95=scores["in_95"].sum(0),
            too_low=(error < 0).sum(0),
            too_high=(error > 0).sum(0),
            typical_error=mean(abs(error), counts) / np.where(level > 0, level, np.nan),
            wis=mean(scores["wis"], counts),
            baseline_wis=baseline_wis,
            relative_wis=mean(scores["wis"], is_shared) / np.where(baseline_wis > 0, baseline_wis, np.nan),
        )
        return frame[frame["forecasts"] > 0]

    def _baseline(self, day: date, target: Target) -> Array:
        """(location, horizon, level): the flat baseline's forecast of that round."""
        calendar = self.workspace.calendar
        if (day, target.hub) not in self._baselines:
            ((round_, _),) = calendar.by_deadline(day, [target])

            def work_out() -> dict[str, Array]:
                return {"quantiles": baseline_forecasts(calendar, [round_])[0].quantiles}

            self._baselines[day, target.hub] = round_result(self.workspace, round_, "baseline", work_out)["quantiles"]
        return self._baselines[day, target.hub][self.problem.targets.index(target)]


def earlier_forecasts(workspace: Workspace, reference_date: date, recipe: str | None) -> tuple[list[Forecast], str]:
    """The forecasts before a round, and whose they are: production's of the past year, or else the season's backtest.

    With a `recipe`, they are its backtest's. A backtest with any hindsight is no track record.
    """
    home, season = workspace.home, season_of(reference_date)
    days = [day for day in submitted_rounds(home) if reference_date - LOOKS_BACK <= day < reference_date]
    if days and not recipe:
        return [filed_forecast(workspace, day) for day in days], "the stored forecasts"
    sound, key = backtests_without_hindsight(workspace, season), plain_key(workspace, recipe, season)
    named = [own for own in sound if own.key == key]
    for backtest in named if recipe else [*named, *sound]:
        return backtest_track(workspace, backtest), f"the backtest of {label_of(backtest.key.recipe)}"
    option = f" --recipe {recipe}" if recipe else ""
    raise ChromantisError(
        f"The home has no forecast from before the round {reference_date}. "
        f"`chromantis backtest --season {season}{option} --out DIR` makes that season's."
    )


def filed_forecast(workspace: Workspace, reference_date: date) -> Forecast:
    """A production round's quantiles, with each hub's targets from the submission that stands for that hub."""
    problem, by_hub = workspace.problem, Submission.by_hub(workspace.home, reference_date)
    arrays = {submission: quantiles_of(submission.rows(), problem) for submission in set(by_hub.values())}
    quantiles = np.full(
        [len(axis) for axis in (problem.targets, problem.locations, problem.horizons, problem.quantile_levels)], np.nan
    )
    for index, target in enumerate(problem.targets):
        if target.hub in by_hub:
            quantiles[index] = arrays[by_hub[target.hub]][index]
    return Forecast(problem, reference_date, quantiles)


def scores_file(home: Home, reference_date: date) -> Path:
    """The task scores of the season's earlier rounds, as of this round's last run."""
    return round_folder(home, reference_date) / "earlier_scores.parquet"


def score_earlier(workspace: Workspace, reference_date: date) -> pd.DataFrame:
    """One row for each target: its scored rounds and tasks, and the figures that `chromantis score` gives them."""
    home, season, parts = workspace.home, season_of(reference_date), []
    for day in (day for day in season_weeks(season) if day < reference_date):
        for hub, submission in Submission.by_hub(home, day).items():
            rows = submission.rows()
            own = [target.name for target in workspace.problem.targets if target.hub == hub]
            parts.append(rows[rows["target"].isin(own)].assign(model="submitted"))
    if not parts:
        return pd.DataFrame()
    scorer = Scorer(workspace.archive)
    tasks = scorer.task_scores(pd.concat(parts, ignore_index=True), [season])
    with atomic(scores_file(home, reference_date)) as temporary:
        tasks.to_parquet(temporary)
    if tasks.empty:
        return pd.DataFrame()
    counts = tasks.groupby("target", as_index=False).agg(rounds=("reference_date", "nunique"), tasks=("wis", "size"))
    return counts.merge(scorer.compare(tasks, detailed=False).targets[COMPARED], "left", "target")
