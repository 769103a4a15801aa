"""The hub's checks of a table of forecasts."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa

from chromantis_assets.formats.dialects import END_COLUMNS
from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.validation.cells import BLANK, Cells, as_array, distinct_in_group
from chromantis_assets.hubs.validation.columns import check_columns, check_types, task_id_columns
from chromantis_assets.hubs.validation.findings import Finding, Rejected, stop_at
from chromantis_assets.hubs.validation.samples import check_samples
from chromantis_models.core.panel import Array

SUM_TOLERANCE = 1.5e-8


def check_contents(table: pa.Table, round_: Round, *, is_typed: bool) -> tuple[Cells | None, list[Finding]]:
    """The cells, unless a check stopped the others, and the failures."""
    failures: list[Finding] = []
    try:
        cells = check_columns(table, round_)
        failures += check_types(table, cells, round_, is_typed=is_typed)
        is_given = as_array(table["value"].is_valid().combine_chunks(), bool)
        for finding in _check_rows(cells, is_given, round_):
            failures.append(finding)  # one by one, so that a stop keeps those before it
    except Rejected as stop:
        return None, [*failures, stop.finding]
    return cells, failures


def _check_rows(cells: Cells, is_given: Array, round_: Round) -> Iterator[Finding]:
    columns = task_id_columns(round_)
    derived = round_.tasks[0].derived_task_ids
    keys = [column for column in columns if column not in derived]
    owners = _owners(cells, round_, keys)
    for column in derived:
        permitted = np.zeros(len(cells), bool)
        for task, own in owners:
            permitted |= own & _is_allowed(cells, [task], column)
        yield from cells.finding("derived_task_id_vals", ~permitted, f"The hub does not list this {column}.")
    rows = cells.groups([*columns, "output_type", "output_type_id"])
    yield from cells.finding("rows_unique", np.bincount(rows)[rows] > 1, "These rows forecast the same thing.")
    yield from cells.finding("value_col_valid", ~is_given, "The value is missing.")
    for task, own in owners:
        if own.any():
            yield from _check_task(cells[own], task, keys)
        elif task.required("target") or all(task.required(column) for column in task.task_ids):
            yield Finding("req_vals", f"The hub requires forecasts of {', '.join(task.allowed('target'))}.")
    yield from check_samples(cells, owners, columns)
    yield from _custom_checks(cells, round_)


def _is_allowed(cells: Cells, tasks: list[ModelTask], column: str) -> Array:
    return cells.is_in(column, (text for task in tasks for text in task.allowed(column) or [BLANK]))


def _owners(cells: Cells, round_: Round, keys: list[str]) -> list[tuple[ModelTask, Array]]:
    """The rows of each model task. Stops unless every row is a combination that one of them permits."""
    owners, free = [], np.ones(len(cells), bool)
    for task in round_.tasks:
        own = free & _has_valid_output(cells, task)
        for column in keys:
            own &= _is_allowed(cells, [task], column)
        owners.append((task, own))
        free &= ~own
    if free.any():
        first = cells[free][np.array([0])]
        tasks = [task for task in round_.tasks if "target" in keys and _is_allowed(first, [task], "target")[0]]
        tasks = tasks or list(round_.tasks)
        unlisted = [column for column in keys if not _is_allowed(first, tasks, column)[0]]
        cause = " and ".join(unlisted) or "output_type or output_type_id"
        message = f"The hub does not take this combination, compared as text; look at the {cause}."
        stop_at(cells.finding("valid_vals", free, message))
    return owners


def _has_valid_output(cells: Cells, task: ModelTask) -> Array:
    valid = np.zeros(len(cells), bool)
    for output_type in task.output_types:
        if output_type == "sample":
            # The hubs take IDs of any kind, even where their configuration says integer.
            longest = task.sampling.get("max_length", np.inf)
            ids = [text for text in cells.texts["output_type_id"] if 0 < len(text) <= longest]
        else:
            ids = [str(value) for value in task.output_ids(output_type) if value != "NA"] or [BLANK]
        valid |= cells.is_in("output_type", [output_type]) & cells.is_in("output_type_id", ids)
    return valid


def _check_task(cells: Cells, task: ModelTask, keys: list[str]) -> Iterator[Finding]:
    forecasts = cells.groups(keys)
    for column in keys:
        if required := task.required(column):
            others = cells.groups(key for key in keys if key not in (column, *END_COLUMNS))
            yield from _lacking(cells, others, column, required)
    for output_type, spec in task.output_types.items():
        if task.is_required(output_type):
            yield from _lacking(cells, forecasts, "output_type", [output_type])
        if (is_type := cells.is_in("output_type", [output_type])).any():
            own, groups = cells[is_type], forecasts[is_type]
            yield from _lacking(own, groups, "output_type_id", task.required_output_ids(output_type))
            yield from _check_values(own, spec["value"])
            if output_type in ("quantile", "cdf"):
                yield from _check_order(own, groups, [str(value) for value in task.output_ids(output_type)])
            elif output_type == "pmf":
                is_off = np.abs(np.bincount(groups, own.values)[groups] - 1) > SUM_TOLERANCE
                yield from own.finding("value_col_sum1", is_off, "The probabilities of one forecast must sum to 1.")


def _lacking(cells: Cells, groups: Array, column: str, required: list[str]) -> list[Finding]:
    if not required:
        return []
    place = cells.mapped(column, (required.index(t) + 1 if t in required else 0 for t in cells.texts[column]))
    has_others = np.bincount(groups, place == 0)[groups] > 0
    is_short = distinct_in_group(groups, place) - has_others < len(required)
    present = set(place[groups == groups[is_short.argmax()]].tolist())
    absent = ", ".join(text for number, text in enumerate(required, 1) if number not in present)
    return cells.finding("req_vals", is_short, f"A forecast is incomplete: the first lacks the {column} {absent}.")


def _check_values(cells: Cells, spec: dict[str, float | str]) -> Iterator[Finding]:
    low, high, values = float(spec.get("minimum", -np.inf)), float(spec.get("maximum", np.inf)), cells.values
    outside = (values < low) | (values > high) | np.isinf(values)
    yield from cells.finding("value_col_valid", outside, f"The value must be finite and between {low:g} and {high:g}.")
    if spec.get("type") == "integer":
        yield from cells.finding("value_col_valid", np.floor(values) < values, "The value must be a whole number.")


def _check_order(cells: Cells, groups: Array, levels: list[str]) -> list[Finding]:
    with suppress(ValueError):
        levels = sorted(levels, key=float)
    rank = cells.mapped(
        "output_type_id", (levels.index(t) if t in levels else 0 for t in cells.texts["output_type_id"])
    )
    order, falls = np.lexsort((rank, groups)), np.zeros(len(cells), bool)
    values = cells.values[order]
    falls[order[1:]] = (np.diff(groups[order]) == 0) & (np.diff(rank[order]) > 0) & (values[1:] < values[:-1])
    return cells.finding("value_col_non_desc", falls, "The value is below that of the level before it.")


def misdated(cells: Cells, round_: Round) -> list[Finding]:
    """The finding for rows whose target_end_date does not lie their horizon after the reference date."""

    def weeks_ahead(text: str) -> float:
        try:
            return (date.fromisoformat(text) - round_.reference_date).days / 7
        except ValueError:
            return np.nan

    ahead = cells.mapped("target_end_date", map(weeks_ahead, cells.texts["target_end_date"]))
    horizon = cells.mapped("horizon", (float(text or "nan") for text in cells.texts["horizon"]))
    message = "The target_end_date must lie 7 × horizon days after the reference_date."
    return cells.finding("horizon_timediff", np.abs(ahead - horizon) > 0, message)


def populations(cells: Cells, round_: Round) -> Array:
    """For each row, its location's population; infinite where the hub has published none."""
    return cells.mapped("location", (round_.populations.get(text, np.inf) for text in cells.texts["location"]))


def _custom_checks(cells: Cells, round_: Round) -> Iterator[Finding]:
    rules = round_.host
    if rules.horizon_timediff:
        yield from misdated(cells, round_)
    if rules.counts_lt_popn:
        too_many = cells.is_in("target", rules.counts_lt_popn) & (cells.values >= populations(cells, round_))
        yield from cells.finding("counts_lt_popn", too_many, "The count must be below the location's population.")
    yield from beyond_bounds(cells, round_, in_force=True)


def beyond_bounds(cells: Cells, round_: Round, *, in_force: bool) -> Iterator[Finding]:
    """Quantiles above the hub's bounds: those in force in this round, or else those that came later."""
    for bound in round_.host.bounds:
        if (round_.reference_date >= bound.first_round) != in_force:
            continue
        is_bounded = cells.is_in("target", [bound.target]) & cells.is_in("output_type", ["quantile"])
        is_above = is_bounded & (cells.values > bound.limits(populations(cells, round_)))
        limit = f"{bound.at_most:.0%} of the location's population" if bound.of_population else f"{bound.at_most:g}"
        message = f"From {bound.first_round}, the hub rejects a quantile of {bound.target} above {limit}."
        yield from cells.finding("value_max", is_above, message)
