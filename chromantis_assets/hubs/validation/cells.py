"""A hub file read as the hub reads it: strictly, and with every key as text."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.validation.findings import Finding, Rejected
from chromantis_assets.hubs.validation.limits import SizeLimit
from chromantis_models.core.panel import Array

BLANK = ""


def read_table(path: Path, file_format: str, round_: Round) -> pa.Table:
    """The table in a hub file, unless it is too large for the round. The columns of a CSV file are all text."""
    limit = SizeLimit.of(round_)
    try:
        if file_format == "parquet":
            return limit.read_parquet(path)
        content = limit.read_csv(path)
        with path.open(encoding="utf-8-sig", newline="") as text:
            header = next(filter(None, csv.reader(text)), [])
        as_text = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(header, pa.string()), null_values=["", "NA"], strings_can_be_null=True
        )
        return arrow_csv.read_csv(pa.BufferReader(content), convert_options=as_text)
    except (pa.ArrowException, UnicodeDecodeError, csv.Error, OSError) as error:
        kind = "Parquet" if file_format == "parquet" else "comma-separated UTF-8 with one header line"
        raise Rejected("file_read", f"The file is not readable as {kind}: {str(error)[:200]!r}.") from None


@dataclass(frozen=True)
class Cells:
    """Each key column as positions in its list of distinct texts, which makes grouping cheap."""

    codes: dict[str, Array]
    texts: dict[str, list[str]]
    values: Array  # NaN where missing or not a number
    rows: Array

    @classmethod
    def of(cls, table: pa.Table) -> "Cells":
        """The cells of a table that has a `value` column. A missing key becomes a blank."""
        codes, texts = {}, {}
        for name in table.column_names:
            if name != "value":
                encoded = table[name].cast(pa.string()).fill_null(BLANK).combine_chunks().dictionary_encode()
                codes[name], texts[name] = as_array(encoded.indices, np.int32), encoded.dictionary.to_pylist()
        return cls(codes, texts, _numbers(table["value"]), np.arange(1, len(table) + 1))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, kept: Array) -> "Cells":
        codes = {name: own[kept] for name, own in self.codes.items()}
        return replace(self, codes=codes, values=self.values[kept], rows=self.rows[kept])

    def mapped(self, column: str, results: Iterable[object]) -> Array:
        """For each row, the result of its text. `results` follow `texts[column]`."""
        return np.array(list(results))[self.codes[column]]

    def is_in(self, column: str, allowed: Iterable[str]) -> Array:
        """For each row, whether its text in the column is one of the allowed."""
        wanted = set(allowed)
        return self.mapped(column, (text in wanted for text in self.texts[column])).astype(bool)

    def groups(self, columns: Iterable[str]) -> Array:
        """Numbers from 0 that are equal where the columns are."""
        key, size = np.zeros(len(self), np.int64), 1
        for column in columns:
            if size > 1 << 31:
                key, size = np.unique(key, return_inverse=True)[1], len(self)
            key, size = key * len(self.texts[column]) + self.codes[column], size * len(self.texts[column])
        return np.unique(key, return_inverse=True)[1]

    def finding(self, rule: str, broken: Array, message: str) -> list[Finding]:
        """A finding that names the broken rows and shows the first; or none, if no row is broken."""
        if not broken.any():
            return []
        first = broken.argmax()
        keys = [f"{name}={self.texts[name][own[first]][:40]!r}" for name, own in self.codes.items()]
        example = ", ".join([*keys, f"value={self.values[first]:.10g}"])
        return [Finding(rule, message, tuple(self.rows[broken].tolist()), example)]


def distinct_in_group(groups: Array, items: Array) -> Array:
    """For each row, how many different items its group has."""
    width = int(items.max(initial=0)) + 1
    pairs = np.sort(groups * width + items)
    is_first = np.diff(pairs, prepend=-1) != 0
    return np.bincount(pairs[is_first] // width)[groups]


def as_array(column: pa.Array, dtype: type) -> Array:
    """An Arrow column as a NumPy array of that type, copied if need be."""
    return np.asarray(column.to_numpy(zero_copy_only=False), dtype)


def _numbers(column: pa.ChunkedArray) -> Array:
    try:
        return as_array(column.cast(pa.float64(), safe=False).combine_chunks(), float)
    except pa.ArrowException:
        text = pc.utf8_trim_whitespace(column.cast(pa.string()))
        is_number = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
        return as_array(pc.if_else(is_number, text, None).cast(pa.float64()).combine_chunks(), float)
