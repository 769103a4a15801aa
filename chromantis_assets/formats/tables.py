"""The one reader of CSV and Parquet tables, as publishers and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as parquet

from chromantis_assets.formats.cells import Formats, date_formats, decimal_mark, parse_number, plain_text
from chromantis_models.core.exceptions import ChromantisError

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "x"}
SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES, HEADER_WITHIN_BYTES = 20, 1 << 16
MAX_PARQUET_ROWS = 50_000_000

Columns = Mapping[str, tuple[str, ...]]  # our name for a column -> the headers that it may have


class UnreadableTable(ChromantisError):
    """The message continues a sentence that begins with the file's name."""


class Table:
    """The wanted columns of a file, with a parser for each kind of cell."""

    def __init__(self, content: bytes, columns: Columns, *, is_parquet: bool, has_footer: bool = False) -> None:
        self._has_footer = has_footer
        self._separator = ","
        try:
            cells = _read_parquet(content, columns) if is_parquet else self._read_csv(content, columns)
        except (pa.ArrowException, UnicodeDecodeError, OSError, csv.Error) as error:
            raise UnreadableTable(f"is not readable as {'Parquet' if is_parquet else 'UTF-8 CSV'} ({error})") from None
        self.cells = cells

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, object]], fields: Mapping[str, str]) -> Self:
        """A table of JSON records. `fields` gives each column's key; one that a record lacks is missing."""
        table = cls.__new__(cls)
        table._separator = ","
        texts = {
            column: [None if (cell := record.get(field)) is None else str(cell) for record in records]
            for column, field in fields.items()
        }
        table.cells = pa.table({column: pa.array(cells, pa.string()) for column, cells in texts.items()})
        return table

    def __len__(self) -> int:
        return self.cells.num_rows

    def keep(self, rows: Any) -> None:
        """Drop the rows for which the mask `rows` is false."""
        self.cells = self.cells.filter(pa.array(rows))

    def _encoded(self, column: str, clean: Callable[[str], str]) -> tuple[Any, list[str]]:
        try:
            encoded = self.cells[column].combine_chunks().dictionary_encode()
            return encoded, [clean(text or "") for text in encoded.dictionary.cast(pa.string()).to_pylist()]
        except pa.ArrowException:
            raise UnreadableTable(f"has a {column} column of the type {self.cells[column].type}") from None

    def parsed(
        self, column: str, parse: Callable[[str], Any] = str, clean: Callable[[str], str] = plain_text
    ) -> "pd.Categorical[Any]":
        """Parse each distinct spelling once. Missing cells stay missing."""
        encoded, spellings = self._encoded(column, clean)
        values = []
        for spelling in spellings:
            try:
                values.append(None if spelling.casefold() in MISSING else parse(spelling))
            except ValueError as error:
                raise UnreadableTable(f"has the {column} {spelling!r}, which {error}") from None
        codes, categories = pd.factorize(np.array([*values, None], dtype=object), sort=True)
        return pd.Categorical.from_codes(codes[encoded.indices.fill_null(-1).to_numpy()], pd.Index(categories))

    def required(self, column: str, parse: Callable[[str], Any] = str) -> "pd.Categorical[Any]":
        """A column as `parsed` gives it. A missing cell makes the table unreadable."""
        values = self.parsed(column, parse)
        if lacking := int(values.isna().sum()):
            raise UnreadableTable(f"has {lacking} rows without a {column}")
        return values

    def dates(
        self, column: str, parse: Callable[[str, Formats], Any], *, required: bool = False
    ) -> "pd.Categorical[Any]":
        """A column of dates. One that can only be read month first, or day first, settles the order for all."""
        formats = date_formats(self._encoded(column, plain_text)[1], parse)
        return (self.required if required else self.parsed)(column, lambda text: parse(text, formats))

    def numbers(
        self, column: str, *, percent: bool = False, whole: bool = False, missing: Sequence[str] = ()
    ) -> "np.ndarray[Any, Any]":
        """A column of numbers, with NaN for the missing.

        With `percent`, a number may be followed by that sign. `whole` settles what 1,234 means.
        """
        cells, blanks = self.cells[column], {text.casefold() for text in missing}
        with suppress(pa.ArrowException):
            if self._separator == "," and not blanks:
                numbers = cells.cast(pa.float64()).to_numpy()
                if not (whole and pa.types.is_string(cells.type) and (np.modf(numbers)[0] > 0).any()):
                    return numbers

        def clean(text: str) -> str:  # not `plain_text`, which would make a digit of a footnote's mark
            text = text.strip()
            return "" if text.casefold() in blanks else text.removesuffix("%" if percent else "").strip()

        try:
            mark = decimal_mark(self._encoded(column, clean)[1], self._separator, whole=whole)
        except ValueError as error:
            raise UnreadableTable(f"has the {column} {error}") from None
        return np.asarray(self.parsed(column, lambda text: parse_number(text, mark), clean), dtype=float)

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
        header, number, separator = max(candidates, key=lambda found: len(find_columns(found[0], columns)))
        positions = column_positions(header, columns)
        _refuse_repeats(header, positions)
        self._separator = separator
        names = [str(position) for position in range(len(header))]
        wanted = [names[position] for position in positions.values()]
        body = memoryview(content)[sum(map(len, lines[: number + 1])) :]
        cells = arrow_csv.read_csv(
            pa.BufferReader(body or b"\n"),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                invalid_row_handler=self._on_ragged_row,
            ),
            arrow_csv.ConvertOptions(
                include_columns=list(dict.fromkeys(wanted)),
                column_types=dict.fromkeys(wanted, pa.string()),
                strings_can_be_null=True,
            ),
        )
        cells = pa.table([cells[name] for name in wanted], names=list(positions))
        filled = np.sum([cell.is_valid().to_numpy() for cell in cells.columns], axis=0)
        # Notes below a table fill one cell of a row.
        is_above_notes = np.logical_or.accumulate(filled[::-1] > (len(columns) > 2))[::-1]
        return cells.filter((filled > 0) & is_above_notes)


def _refuse_repeats(header: list[str], positions: dict[str, int]) -> None:
    names = [_plain(name) for name in header]
    for position in positions.values():
        if names.index(names[position]) == position and names.count(names[position]) > 1:
            raise UnreadableTable(f"has two columns named {header[position]!r}; remove one of them")


def _read_parquet(content: bytes, columns: Columns) -> pa.Table:
    file = parquet.ParquetFile(pa.BufferReader(content))
    if file.metadata.num_rows > MAX_PARQUET_ROWS:
        raise UnreadableTable(f"has {file.metadata.num_rows:,} rows, and the limit is {MAX_PARQUET_ROWS:,}")
    header = file.schema_arrow.names
    positions = column_positions(header, columns)
    wanted = [header[position] for position in positions.values()]
    cells = map(file.read(list(dict.fromkeys(wanted))).column, wanted)
    plain = [cell.cast(cell.type.value_type) if pa.types.is_dictionary(cell.type) else cell for cell in cells]
    return pa.table(plain, names=list(positions))


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "_", plain_text(name).casefold())


def find_columns(header: list[str], columns: Columns) -> dict[str, int]:
    """The position in a header of each wanted column that it has, whatever the capitals and spaces."""
    found = [_plain(name) for name in header]
    # The second of two columns named YEAR is YEAR.1.
    found = [f"{name}.{repeats}" if (repeats := found[:i].count(name)) else name for i, name in enumerate(found)]
    matches = {
        column: [found.index(_plain(name)) for name in names if _plain(name) in found]
        for column, names in columns.items()
    }
    return {column: positions[0] for column, positions in matches.items() if positions}


def column_positions(header: list[str], columns: Columns) -> dict[str, int]:
    """The position in a header of every wanted column. Raises, naming them, if some are absent."""
    positions = find_columns(header, columns)
    if lacking := [" or ".join(names) for column, names in columns.items() if column not in positions]:
        raise UnreadableTable(f"lacks the column {', '.join(lacking)} (its header is {','.join(header)[:200]!r})")
    return positions
