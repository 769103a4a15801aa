"""What one ingest of one source adds to the store."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from chromantis_assets.sources.faults import CellFault, cell_faults, file_fault, percent_fault
from chromantis_assets.sources.releases import Release
from chromantis_assets.sources.rescaling import StandingValues
from chromantis_assets.storage.clock import Dating, spoken
from chromantis_assets.storage.files import digest
from chromantis_assets.warehouse.store import Store

Clock = Callable[[], datetime]
MOMENT = timedelta(microseconds=1)
FIRST_RELEASE_IS_MENDED_WITHIN = timedelta(hours=6)  # nothing vouches for its scale, so a prompt correction stands


def wall_clock() -> datetime:
    """The present instant, in UTC. Tests give an ingest another clock."""
    return datetime.now(UTC)


@dataclass
class IngestSummary:
    """What one ingest found in one source, for the user to read."""

    source: str
    releases: int = 0
    forecast_files: int = 0
    set_aside: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # why an optional source was not read
    hub_failure: str | None = None  # why this hub was not read, though the others were


class Batch:
    """One source's new rows, screened against what is stored, and held in memory until `commit`."""

    def __init__(
        self,
        store: Store,
        source: str,
        priority: int,
        clock: Clock = wall_clock,
        *,
        partial: bool = False,
        dating: Dating | None = None,
    ) -> None:
        """The releases of a `partial` source may hold only the values that changed."""
        self.store = store
        self.clock = clock
        self.dating = dating or Dating()
        self.partial = partial
        self.source = source
        self.priority = priority
        self.summary = IngestSummary(source)
        self.problem = store.home.problem
        self._tables: dict[str, list[pa.Table]] = defaultdict(list)
        self._inputs: list[str] = []
        self._standing_values: dict[str, StandingValues] = {}
        self._with_bad_cells: dict[str, list[str]] = defaultdict(list)
        self._superseded = 0
        self._readings: dict[str, str] = {}  # of the signals that are read afresh
        self._earlier: dict[str, list[dict[str, Any]]] = defaultdict(list)
        with store.snapshot.cursor() as db:
            read = db.execute("select input from stored.inputs_read where source = ?", [source]).fetchall()
            stored = db.sql("from releases where source = ?", params=[source]).to_arrow_table()
        self.already_read = {name for (name,) in read}
        for entry in stored.to_pylist():
            self._earlier[entry["signal"]].append(entry)

    def is_proportion(self, signal: str) -> bool:
        """Whether the problem declares the signal a share, which cannot be above 1."""
        return any(known.name == signal and known.unit == "proportion" for known in self.problem.signals)

    def is_new(self, input_name: str) -> bool:
        """Whether no stored batch of the source has read the input, such as one version of a file."""
        return input_name not in self.already_read

    def mark_read(self, input_name: str) -> None:
        """Note an input as read, so that ingests skip it once this batch is stored."""
        self._inputs.append(input_name)

    def add_rows(self, table: str, rows: pd.DataFrame, **constants: object) -> None:
        """Add a frame to one of the store's tables, with a further column for each of the `constants`."""
        arrow = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1).replace_schema_metadata()
        for name, value in constants.items():
            column = pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int32), pa.array([value]))
            arrow = arrow.append_column(name, column)
        if len(rows):
            self._tables[table].append(arrow)

    def add_entry(self, table: str, **entry: object) -> None:
        """Add a single row to one of the store's tables."""
        self._tables[table].append(pa.Table.from_pylist([entry]))

    def stored(self, signal: str, edition: str | None = None) -> list[dict[str, Any]]:
        """The signal's rows of the `releases` view, oldest first; those of one edition if it is given."""
        entries = (entry for entry in self._earlier[signal] if edition in (None, entry["edition"]))
        return sorted(entries, key=lambda entry: entry["released_at"])

    def start_afresh(self, signal: str, reading: str, reason: str) -> None:
        """Withdraw the signal's stored releases, and compare the next ones with none of them."""
        for entry in self._earlier.pop(signal, []):
            self.add_entry("withdrawals", release=entry["release"], reason=reason)
        self._readings[signal] = reading
        self._standing(signal).forget()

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

    def add_release(self, release: Release, released_at: datetime, rows: pd.DataFrame | None = None) -> None:
        """Store a release, or just these `rows` of it, unless it is stored. Faulty parts are kept with a reason."""
        if self.holds(release, released_at):
            return
        given = release if rows is None else replace(release, rows=rows)
        reason, faults = self._judge(given, released_at)
        name = self._add_entry(release, released_at, len(given.rows), reason)
        is_kept = np.ones(len(given.rows), bool)
        for fault in faults:
            is_kept &= ~fault.rows
            constants = {"release": name, "reason": fault.reason, "is_rescaled": fault.is_rescaling}
            self.add_rows("set_aside_cells", given.rows[fault.rows], **constants)
        kept = given.rows[is_kept] if faults else given.rows
        self.add_rows("observations", kept, release=name)
        if not reason and self._is_newest(release.signal, released_at):
            self._standing(release.signal).update(kept)

        subject = f"{release.signal} of {spoken(released_at, self.dating.zone)}"
        if reason or any(fault.is_rescaling for fault in faults):
            said = reason or "; ".join(fault.reason for fault in faults)
            self.summary.set_aside.append(f"{subject}{'' if reason else ', in part'}: {said} (release {name})")
        elif faults:
            self._with_bad_cells[release.signal].append(f"{subject}: {'; '.join(fault.reason for fault in faults)}")

    def add_superseded(self, release: Release, released_at: datetime) -> None:
        """Keep, unread, what a source has added or rewritten under an edition that a later one had replaced."""
        if not self.holds(release, released_at, in_any_version=True):
            reason = f"it adds or rewrites the release of {release.edition}, which a later one had superseded"
            name = self._add_entry(release, released_at, len(release.rows), reason)
            self.add_rows("observations", release.rows, release=name)
            self._superseded += 1

    def _add_entry(self, release: Release, released_at: datetime, row_count: int, set_aside_because: str | None) -> str:
        """Returns the release's name."""
        edition = _edition(release, released_at)
        source = self.source + self._readings.get(release.signal, "")  # a withdrawn release may have the same content
        name = digest(source, release.signal, edition, release.content_hash, released_at.timestamp())
        entry = {
            "release": name,
            "source": self.source,
            "signal": release.signal,
            "priority": self.priority,
            "edition": edition,
            "released_at": released_at.astimezone(UTC),
            "content_hash": release.content_hash,
            "row_count": row_count,
            "set_aside_because": set_aside_because,
        }
        self._earlier[release.signal].append(entry)
        self.add_entry("releases", **entry)
        self.summary.releases += 1
        return name

    def _judge(self, release: Release, released_at: datetime) -> tuple[str | None, list[CellFault]]:
        """Why the whole release is set aside, if it is; and the rows to take out of it."""
        earlier, standing = self._earlier[release.signal], self._standing(release.signal)
        if any(entry["released_at"] == released_at and not entry["set_aside_because"] for entry in earlier):
            return "it differs from the release already stored for that time, which is never overwritten", []
        # Set-aside releases count as predecessors, so a source that shrinks for good is refused only once.
        before = [(e["released_at"], e["row_count"]) for e in earlier if e["released_at"] < released_at]
        _, previous_row_count = max(before, default=(None, 0))
        is_proportion = self.is_proportion(release.signal)
        faults = list(cell_faults(release, self.dating.day_of(released_at), is_proportion))
        # In a small release of changes, one bad cell is a large share, and says nothing of the others.
        is_lone = self.partial and len(release.rows) > 1 and sum(fault.rows.sum() for fault in faults) == 1
        if reason := file_fault(release, [] if is_lone else faults, None if self.partial else previous_row_count):
            return reason, []
        if is_proportion and standing.is_empty and (reason := percent_fault(release)):
            return reason, []
        is_sound = ~np.any([np.zeros(len(release.rows), bool), *(fault.rows for fault in faults)], axis=0)
        first_at = min((e["released_at"] for e in earlier if not e["set_aside_because"]), default=released_at)
        if not self.partial and released_at < first_at + FIRST_RELEASE_IS_MENDED_WITHIN:
            return None, faults
        # A later release must not decide about an earlier one.
        if self._is_newest(release.signal, released_at) and (
            rescaling := standing.rescaling(release.rows, is_sound, released_at)
        ):
            return rescaling.fault.reason if rescaling.is_whole else None, [*faults, rescaling.fault]
        return None, faults

    def _is_newest(self, signal: str, released_at: datetime) -> bool:
        return all(e["released_at"] <= released_at or e["set_aside_because"] for e in self._earlier[signal])

    def _standing(self, signal: str) -> StandingValues:
        if signal not in self._standing_values:
            with self.store.snapshot.cursor() as db:
                self._standing_values[signal] = StandingValues(db, self.source, signal)
        return self._standing_values[signal]

    def commit(self) -> IngestSummary:
        """Write the batch. The same bad cells recur in release after release, so the summary names only the last."""
        for *others, newest in self._with_bad_cells.values():
            more = f" (and cells of {len(others)} earlier releases)" if others else ""
            self.summary.set_aside.append(f"cells of {newest}{more}")
        if self._superseded:
            self.summary.notices.append(
                f"{self.source} has added or rewritten {self._superseded} releases that later ones had superseded. "
                "What it said at the time stands."
            )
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
