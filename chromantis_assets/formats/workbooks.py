"""An Excel sheet as the CSV file that holds the same table."""

import csv
import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from itertools import islice
from typing import Any

from chromantis_assets.formats.tables import HEADER_WITHIN_LINES, Columns, UnreadableTable, find_columns

MAX_UNPACKED_BYTES = 200 << 20  # about a million rows of five cells, which take a minute to read


def sheet_as_csv(content: bytes, sheet: str | None, columns: Columns) -> bytes:
    """A workbook's sheet as CSV: the one named or, without a `sheet`, the one that has the columns."""
    with _opened(content) as sheets:
        rows = list(_rows(_chosen(sheets, sheet, columns)))
    text, width = io.StringIO(), max(map(len, rows), default=0)
    csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def sheet_names(content: bytes) -> list[str]:
    """The names of a workbook's sheets."""
    with _opened(content) as sheets:
        return [sheet.title for sheet in sheets]


@contextmanager
def _opened(content: bytes) -> Iterator[list[Any]]:
    import openpyxl

    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise UnreadableTable(
                f"unpacks to {unpacked >> 20} MB, and a workbook's limit is {MAX_UNPACKED_BYTES >> 20} MB; "
                "save the sheet as CSV"
            )
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that openpyxl does not know
            yield openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UnreadableTable(f"is not readable as an .xlsx workbook without a password ({error})") from None


def _chosen(sheets: list[Any], wanted: str | None, columns: Columns) -> Any:
    if wanted:
        if named := [sheet for sheet in sheets if sheet.title.strip().casefold() == wanted.strip().casefold()]:
            return named[0]
        raise UnreadableTable(f"has no sheet {wanted!r}; it has {', '.join(repr(sheet.title) for sheet in sheets)}")
    found = {
        sheet: max((len(find_columns(row, columns)) for row in islice(_rows(sheet), HEADER_WITHIN_LINES)), default=0)
        for sheet in sheets
    }
    if len(whole := [repr(sheet.title) for sheet, count in found.items() if count == len(columns)]) > 1:
        raise UnreadableTable(f"has the columns in the sheets {' and '.join(whole)}; name one as `sheet`")
    return max(found, key=found.__getitem__)


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
    for row in sheet.iter_rows():
        if any(texts := [_text(cell) for cell in row]):
            yield texts


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, int | float):
        # A cell that shows 2.5% holds 0.025.
        return f"{100 * value:.15g}%" if cell.number_format.endswith("%") else f"{value:.15g}"
    return "" if value is None else " ".join(str(value).splitlines())
