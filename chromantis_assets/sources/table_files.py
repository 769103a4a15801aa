"""A declared file's bytes and its table, within the limits on size."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from chromantis_assets.formats.tables import Columns, Table, UnreadableTable
from chromantis_assets.formats.workbooks import sheet_as_csv
from chromantis_assets.sources.layouts import TableFormat
from chromantis_models.core.exceptions import ChromantisError

MAX_BYTES = 1 << 30
GZIP_MARK = b"\x1f\x8b"
TOO_LARGE = f"is over the limit of {MAX_BYTES >> 30} GB; leave out the columns and places that are not used"


def read_within_limit(path: Path) -> bytes:
    """A file's bytes. One that is too large to be read safely is refused first."""
    if path.stat().st_size > MAX_BYTES:
        raise UnreadableTable(TOO_LARGE)
    return path.read_bytes()


def unzipped(content: bytes) -> bytes:
    """What gzipped bytes hold, within the same limit. Other bytes stay as they are."""
    if content.startswith(GZIP_MARK):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UnreadableTable(TOO_LARGE)
    return content


def table_in(
    content: bytes, declared: TableFormat, columns: Columns, *, has_footer: bool = False, with_others: bool = False
) -> Table:
    """The wanted columns of a CSV, Parquet or Excel file, which may be gzipped. Its name tells the format."""
    content = unzipped(content)
    suffix = PurePath(declared.path.lower().removesuffix(".gz")).suffix
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise UnreadableTable("is in a format that is not read; save it as .xlsx or CSV")
    if suffix in (".xlsx", ".xlsm"):
        content = sheet_as_csv(content, declared.sheet, columns)
    return Table(content, columns, is_parquet=suffix == ".parquet", has_footer=has_footer, with_others=with_others)


@contextmanager
def reading(path: Path, remedy: str) -> Iterator[None]:
    """A context in which each fault of reading gets the file's name and the remedy."""
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ChromantisError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise ChromantisError(f"Cannot read {path} ({error.strerror}). {remedy}.") from None
    except UnreadableTable as error:
        raise ChromantisError(f"{path} {error}. {remedy}.") from None
