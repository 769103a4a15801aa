"""The stored tables: append-only folders of Parquet files.

Rows arrive in batches, one file per table. A batch's `inputs_read` file is written last, and the views show
only batches that have one, so an ingest that dies midway leaves nothing to be seen.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from chromantis_assets.storage.clock import Timetable
from chromantis_assets.storage.files import atomic, digest
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.overrides import acceptances
from chromantis_assets.warehouse.manifest import Manifest
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Problem

if TYPE_CHECKING:
    import pyarrow as pa

TABLES = {
    "observations": "release varchar, location varchar, target_end_date date, value double",
    "releases": """release varchar, source varchar, signal varchar, priority integer, edition varchar,
        released_at timestamptz, content_hash varchar, row_count bigint, set_aside_because varchar""",
    "set_aside_cells": """release varchar, location varchar, target_end_date date, value double,
        reason varchar, is_rescaled boolean""",
    "withdrawals": "release varchar, reason varchar",
    "forecast_rows": """file varchar, reference_date date, target varchar, horizon integer,
        location varchar, output_type varchar, output_type_id varchar, value double""",
    "forecast_files": """file varchar, hub varchar, model varchar, role varchar, path varchar,
        committed_at timestamptz, set_aside_because varchar""",
    "hub_documents": "hub varchar, path varchar, committed_at timestamptz, content varchar",
    "populations": "hub varchar, released_at timestamptz, location varchar, population double",
    "assumed_lags": "source varchar, signal varchar, lag integer, reading integer",
    "assumed_times": "source varchar, reading integer, zone varchar, due_after interval, late_after interval",
    "inputs_read": "source varchar, input varchar",
}
REPAIR = (
    "Restore it from a backup. Failing that, `chromantis ingest --repair` sets its batch aside and reads again "
    "what the source still has."
)
SQL_FOLDERS = (Path(__file__).parents[1] / "sql", Path(__file__).parents[2] / "sql")  # wheel, checkout


def sql(name: str) -> str:
    """The text of one of the queries in `sql/`, by its name without the suffix."""
    folder = next(folder for folder in SQL_FOLDERS if folder.is_dir())
    return (folder / f"{name}.sql").read_text(encoding="utf-8")


def quoted(text: object) -> str:
    """A SQL string literal, for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


class Store:
    """A home's stored tables, to which batches are added, and over which connections are opened."""

    def __init__(self, home: Home) -> None:
        _ = home.settings  # refuses a home in a newer format
        self.home = home
        self.folder = home.paths.warehouse
        self.accepted = acceptances(home)

    def files(self, table: str) -> list[Path]:
        """A table's Parquet files by name, those of unfinished batches too."""
        return sorted((self.folder / table).glob("*.parquet"))

    def has_read(self, source: str) -> bool:
        """Whether a batch of the source is stored."""
        return any(file.stem.rpartition("-")[0] == source for file in self.files("inputs_read"))

    def finished_files(self) -> list[Path]:
        """The files, of all tables, of the batches that were written to the end."""
        batches = {file.name for file in self.files("inputs_read")}
        return [file for table in TABLES for file in self.files(table) if file.name in batches]

    def append(self, table: str, batch: str, rows: pa.Table) -> None:
        """Add one file. Writing a batch's name again replaces what an unfinished ingest left under it."""
        if not rows.num_rows:
            return
        with duckdb.connect() as db, atomic(self.folder / table / f"{batch}.parquet") as temporary:
            db.register("rows", rows)
            casts = ", ".join(f"{name}::{kind} as {name}" for name, kind in _columns(table))
            db.execute(f"copy (select {casts} from rows) to {quoted(temporary)} (format parquet, compression zstd)")

    def remove_unfinished(self) -> None:
        """Delete what a killed ingest left. Only the holder of the ingest lock may."""
        finished = set(self.finished_files())
        for table in TABLES:
            for file in {*self.files(table), *(self.folder / table).glob(".*.tmp")} - finished:
                file.unlink()

    def record_hashes(self) -> None:
        """Put the finished files that are new into the manifest."""
        Manifest(self.folder).add(self.finished_files())

    def set_aside_damaged(self) -> None:
        """Set aside each batch that has a file which does not match its hash."""
        manifest = Manifest(self.folder)
        for batch in sorted({file.name for file in manifest.damaged(self.finished_files(), by_hash=True)}):
            manifest.set_aside(batch)

    def connect(self, catalog: Path | None = None) -> duckdb.DuckDBPyConnection:
        """A database of views over the batches that are complete now; private unless `catalog` is given."""
        finished = self.finished_files()
        if damaged := Manifest(self.folder).damaged(finished):
            raise ChromantisError(f"{damaged[0]} is damaged or missing. {REPAIR}")
        db = duckdb.connect(catalog or ":memory:")
        db.execute("set timezone = 'UTC'; set enable_progress_bar = false; create schema stored")
        batches = {file.name for file in finished}
        for table in TABLES:
            files = [file for file in finished if file.parent.name == table]
            nothing = ", ".join(f"null::{kind} as {name}" for name, kind in _columns(table))
            rows = read_parquet(files) if files else f"select {nothing} where false"
            db.execute(f"create view stored.{table} as {rows}")
        accepted = [entry.release for entry in self.accepted if entry.release]
        for table, names in (("batches", batches), ("accepted", accepted)):
            listed = ", ".join(map(quoted, names))
            db.execute(f"create table stored.{table} as select unnest([{listed}]::varchar[]) as name")
        # For the tables that were read before their times were stored.
        usual = "select $zone as zone, $due_after as due_after, $late_after as late_after"
        db.execute(f"create table stored.usual_times as {usual}", Timetable().assumed_times())
        for views in ("catalog", "as_of"):
            db.execute(sql(views))
        if catalog and (problem := self.home.problem).strata:
            _define_strata(db, problem)
        return db

    @cached_property
    def snapshot(self) -> duckdb.DuckDBPyConnection:
        """One connection for many readers, who each take a cursor."""
        return self.connect()

    def publish_catalog(self) -> None:
        """Replace `warehouse.duckdb`. Only users open it, so their connections never block a run."""
        with atomic(self.home.paths.catalog) as temporary:
            self.connect(temporary).close()


def fingerprint(db: duckdb.DuckDBPyConnection) -> str:
    """A digest of the state of the store that a connection sees."""
    lists = (db.execute(f"from stored.{table} order by name").fetchall() for table in ("batches", "accepted"))
    return digest(*lists, sql("catalog"))


def _columns(table: str) -> list[list[str]]:
    return [column.split() for column in TABLES[table].split(",")]


def read_parquet(files: Iterable[Path]) -> str:
    """A query over just these files. DuckDB takes every path for a pattern, so wildcards are escaped."""
    paths = (quoted(re.sub(r"[*?[]", r"[\g<0>]", str(file))) for file in files)
    return f"from read_parquet([{', '.join(paths)}], hive_partitioning = false)"


def _define_strata(db: duckdb.DuckDBPyConnection, problem: Problem) -> None:
    """For the catalog's users: the place and the stratum of each series' code, to join on `location`."""
    names = ['"{}"'.format(name.replace('"', '""')) for name in ("location", "place", *problem.strata.columns)]
    db.execute(f"create table strata ({', '.join(f'{name} varchar' for name in names)})")
    rows = [(code, place, *stratum) for code in problem.locations for place, stratum in [problem.strata.split(code)]]
    db.execute(
        f"insert into strata select {', '.join(['unnest(?)'] * len(names))}", [*map(list, zip(*rows, strict=True))]
    )
