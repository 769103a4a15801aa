"""Why some of the given forecasts have no score."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import pandas as pd
import pyarrow as pa

from chromantis_assets.sources.wording import counted, listed
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK, season_of

TASK = ["target", "reference_date", "horizon", "location"]


def task_name(target: str, reference_date: date, horizon: int, location: str) -> str:
    """A task as a message names it."""
    ahead = "" if pd.isna(horizon) else f", horizon {horizon}"
    return f"{target} for {location}, round {reference_date:%Y-%m-%d}{ahead}"


def describe_unscored(archive: Archive, rows: pa.Table, scored: pd.DataFrame, season: str | None) -> Iterator[str]:
    """A sentence for each reason why quantile tasks among the rows are not among those `scored`."""
    if not len(rows):
        return
    problem = archive.home.problem
    with archive.db.cursor() as db:
        db.register("given_rows", rows)
        tasks = db.execute(sql("given_tasks"), {"levels": list(problem.quantile_levels)}).df()
    if len(scored):
        keys = ["model", *TASK]
        tasks = tasks[~pd.MultiIndex.from_frame(tasks[keys]).isin(pd.MultiIndex.from_frame(scored[keys]))]
    by_reason: dict[str, list[Any]] = {}
    for task in tasks.itertuples(index=False):
        by_reason.setdefault(_reason(task, problem, season), []).append(task)
    for reason, own in by_reason.items():
        example = task_name(*(getattr(own[0], key) for key in TASK))
        size = f"{counted(len(own), 'task')} ({counted(sum(task.row_count for task in own))})"
        yield f"Not scored: {size} {reason}, such as {own[0].model}'s {example}."


def _reason(task: Any, problem: Problem, season: str | None) -> str:
    day = task.reference_date.date()
    target = next((target for target in problem.targets if target.name == task.target), None)
    if season not in (None, season_of(day)):
        return "of other seasons"
    if target is None:
        return f"of {task.target!r}, which is none of the problem's targets"
    if pd.isna(task.horizon) or task.horizon not in problem.horizons:
        return "with a horizon that the problem lacks"
    if task.location not in problem.locations:
        return f"for a location{' or stratum' if problem.strata else ''} that the problem lacks"
    week = day + int(task.horizon) * WEEK
    if (
        not problem.is_scored(day)
        or problem.strata.place_of(task.location) in (*problem.scoring.unscored_locations, *target.unscored_locations)
        or any(period.first <= week <= period.last for period in problem.scoring.unscored_weeks)
    ):
        return "that the problem leaves out of its scores"
    if len(task.lacking):
        return f"without the quantile level {listed([f'{level:g}' for level in task.lacking])}"
    return "with a quantile level given twice" if task.has_repeats else "whose week has no observation"
