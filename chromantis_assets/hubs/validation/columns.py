"""The hub's checks of a table's columns, their types and its round."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.validation.cells import BLANK, Cells, as_array
from chromantis_assets.hubs.validation.findings import Finding, Rejected, stop_at

OUTPUT_COLUMNS = ["output_type", "output_type_id", "value"]
SPELLINGS = {"date": r"\d{4}-\d\d-\d\d", "integer": r"-?\d+", "double": r"-?[\d.]+(e-?\d+)?"}


def task_id_columns(round_: Round) -> list[str]:
    """The columns that say what is forecast, over all of the round's tasks, in the hub's order."""
    return list(dict.fromkeys(column for task in round_.tasks for column in task.task_ids))


def column_kinds(round_: Round) -> dict[str, str]:
    """The hub's schema: for each column, the narrowest kind that holds all that the configuration lists."""

    def kind(values: list[object]) -> str:
        if all(isinstance(value, int | float) for value in values):
            return "integer" if all(isinstance(value, int) for value in values) else "double"
        return "date" if all(re.fullmatch(SPELLINGS["date"], str(value)) for value in values) else "text"

    tasks, kinds = round_.tasks, {}
    for column in task_id_columns(round_):
        lists = (own for task in tasks for own in (task.spec["task_ids"].get(column) or {}).values())
        kinds[column] = kind([value for own in lists for value in own or [] if value not in (None, "NA")])
    ids = [value for task in tasks for output_type in task.output_types for value in task.output_ids(output_type)]
    ids += [0 if task.sampling.get("type") == "integer" else "text" for task in tasks if task.sampling]
    return kinds | {"output_type": "text", "output_type_id": kind(ids), "value": "double"}


def check_columns(table: pa.Table, round_: Round) -> Cells:
    """The table's cells, if it has the hub's columns and just this round. Any failure stops the later checks."""
    header, expected = table.column_names, task_id_columns(round_) + OUTPUT_COLUMNS
    round_column = round_.tasks[0].round_spec.get("round_id", "reference_date")
    if round_column not in header:
        message = f"The column {round_column} is missing. The header, split at commas, is {str(header)[:200]}."
        raise Rejected("valid_round_id_col", message)
    if sorted(header) != sorted(expected):
        faults = [f"{name} is missing" for name in expected if name not in header]
        faults += [f"{name!r} is not one of them" for name in header if name not in expected]
        faults += [f"{name} is repeated" for name in expected if header.count(name) > 1]
        raise Rejected("colnames", f"The columns must be exactly {', '.join(expected)}: {'; '.join(faults)}.")
    if not len(table):
        raise Rejected("unique_round_id", "The file has no rows.")
    try:
        cells = Cells.of(table)
    except pa.ArrowException as error:
        raise Rejected("col_types", f"A column holds neither text, dates nor numbers: {error}.") from None
    days, is_other = cells.texts[round_column], ~cells.is_in(round_column, [str(round_.reference_date)])
    if len(days) > 1:
        stop_at(cells.finding("unique_round_id", is_other, f"A file holds one {round_column}, not {len(days)}."))
    if is_other.any():
        message = f"The {round_column} must be {round_.reference_date}, as in the file's name."
        stop_at(cells.finding("match_round_id", is_other, message))
    return cells


def check_types(table: pa.Table, cells: Cells, round_: Round, *, is_typed: bool) -> Iterator[Finding]:
    """The columns and cells that are not of the hub's kinds. `is_typed` is for Parquet, which stores types."""
    for column, kind in column_kinds(round_).items():
        if is_typed and not _is_of_kind(table[column].type, kind):
            yield Finding("col_types", f"The column {column} must be {kind}, not {table[column].type}.")
        elif column == "value":
            is_text = np.isnan(cells.values) & as_array(table[column].is_valid().combine_chunks(), bool)
            yield from cells.finding("col_types", is_text, "The value is not a number.")
        elif kind in SPELLINGS:
            sound = (text for text in cells.texts[column] if text == BLANK or re.fullmatch(SPELLINGS[kind], text))
            spelling = "a date, written YYYY-MM-DD" if kind == "date" else f"a plain {kind}"
            yield from cells.finding("col_types", ~cells.is_in(column, sound), f"The {column} must be {spelling}.")


def _is_of_kind(found: pa.DataType, kind: str) -> bool:
    if kind == "text":
        return pa.types.is_string(found) or pa.types.is_large_string(found)
    return {"date": pa.types.is_date, "integer": pa.types.is_integer, "double": pa.types.is_floating}[kind](found)
