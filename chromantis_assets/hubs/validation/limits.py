"""Reading a hub file only if it is of a size that its round can call for."""

import math
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet

from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.validation.findings import Rejected

USUAL_ROWS = 1_000_000
ROOM = 4  # a large round's limit, in multiples of the rows that it takes
BYTES_PER_ROW, CELLS_PER_ROW = 100, 10
BATCH_ROWS = 65_536


@dataclass(frozen=True)
class SizeLimit:
    """The most that a file may hold. Checking one takes about ten times its size in memory."""

    rows: int

    @classmethod
    def of(cls, round_: Round) -> "SizeLimit":
        """The usual limit, unless the round takes so many rows that a whole file would come near it."""
        return cls(max(USUAL_ROWS, ROOM * sum(map(_rows_taken, round_.tasks))))

    @property
    def size(self) -> int:
        """The limit in bytes, packed or unpacked."""
        return BYTES_PER_ROW * self.rows

    def read_csv(self, path: Path) -> bytes:
        """The bytes of a CSV file."""
        self._require(size=path.stat().st_size)
        content = path.read_bytes()
        self._require(rows=max(content.count(b"\n"), content.count(b"\r")) - 1, cells=content.count(b","))
        return content

    def read_parquet(self, path: Path) -> pa.Table:
        """The table of a Parquet file. A small one can unpack to any size, so it is read in batches and measured."""
        self._require(size=path.stat().st_size)
        with parquet.ParquetFile(path) as file:
            groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
            chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
            self._require(
                size=sum(chunk.total_uncompressed_size for chunk in chunks),
                rows=file.metadata.num_rows,
                cells=sum(chunk.num_values for chunk in chunks),
            )
            # No text is longer than its chunk, so a batch of this many rows cannot pass the limit by much.
            longest = max((chunk.total_uncompressed_size for chunk in chunks if _repeats_text(chunk)), default=1)
            batches, size = [], 0
            for batch in file.iter_batches(min(max(self.size // max(longest, 1), 1), BATCH_ROWS)):
                size += sum(map(_unpacked_bytes, batch.columns))
                self._require(size=size)
                batches.append(batch)
            return pa.Table.from_batches(batches, file.schema_arrow)

    def _require(self, size: int = 0, rows: int = 0, cells: int = 0) -> None:
        for amount, limit, named in (
            (size, self.size, f"{self.size / 1e6:,.0f} MB, packed or unpacked"),
            (rows, self.rows, f"{self.rows:,} rows"),
            (cells, CELLS_PER_ROW * self.rows, f"{CELLS_PER_ROW * self.rows:,} cells"),
        ):
            if amount > limit:
                raise Rejected("file_size", f"The file is over the limit of {named}. Keep one model's round in it.")


def _rows_taken(task: ModelTask) -> int:
    """By one round. Its dates follow from the round and the horizon, so they add none."""
    series = math.prod(len(task.allowed(name)) or 1 for name in task.task_ids if not name.endswith("_date"))
    outputs = sum(len(task.output_ids(kind)) or 1 for kind in task.output_types)
    return series * (outputs + (task.sampling.get("max_samples_per_task") or 0))


def _repeats_text(chunk: parquet.ColumnChunkMetaData) -> bool:
    """Whether a text that is stored once may stand for many rows."""
    return "BYTE_ARRAY" in chunk.physical_type and (chunk.has_dictionary_page or "DELTA_BYTE_ARRAY" in chunk.encodings)


def _unpacked_bytes(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        lengths = pc.binary_length(column.dictionary.cast(pa.large_string()))
        return pc.sum(lengths.take(column.indices)).as_py() or 0
    return column.nbytes
