"""A hub's further task columns, such as `age_group`, as the strata of a problem."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chromantis_assets.formats.series import split_rows
from chromantis_assets.hubs.config import ModelTask
from chromantis_models.core.panel import Array
from chromantis_models.core.strata import Strata

TASK_IDS = ("reference_date", "target", "horizon", "location", "target_end_date")


def further_columns(tasks: Sequence[ModelTask]) -> dict[str, list[str]]:
    """The columns by which tasks are divided beyond the usual ones, with the values that any of them takes."""
    columns = dict.fromkeys(column for task in tasks for column in task.task_ids if column not in TASK_IDS)
    return {column: list(dict.fromkeys(v for task in tasks for v in task.allowed(column))) for column in columns}


def takes_series(task: ModelTask, strata: Strata, series: Sequence[str]) -> Array:
    """Whether the task takes each series. Where it leaves a column blank, it takes that column's total."""
    places, values = zip(*map(strata.split, series), strict=True)
    taken = np.array(task.takes("location", places))
    for number, column in enumerate(strata.columns):
        allowed = task.allowed(column) or [strata[column].whole or ""]
        taken &= [stratum[number] in allowed for stratum in values]
    return taken


def has_required_strata(task: ModelTask, strata: Strata, series: Sequence[str], is_given: Array) -> Array:
    """Like `is_given`, (target, series, horizon): false where a stratum that must go with the series is not given."""
    position, complete = {code: index for index, code in enumerate(series)}, is_given.copy()
    for number, column in enumerate(strata.columns):
        for value in task.required(column):
            for index, (place, stratum) in enumerate(map(strata.split, series)):
                needed = position.get(strata.code(place, [*stratum[:number], value, *stratum[number + 1 :]]))
                complete[:, index] &= False if needed is None else is_given[:, needed]
    return complete


def sample_groups(task: ModelTask, strata: Strata, series: Sequence[str], is_given: Array) -> tuple[Array, Array]:
    """A number for each series, which those that share sample IDs share; and which (target, series) can be sampled.

    A place's strata share their IDs, so that they visibly add up. A hub wants the same strata of every such sample.
    So where some place lacks one, each stratum has IDs of its own if the hub allows it, or else that place has none.
    """
    taken = takes_series(task, strata, series)
    places, values = zip(*map(strata.split, series), strict=True)
    place, stratum = (np.array([*map([*dict.fromkeys(keys)].index, keys)]) for keys in (places, values))
    numbers = place if "location" in task.compound_task_ids else np.zeros_like(place)
    if not strata:
        return numbers, is_given
    is_given = is_given & taken
    lacking = np.isin(stratum, stratum[is_given.any(axis=0)]) & taken & ~is_given
    complete = is_given & ~np.array([np.isin(place, place[own]) for own in lacking])
    if (complete != is_given).any() and set(strata.columns) <= set(task.compound_task_ids):
        return numbers * (stratum.max() + 1) + stratum, is_given
    return numbers, complete


def rows_by_stratum(rows: pa.Table, strata: Strata, tasks: Sequence[ModelTask]) -> pa.Table:
    """Our rows with a column for each of the strata's, which is blank for the targets that it does not divide."""
    rows = split_rows(rows, strata)
    for column in strata.columns:
        divided = [target for task in tasks if task.allowed(column) for target in task.allowed("target")]
        cells = pc.if_else(pc.is_in(rows["target"], pa.array(divided, pa.string())), rows[column], None)
        rows = rows.set_column(rows.column_names.index(column), column, cells)
    return rows


def stratum_faults(task: ModelTask, strata: Strata) -> Iterator[str]:
    """How a problem's strata fail a task, each as the rest of a sentence about its hub."""
    for column in strata.columns:
        if column not in task.task_ids:
            yield f"does not divide its tasks by {column}. Remove [strata.{column}] from problem.toml"
    for column, allowed in further_columns([task]).items():
        ours = set(strata[column].values if column in strata.columns else ())
        if not ours or not set(task.required(column)) <= ours or (allowed and not ours & set(allowed)):
            yield f"also divides its tasks by {column}. In problem.toml, give [strata.{column}] the values = {allowed}"
