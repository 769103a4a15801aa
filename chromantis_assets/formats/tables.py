"""The one reader of CSV and Parquet tables, as publishers and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as compute
import pyarrow.csv as arrow_csv
import pyarrow.parquet as parquet

from chromantis_assets.formats.cells import Formats, date_formats, decimal_mark, parse_number, plain_text
from chromantis_models.core.exceptions import ChromantisError

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "x"}
BLANK = {""}  # all that is missing among codes and keys, where NA is Namibia
USUAL_NULLS = pa.array(arrow_csv.ConvertOptions().null_values)
# Those that Excel writes. Among more, such as Mac Roman, the library mistakes one for another.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES, HEADER_WITHIN_BYTES = 20, 1 << 16
MAX_PARQUET_ROWS = 50_000_000

Columns = Mapping[str, tuple[str, ...]]  # our name for a column -> the headers that it may have


class UnreadableTable(ChromantisError):
    """The message continues a sentence that begins with the file's name."""


class LackingColumns(UnreadableTable):
    """The file has no header with all of the wanted columns."""

    columns: Sequence[str] = ()  # our names for those that it lacks


class Table:
    """The wanted columns of a file, with a parser for each kind of cell."""

    def __init__(
        self,
        content: bytes,
        columns: Columns,
        *,
        is_parquet: bool,
        has_footer: bool = False,
        optional: Columns | None = None,
        with_others: bool = False,
    ) -> None:
        """`optional` columns are read if they are there. `with_others` reads all the rest, as `others`."""
        self._has_footer, self._optional, self._with_others = has_footer, optional or {}, with_others
        self._separator = ","
        self._ragged_rows: list[str] = []
        self.headers: dict[str, str] = {}  # of each of our columns, as the file has it
        self.others: dict[str, str] = {}  # our name for each, by its header
        self.unread: Counter[str] = Counter()  # rows, by words that continue "3 rows ..."
        try:
            self.cells = (self._read_parquet if is_parquet else self._read_csv)(content, columns)
        except (pa.ArrowException, OSError, csv.Error) as error:
            raise UnreadableTable(f"is not readable as {'Parquet' if is_parquet else 'CSV'} ({error})") from None

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, object]], fields: Mapping[str, str]) -> Self:
        """A table of JSON records. `fields` gives each column's key; one that a record lacks is missing."""
        table = cls.__new__(cls)
        table._separator, table.headers, table.unread = ",", dict(fields), Counter()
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
        if not np.all(rows):
            self.cells = self.cells.filter(pa.array(rows))

    def keep_explained(self, rows: Any, column: str, because: str) -> None:
        """Drop rows as `keep` does, and count them as unread under each of their entries in the column."""
        if not np.all(rows):
            for entry, count in self.parsed(column, missing=())[~rows].value_counts(dropna=False).items():
                self.unread[f"whose {self.headers[column]} is {entry if pd.notna(entry) else ''!r}, {because}"] += count
            self.unread = +self.unread
            self.keep(rows)

    def stack(self, headers: Sequence[str], key: str, value: str) -> None:
        """Make a row of each cell in these other columns, with its column's header as `key` and itself as `value`."""
        fixed = self.cells.drop_columns(list(self.others.values()))
        self.cells = pa.concat_tables(
            fixed.append_column(key, pa.array([header] * len(self), pa.string())).append_column(
                value, self.cells[self.others[header]].cast(pa.string())
            )
            for header in headers
        )
        self.headers[key] = "column"

    def _encoded(self, column: str, clean: Callable[[str], str]) -> tuple[Any, list[str]]:
        try:
            encoded = _dictionary_encoded(self.cells[column].combine_chunks())
            return encoded, [clean(text or "") for text in encoded.dictionary.cast(pa.string()).to_pylist()]
        except pa.ArrowException:
            raise UnreadableTable(f"has a {column} column of the type {self.cells[column].type}") from None

    def spellings(self, column: str) -> list[str]:
        """A column's distinct entries, without the missing."""
        return [text for text in self._encoded(column, plain_text)[1] if text.casefold() not in MISSING]

    def parsed(
        self,
        column: str,
        parse: Callable[[str], Any] = str,
        clean: Callable[[str], str] = plain_text,
        *,
        missing: Collection[str] = MISSING,
    ) -> "pd.Categorical[Any]":
        """Parse each distinct spelling once. Missing cells stay missing."""
        encoded, spellings = self._encoded(column, clean)
        values = []
        for spelling in spellings:
            try:
                values.append(None if spelling.casefold() in missing else parse(spelling))
            except ValueError as error:
                raise UnreadableTable(f"has the {column} {spelling!r}, which {error}") from None
        codes, categories = pd.factorize(np.array([*values, None], dtype=object), sort=True)
        codes = codes.astype(np.min_scalar_type(-len(codes) - 1)).take(encoded.indices.fill_null(-1).to_numpy())
        return pd.Categorical.from_codes(codes, pd.Index(categories), validate=False)

    def required(
        self, column: str, parse: Callable[[str], Any] = str, *, missing: Collection[str] = MISSING
    ) -> "pd.Categorical[Any]":
        """A column as `parsed` gives it. A missing cell makes the table unreadable."""
        values = self.parsed(column, parse, missing=missing)
        if lacking := int(values.isna().sum()):
            raise UnreadableTable(f"has {lacking} rows without a {column}")
        return values

    def dates(
        self, column: str, parse: Callable[[str, Formats], Any], *, required: bool = False
    ) -> "pd.Categorical[Any]":
        """A column of dates. One that can only be read month first, or day first, settles the order for all."""
        formats = date_formats(self.spellings(column), parse)
        return (self.required if required else self.parsed)(column, lambda text: parse(text, formats))

    def numbers(
        self, column: str, *, percent: bool = False, whole: bool = False, missing: Sequence[str] = ()
    ) -> "np.ndarray[Any, Any]":
        """A column of numbers, with NaN for the missing.

        With `percent`, a number may be followed by that sign. `whole` settles what 1,234 means.
        """
        cells, blanks = _with_nulls(_decoded(self.cells[column])), {text.casefold() for text in missing}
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
        if not row.text.strip(SEPARATORS + ' "\x1a'):
            return "skip"
        self._ragged_rows.append(row.text)
        return "skip" if self._has_footer and row.actual_columns < row.expected_columns else "error"

    def _positions(self, header: list[str], columns: Columns) -> dict[str, int]:
        positions = column_positions(header, columns) | find_columns(header, self._optional)
        if self._with_others:
            others = {f"column {at + 1}": at for at, name in enumerate(header) if at not in positions.values()}
            self.others = {plain_text(header[at]) or name: name for name, at in others.items()}
            positions |= others
        self.headers = {column: plain_text(header[at]) for column, at in positions.items()}
        return positions

    def _read_parquet(self, content: bytes, columns: Columns) -> pa.Table:
        file = parquet.ParquetFile(pa.BufferReader(content))
        if file.metadata.num_rows > MAX_PARQUET_ROWS:
            raise UnreadableTable(f"has {file.metadata.num_rows:,} rows, and the limit is {MAX_PARQUET_ROWS:,}")
        header = file.schema_arrow.names
        positions = self._positions(header, columns)
        wanted = [header[position] for position in positions.values()]
        texts = [field.name for field in file.schema_arrow if field.type in (pa.string(), pa.large_string())]
        file = parquet.ParquetFile(pa.BufferReader(content), read_dictionary=texts)  # each spelling is held once
        return pa.table(list(map(file.read(list(dict.fromkeys(wanted))).column, wanted)), names=list(positions))

    def _read_csv(self, content: bytes, columns: Columns) -> pa.Table:
        content = _as_utf8(content)
        lines = content[:HEADER_WITHIN_BYTES].splitlines(keepends=True)[:HEADER_WITHIN_LINES]
        candidates = [
            (next(csv.reader([line.decode(errors="ignore")], delimiter=separator), []), number, separator)
            for number, line in enumerate(lines)
            for separator in SEPARATORS
        ]
        if not candidates:
            raise UnreadableTable("is empty")
        widest = max(len(_filled(row)) for row, _, _ in candidates)
        header, number, separator = max(candidates, key=lambda found: _likeness_to_header(found[0], columns, widest))
        positions = self._positions(header, columns)
        _refuse_repeats(header, positions)
        self._separator = separator
        names = [str(position) for position in range(len(header))]
        wanted = [names[position] for position in positions.values()]
        body = memoryview(content)[sum(map(len, lines[: number + 1])) :]
        try:
            cells = arrow_csv.read_csv(
                pa.BufferReader(body or b"\n"),
                arrow_csv.ReadOptions(column_names=names),
                arrow_csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, invalid_row_handler=self._on_ragged_row
                ),
                arrow_csv.ConvertOptions(
                    include_columns=list(dict.fromkeys(wanted)),
                    column_types=dict.fromkeys(wanted, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid as error:
            if not self._ragged_rows:
                raise
            hint = "" if self._has_footer else "; for notes below the table, declare `has_footer = true`"
            raise UnreadableTable(f"has a row that does not fit its header ({error}){hint}") from None
        if self._ragged_rows:
            self.unread[f"shorter than the header, such as {self._ragged_rows[0][:60]!r}"] += len(self._ragged_rows)
        return self._without_notes(pa.table([cells[name] for name in wanted], names=list(positions)))

    def _without_notes(self, cells: pa.Table) -> pa.Table:
        """Notes below a table fill one cell of a row."""
        filled = np.sum([_with_nulls(cell).is_valid().to_numpy() for cell in cells.columns], axis=0)
        is_above_notes = np.logical_or.accumulate(filled[::-1] > (cells.num_columns > 2))[::-1]
        if len(notes := cells.filter((filled > 0) & ~is_above_notes)):
            example = next(filter(None, notes.slice(0, 1).to_pylist()[0].values()))
            self.unread[f"at the end with a single entry, such as {example[:60]!r}"] += len(notes)
        return cells.filter((filled > 0) & is_above_notes)


def _as_utf8(content: bytes) -> bytes:
    if content.isascii() and b"\0" not in content:  # UTF-16 without a mark has a zero in every other byte
        return content
    text = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=np.inf).best()
    if text is None:
        raise UnreadableTable("is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    return str(text).encode()


def _decoded(cells: Any) -> Any:
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _dictionary_encoded(cells: Any) -> Any:
    """With just the entries that occur. One that came with the file may still have those of dropped rows."""
    if not pa.types.is_dictionary(cells.type):
        return cells.dictionary_encode()
    used = cells.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, cells.dictionary.take(used.dictionary), safe=False)


def _with_nulls(cells: Any) -> Any:
    """A column in which the usual words for a missing value are null, so that Arrow can cast it."""
    if not pa.types.is_string(cells.type):
        return cells
    return compute.if_else(compute.is_in(cells, USUAL_NULLS), None, cells)


def _filled(row: list[str]) -> list[str]:
    return [name for name in map(str.strip, row) if name]


def _likeness_to_header(row: list[str], columns: Columns, widest: int) -> tuple[int, int]:
    """With no columns to look for, the header is the widest row of words. A title can be a wanted name too."""
    names = _filled(row)
    if not columns:
        return 2 * len(names) > widest and not any(re.fullmatch(r"[\d\s.,:/%-]+", name) for name in names), len(names)
    found = len(find_columns(row, columns))
    return found, len(names) if found else 0


def _refuse_repeats(header: list[str], positions: dict[str, int]) -> None:
    names = [_plain(name) for name in header]
    for position in positions.values():
        if names[position] and names.index(names[position]) == position and names.count(names[position]) > 1:
            raise UnreadableTable(f"has two columns named {header[position]!r}; remove one of them")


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
        error = LackingColumns(f"lacks the column {', '.join(lacking)} (its header is {','.join(header)[:200]!r})")
        error.columns = [column for column in columns if column not in positions]
        raise error
    return positions
