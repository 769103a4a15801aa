"""How a season's nowcasts compare with the final values. They are the same for every recipe."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from chromantis_assets.scoring.array_scores import array_scores
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.stages.names import model_code_digest
from chromantis_assets.stages.nowcasts import nowcast_rows
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import atomic, digest
from chromantis_assets.storage.integrity import is_stored
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Target
from chromantis_models.core.weeks import WEEK

CELL = ["target", "location", "target_end_date"]
# The true trend shows once the next week is final too: the three weeks about the newest, less those two weeks earlier.
TREND_IN_HINDSIGHT = {1: 1, 0: 1, -2: -1, -3: -1}


def nowcast_tasks_file(workspace: Workspace, season: str) -> Path:
    """The Parquet file with a row for each round, series and nowcast week of the season whose outcome counts."""
    name = digest(workspace.state, Scorer(workspace.archive).basis(season), model_code_digest())
    path = workspace.home.paths.scores / f"nowcasts-{season}-{name}.parquet"
    if not is_stored(path):
        with atomic(path) as temporary:
            _tasks(workspace, season).to_parquet(temporary)
    return path


def nowcast_scores(workspace: Workspace, season: str) -> pd.DataFrame:
    """A row for each target that was revised and each age, where 0 is the newest reported week.

    `relative_error` is the median's summed absolute error over the report's own, and `relative_wis` the same for the
    WIS. `brier` scores the chance of rising, and `report_brier` the direction of the reports as they stood.
    """
    tasks = pd.read_parquet(nowcast_tasks_file(workspace, season))
    if tasks.empty:
        return tasks
    tasks = tasks.assign(
        error=(tasks["median"] - tasks["observed"]).abs(),
        report_error=(tasks["reported"] - tasks["observed"]).abs().round(9),
        brier=(tasks["chance_rising"] - tasks["rose"]) ** 2,
        report_brier=((tasks["reports_rose"] - tasks["rose"]) ** 2).where(tasks["chance_rising"].notna()),
    )
    groups = tasks.groupby(["target", "age"], sort=False)
    means = groups[["error", "report_error", "wis", "in_50", "in_95", "brier", "report_brier"]].mean()
    summary = means.rename(columns={"in_50": "coverage_50", "in_95": "coverage_95"}).assign(
        tasks=groups.size(),
        relative_error=means["error"] / means["report_error"],
        relative_wis=means["wis"] / means["report_error"],
    )
    order = [target.name for target in workspace.problem.targets]
    summary = summary[summary["report_error"] > 0].reset_index()
    return summary.sort_values("target", key=lambda names: names.map(order.index), kind="stable", ignore_index=True)


def _tasks(workspace: Workspace, season: str) -> pd.DataFrame:
    problem, by_round = workspace.problem, dict[date, list[Target]]()
    for found in workspace.calendar.scored_rounds(season):
        assumed = workspace.archive.assumed_signals([found.deadline])  # their "reports" are later values
        if own := [target for target in problem.targets if target.hub == found.hub and target.name not in assumed]:
            by_round.setdefault(found.reference_date, []).extend(own)
    if not by_round:
        return pd.DataFrame()
    tasks = pd.concat([_of_round(workspace, day, targets) for day, targets in by_round.items()], ignore_index=True)
    final = Scorer(workspace.archive).scored_truth(season).set_index(CELL)["observed"]

    def at(values: "pd.Series[float]", weeks: int, keys: list[str]) -> Array:
        moved = tasks[keys].assign(target_end_date=tasks["target_end_date"] + weeks * WEEK)
        return values.reindex(pd.MultiIndex.from_frame(moved)).to_numpy()

    levels, in_round = problem.quantile_levels, ["reference_date", *CELL]
    observed, reports = at(final, 0, CELL), tasks.set_index(in_round)["reported"]
    trend = sum(sign * at(final, weeks, CELL) for weeks, sign in TREND_IN_HINDSIGHT.items())
    scored = tasks.drop(columns=list(levels)).assign(
        observed=observed,
        **array_scores(tasks[list(levels)].to_numpy(), levels, observed),
        rose=np.where((tasks["age"] == 0) & (trend != 0), (np.sign(trend) + 1) / 2, np.nan),
        reports_rose=(np.sign(tasks["reported"] - at(reports, -2, in_round)) + 1) / 2,
    )
    return scored.dropna(subset="observed").sort_values(["age", "reference_date"], kind="stable", ignore_index=True)


def _of_round(workspace: Workspace, day: date, targets: list[Target]) -> pd.DataFrame:
    """A row for each series and week, with a column for each level."""
    rows, levels = nowcast_rows(workspace, day, targets=targets), workspace.problem.quantile_levels
    cells = rows.iloc[:: len(levels)].drop(columns=["quantile", "value"]).reset_index(drop=True)
    weeks = pd.to_datetime(cells["target_end_date"])
    age = (weeks.groupby(cells["target"]).transform("max") - weeks).dt.days // 7
    quantiles = pd.DataFrame(rows["value"].to_numpy().reshape(-1, len(levels)), columns=levels)
    return cells.assign(reference_date=day, target_end_date=weeks, age=age).join(quantiles)
