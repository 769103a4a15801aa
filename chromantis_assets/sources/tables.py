"""The one reader of CSV and Parquet tables, as publishers and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as parquet

from chromantis_models.exceptions import ChromantisError
from chromantis_models.weeks import SATURDAY

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "x"}
SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES, HEADER_WITHIN_BYTES = 20, 1 << 16
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%m-%d-%Y", "%d-%m-%Y", "%m-%d-%y", "%d-%m-%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"),
)

Columns = Mapping[str, tuple[str, ...]]  # our name for a column -> the headers that it may have


class UnreadableTable(ChromantisError):
    """The message continues a sentence that begins with the file's name."""


class Table:
    """The wanted columns of a file, with a parser for each kind of cell."""

    def __init__(self, content: bytes, columns: Columns, *, is_parquet: bool, has_footer: bool = False) -> None:
        self._has_footer = has_footer
        self._decimal_comma = False
        try:
            cells = _read_parquet(content, columns) if is_parquet else self._read_csv(content, columns)
        except (pa.ArrowException, UnicodeDecodeError, OSError, csv.Error) as error:
            raise UnreadableTable(f"is not readable as {'Parquet' if is_parquet else 'UTF-8 CSV'} ({error})") from None
        self.cells = cells

    def __len__(self) -> int:
        return self.cells.num_rows

    def keep(self, rows: Any) -> None:
        self.cells = self.cells.filter(pa.array(rows))

    def parsed(self, column: str, parse: Callable[[str], Any] = str) -> "pd.Categorical[Any]":
        """Parse each distinct spelling once. Missing cells stay missing."""
        encoded = self.cells[column].combine_chunks().dictionary_encode()
        spellings = [text.strip() for text in encoded.dictionary.cast(pa.string()).to_pylist()]
        values = []
        for spelling in spellings:
            try:
                values.append(None if spelling.casefold() in MISSING else parse(spelling))
            except ValueError as error:
                raise UnreadableTable(f"has the {column} {spelling!r}, which {error}") from None
        codes, categories = pd.factorize(np.array([*values, None], dtype=object), sort=True)
        return pd.Categorical.from_codes(codes[encoded.indices.fill_null(-1).to_numpy()], pd.Index(categories))

    def required(self, column: str, parse: Callable[[str], Any] = str) -> "pd.Categorical[Any]":
        values = self.parsed(column, parse)
        if lacking := int(values.isna().sum()):
            raise UnreadableTable(f"has {lacking} rows without a {column}")
        return values

    def numbers(self, column: str) -> "np.ndarray[Any, Any]":
        cells = self.cells[column]
        with suppress(pa.ArrowInvalid):
            if not self._decimal_comma:
                return cells.cast(pa.float64()).to_numpy()
        spellings = pc.unique(cells).drop_null().to_pylist()
        comma = self._decimal_comma and any("," in spelling for spelling in spellings)
        return np.asarray(self.parsed(column, lambda text: _number(text, comma)), dtype=float)

    def _on_ragged_row(self, row: Any) -> str:
        is_blank = not row.text.strip(SEPARATORS + ' "\x1a')
        return "skip" if is_blank or (self._has_footer and row.actual_columns < row.expected_columns) else "error"

    def _read_csv(self, content: bytes, columns: Columns) -> pa.Table:
        lines = content[:HEADER_WITHIN_BYTES].splitlines(keepends=True)
        candidates = [
            (next(csv.reader([line.decode("utf-8-sig")], delimiter=separator), []), number, separator)
            for number, line in enumerate(lines[:HEADER_WITHIN_LINES])
            for separator in SEPARATORS
        ]
        if not candidates:
            raise UnreadableTable("is empty")
        header, number, separator = max(candidates, key=lambda found: len(_find(found[0], columns)))
        positions = _positions(header, columns)
        self._decimal_comma = separator != ","
        names = [str(position) for position in range(len(header))]
        wanted = [names[position] for position in positions.values()]
        body = content[sum(map(len, lines[: number + 1])) :]
        cells = arrow_csv.read_csv(
            pa.BufferReader(body or b"\n"),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator,
                invalid_row_handler=self._on_ragged_row,
            ),
            arrow_csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                strings_can_be_null=True,
            ),
        ).rename_columns(list(positions))
        filled = np.logical_or.reduce([cell.is_valid().to_numpy() for cell in cells.columns])
        return cells.filter(filled)


def _read_parquet(content: bytes, columns: Columns) -> pa.Table:
    file = parquet.ParquetFile(pa.BufferReader(content))
    header = file.schema_arrow.names
    positions = _positions(header, columns)
    cells = file.read([header[position] for position in positions.values()])
    plain = [cell.cast(cell.type.value_type) if pa.types.is_dictionary(cell.type) else cell for cell in cells.columns]
    return pa.table(plain, names=list(positions))


def _find(header: list[str], columns: Columns) -> dict[str, int]:
    def plain(name: str) -> str:
        return re.sub(r"[\s_]+", "_", name.strip().casefold())

    found = [plain(name) for name in header]
    # The second of two columns named YEAR is YEAR.1.
    found = [f"{name}.{repeats}" if (repeats := found[:i].count(name)) else name for i, name in enumerate(found)]
    matches = {
        column: [found.index(plain(name)) for name in names if plain(name) in found]
        for column, names in columns.items()
    }
    return {column: positions[0] for column, positions in matches.items() if positions}


def _positions(header: list[str], columns: Columns) -> dict[str, int]:
    positions = _find(header, columns)
    if lacking := [" or ".join(names) for column, names in columns.items() if column not in positions]:
        raise UnreadableTable(f"lacks the column {', '.join(lacking)} (its header is {','.join(header)[:200]!r})")
    return positions


def _number(text: str, decimal_comma: bool) -> float:
    try:
        return float(text.replace(",", ".") if decimal_comma else text)
    except ValueError:
        raise ValueError("is not a plain number; remove any unit or thousands separator") from None


def _readings(text: str) -> set[date]:
    """Every date that the text can mean."""
    day = re.sub(r"[\s/.,-]+", "-", re.sub(r"[T ]\d\d?:\d\d.*", "", text))
    readings = set()
    for spelling in DATE_FORMATS:
        with suppress(ValueError):
            readings.add(datetime.strptime(day, spelling).date())  # noqa: DTZ007
            if spelling.startswith("%Y"):
                break
    if not readings:
        raise ValueError("is not a date; write it as YYYY-MM-DD")
    return readings


def _only(readings: set[date]) -> date:
    if len(readings) > 1:
        raise ValueError(f"could be {' or '.join(map(str, sorted(readings)))}; write it as YYYY-MM-DD")
    return next(iter(readings))


def parse_day(text: str) -> date:
    return _only(_readings(text))


def parse_saturday(text: str) -> date:
    """Knowing the weekday settles most spellings that leave the order of day and month open."""
    saturdays = {day for day in _readings(text) if day.weekday() == SATURDAY}
    if not saturdays:
        raise ValueError("is not a Saturday; weeks are named by their last day")
    return _only(saturdays)
