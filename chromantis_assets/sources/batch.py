"""What one ingest of one source adds to the store."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from chromantis_assets.clock import EASTERN, spoken
from chromantis_assets.files import digest
from chromantis_assets.sources.releases import Release
from chromantis_assets.warehouse.store import Store

Clock = Callable[[], datetime]
MOMENT = timedelta(microseconds=1)


def wall_clock() -> datetime:
    return datetime.now(UTC)


@dataclass
class IngestSummary:
    source: str
    releases: int = 0
    forecast_files: int = 0
    set_aside: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # why an optional source was not read


class Batch:
    def __init__(
        self, store: Store, source: str, priority: int, clock: Clock = wall_clock, *, partial: bool = False
    ) -> None:
        """The releases of a `partial` source may hold only the values that changed."""
        self.store = store
        self.clock = clock
        self.partial = partial
        self.source = source
        self.priority = priority
        self.summary = IngestSummary(source)
        self.problem = store.home.problem
        self._tables: dict[str, list[pa.Table]] = defaultdict(list)
        self._inputs: list[str] = []
        self._earlier: dict[str, list[dict[str, Any]]] = defaultdict(list)
        with store.snapshot.cursor() as db:
            read = db.execute("select input from stored.inputs_read where source = ?", [source]).fetchall()
            stored = db.sql("from releases where source = ?", params=[source]).to_arrow_table()
        self.already_read = {name for (name,) in read}
        for entry in stored.to_pylist():
            self._earlier[entry["signal"]].append(entry)

    def is_proportion(self, signal: str) -> bool:
        return any(known.name == signal and known.unit == "proportion" for known in self.problem.signals)

    def is_new(self, input_name: str) -> bool:
        return input_name not in self.already_read

    def mark_read(self, input_name: str) -> None:
        self._inputs.append(input_name)

    def add_rows(self, table: str, rows: pd.DataFrame, **constants: object) -> None:
        arrow = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1).replace_schema_metadata()
        for name, value in constants.items():
            column = pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int32), pa.array([value]))
            arrow = arrow.append_column(name, column)
        if len(rows):
            self._tables[table].append(arrow)

    def add_entry(self, table: str, **entry: object) -> None:
        self._tables[table].append(pa.Table.from_pylist([entry]))

    def stored(self, signal: str, edition: str | None = None) -> list[dict[str, Any]]:
        """The signal's rows of the `releases` view, oldest first; those of one edition if it is given."""
        entries = (entry for entry in self._earlier[signal] if edition in (None, entry["edition"]))
        return sorted(entries, key=lambda entry: entry["released_at"])

    def free_moment(self, signal: str, wanted: datetime) -> datetime:
        """The first time from `wanted` on that no release of the signal has."""
        taken = {entry["released_at"] for entry in self._earlier[signal]}
        while wanted in taken:
            wanted += MOMENT
        return wanted

    def holds(self, release: Release, released_at: datetime, *, in_any_version: bool = False) -> bool:
        """Whether the edition already had this content at that time. Going back to older content is news."""
        versions = self.stored(release.signal, _edition(release, released_at))
        standing = max((e["released_at"] for e in versions if e["released_at"] <= released_at), default=None)
        if standing and not in_any_version:
            versions = [entry for entry in versions if entry["released_at"] == standing]
        return any(entry["content_hash"] == release.content_hash for entry in versions)

    def add_release(
        self, release: Release, released_at: datetime, refusal: str | None = None, rows: pd.DataFrame | None = None
    ) -> None:
        """Store a release, or just these `rows` of it, unless it is stored. A broken one is kept with its reason."""
        if self.holds(release, released_at, in_any_version=bool(refusal)):
            return
        earlier, edition = self._earlier[release.signal], _edition(release, released_at)
        rows = release.rows if rows is None else rows
        reason = refusal or self._conflict(earlier, released_at) or self._fault(release, earlier, released_at)
        entry = {
            "release": digest(self.source, release.signal, edition, release.content_hash, released_at.timestamp()),
            "source": self.source,
            "signal": release.signal,
            "priority": self.priority,
            "edition": edition,
            "released_at": released_at.astimezone(UTC),
            "content_hash": release.content_hash,
            "row_count": len(rows),
            "set_aside_because": reason,
        }
        earlier.append(entry)
        self.add_entry("releases", **entry)
        self.add_rows("observations", rows, release=entry["release"])
        self.summary.releases += 1
        if reason:
            self.summary.set_aside.append(f"{release.signal} of {spoken(released_at)}: {reason}")

    @staticmethod
    def _conflict(earlier: Iterable[dict[str, Any]], released_at: datetime) -> str | None:
        if any(e["released_at"] == released_at and not e["set_aside_because"] for e in earlier):
            return "it differs from the release already stored for that time, which is never overwritten"
        return None

    def _fault(self, release: Release, earlier: Iterable[dict[str, Any]], released_at: datetime) -> str | None:
        # Set-aside releases count as predecessors, so a source that shrinks for good is refused only once.
        before = [(e["released_at"], e["row_count"]) for e in earlier if e["released_at"] < released_at]
        _, previous_row_count = max(before, default=(None, 0))
        released_on = released_at.astimezone(EASTERN).date()
        return release.fault(
            released_on, None if self.partial else previous_row_count, self.is_proportion(release.signal)
        )

    def commit(self) -> IngestSummary:
        name = f"{self.source}-{digest(*self._inputs)}"
        for table, parts in self._tables.items():
            self.store.append(table, name, pa.concat_tables(parts, promote_options="permissive"))
        self.store.append(
            "inputs_read",
            name,
            pa.table({"source": [self.source] * len(self._inputs), "input": self._inputs}),
        )
        return self.summary


def _edition(release: Release, released_at: datetime) -> str:
    return release.edition or released_at.astimezone(UTC).isoformat()
