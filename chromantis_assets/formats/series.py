"""Strata at the edges: a file has a column for each, and within Chromantis they are part of a series' code."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from chromantis_assets.formats.cells import plain_text
from chromantis_assets.formats.tables import Table, UnreadableTable
from chromantis_models.core.strata import Strata

Headers = Mapping[str, str]  # each column of strata that a table has -> its header there
OTHER_STRATUM = "|other"  # no declared value has a |


def stratum_columns(strata: Strata, headers: Headers | None = None) -> dict[str, tuple[str, ...]]:
    """The columns of strata to read from a table: by default, all of the problem's, under their own names."""
    headers = {column: column for column in strata.columns} if headers is None else headers
    if unknown := [column for column in headers if column not in strata.columns]:
        raise UnreadableTable(f"is to be read by {unknown[0]}, and problem.toml has no [strata.{unknown[0]}]")
    return {_read_as(column): (header,) for column, header in headers.items()}


def _read_as(column: str) -> str:
    return f"{column} stratum"


def stratum_named(strata: Strata, column: str, spelling: str) -> str:
    """The problem's spelling of a column's value. A ValueError lists those that there are."""
    known = {plain_text(value).casefold(): value for value in strata[column].values}
    if (found := known.get(plain_text(spelling).casefold())) is None:
        listed = ", ".join(known.values())
        raise ValueError(f"the {column} {spelling!r}, which is not under [strata.{column}] in problem.toml ({listed})")
    return found


def series_in(
    table: Table,
    places: "pd.Categorical[str]",
    strata: Strata,
    *,
    others: str | None = None,
    left_out_as: str | None = None,
    takes_any: bool = False,
) -> "pd.Categorical[str]":
    """Each row's series, from its place and the table's `stratum_columns`. A column that it lacks gives totals.

    Rows whose stratum is unknown and matches the pattern `others` get the code `left_out_as`. Rows that have that code
    as their place keep it, whatever their stratum. With `takes_any`, an unknown stratum keeps its spelling, and a blank
    one is the total.
    """
    if not strata:
        return places
    cells = {column: _stratum_cells(table, strata, column) for column in strata.columns}
    if all(_read_as(column) not in table.cells.column_names for column in strata.columns):
        return places.rename_categories(lambda place: place if place == left_out_as else strata.total_of(place))

    def value_of(column: str, text: object) -> str:
        if not isinstance(text, str) or not text.strip():
            if (whole := strata[column].whole) and takes_any:
                return whole
            if others and re.fullmatch(others, ""):
                return OTHER_STRATUM
            raise UnreadableTable(f"has rows without a value of {column}")
        try:
            return stratum_named(strata, column, text)
        except ValueError as error:
            if takes_any:
                return text
            if others and re.fullmatch(others, text, re.IGNORECASE):
                return OTHER_STRATUM
            raise UnreadableTable(f"has {error}; add it there, or leave it out with `other_strata`") from None

    def code(place: str, *texts: object) -> str | None:
        if pd.isna(place):
            return None
        if place == left_out_as:
            return place
        stratum = [value_of(column, text) for column, text in zip(strata.columns, texts, strict=True)]
        return left_out_as if OTHER_STRATUM in stratum else strata.code(place, stratum)

    groups = pd.DataFrame({"location": places} | cells).groupby(["location", *cells], observed=True, dropna=False)
    codes: Any = [code(*key) for key in groups.size().index]
    return pd.Categorical(codes).take(groups.ngroup().to_numpy())


def _stratum_cells(table: Table, strata: Strata, column: str) -> "pd.Categorical[str]":
    """As text, since a stratum may be called "X" or "None"."""
    if _read_as(column) not in table.cells.column_names:
        return pd.Categorical([strata[column].whole or ""]).repeat(len(table))
    return pd.Categorical(table.cells[_read_as(column)].cast(pa.string()).dictionary_encode().to_pandas())


def split_rows(rows: pa.Table, strata: Strata) -> pa.Table:
    """Rows with the place alone as their `location`, and after it a column for each of the strata's."""
    if not strata:
        return rows
    series = rows["location"].cast(pa.string())
    codes = series.unique()
    positions, splits = pc.index_in(series, codes), [strata.split(code) for code in codes.to_pylist()]
    at = rows.column_names.index("location")
    rows = rows.set_column(at, "location", pa.array([place for place, _ in splits], pa.string()).take(positions))
    for number, column in enumerate(strata.columns):
        values = pa.array([stratum[number] if stratum else None for _, stratum in splits], pa.string())
        rows = rows.add_column(at + 1 + number, column, values.take(positions))
    return rows


def split_frame(frame: pd.DataFrame, strata: Strata) -> pd.DataFrame:
    """A frame with the columns that `split_rows` gives."""
    if not strata:
        return frame
    split = split_rows(pa.table({"location": pa.array(frame["location"].astype(str), pa.string())}), strata)
    at = list(frame.columns).index("location")
    return pd.concat([frame.iloc[:, :at], split.to_pandas().set_axis(frame.index), frame.iloc[:, at + 1 :]], axis=1)


def joined_frame(frame: pd.DataFrame, strata: Strata) -> pd.DataFrame:
    """The inverse of `split_frame`, for a frame that has our spellings."""
    if not strata:
        return frame
    keys = frame[["location", *strata.columns]].astype(str).itertuples(index=False)
    return frame.drop(columns=strata.columns).assign(location=[strata.code(place, rest) for place, *rest in keys])


def drafted_division(values: Sequence[str]) -> dict[str, Any]:
    """The table `[strata.COLUMN]` for these values, with the totals that their names or their ranges of ages show."""
    spans = {value: span for value in values if (span := _span(value))}
    inside = {
        value: [other for other, (start, end) in spans.items() if other != value and low <= start and end <= high]
        for value, (low, high) in spans.items()
    }
    named = (value for value in values if re.fullmatch(r"(all|(grand )?total|overall)\b.*", value, re.IGNORECASE))
    widest = (value for value in inside if 1 < len(inside[value]) == len(values) - 1)
    total = next(named, None) or next(widest, None)
    parts = {value: [part for part in own if not inside[part]] for value, own in inside.items() if value != total}
    subtotals = {value: own for value, own in parts.items() if own}
    fields = {"values": list(values), "total": total, "subtotals": subtotals}
    return {name: field for name, field in fields.items() if field}


def _span(value: str) -> tuple[float, float] | None:
    """Of names such as "5-17 years" and "65+". Months and years do not compare, so only years are read."""
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:[-–_] ?<?(\d+(?:\.\d+)?)|\+) ?(?:y|yrs?|years?)?", value, re.I):
        return float(match[1]), float(match[2] or "inf")
    return None
