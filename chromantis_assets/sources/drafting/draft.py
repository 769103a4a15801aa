"""Writing the two files that declare a table, and reading the table by them."""

import os
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from chromantis_assets.formats.places import Places
from chromantis_assets.formats.series import split_frame
from chromantis_assets.formats.tables import Table, UnreadableTable
from chromantis_assets.formats.workbooks import sheet_names
from chromantis_assets.sources.declared import TableSource, declared_sources
from chromantis_assets.sources.drafting import columns as words
from chromantis_assets.sources.drafting.columns import Column, columns_in
from chromantis_assets.sources.drafting.guesses import Choices, Guess
from chromantis_assets.sources.layouts import LocationTable, TableFormat
from chromantis_assets.sources.location_tables import location_fields, with_locations
from chromantis_assets.sources.own_tables import OwnTable
from chromantis_assets.sources.table_files import read_within_limit, reading, table_in
from chromantis_assets.sources.table_rows import KEY, declared_table, signal_rows
from chromantis_assets.sources.undeclared import suspicions
from chromantis_assets.storage.files import write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import PROBLEM_FILE, SOURCES_FILE
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Problem
from chromantis_models.core.strata import Strata

REMEDY = "Correct the file, or see `chromantis init --help`"
EQUAL_POPULATION = 100_000


@dataclass(frozen=True)
class Draft:
    """The fields of problem.toml and sources.toml, and a sentence on each thing that the table did not show."""

    problem: dict[str, Any]
    sources: dict[str, Any]
    unknowns: list[str]


@dataclass
class Preview:
    """What an ingest would read: each target's newest rows, and the notices."""

    rows: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Sheet:
    """A file's table: its only one, or one of a workbook's."""

    place: dict[str, str]  # the fields `path` and `sheet`
    content: bytes
    table: Table
    columns: list[Column]

    @property
    def lists_locations(self) -> bool:
        has_weeks = any(column.has_dates or column.says(r"\w*week\b") for column in self.columns)
        return not has_weeks and any(column.says(words.POPULATION) for column in self.columns)


def draft_of(home: Home, path: Path, choices: Choices, sheet: str | None, locations_path: Path | None) -> Draft:
    """The draft for a table. Populations come from the table, another of its sheets, or the file of locations."""
    locations = None
    if locations_path:
        with reading(locations_path, REMEDY):
            of_places = _sheets(home, locations_path)
            locations = _locations(max(of_places, key=lambda found: found.lists_locations))
    with reading(path, REMEDY):
        sheets = _sheets(home, path)
        if not locations and len(sheets) > 1 and (lists := [found for found in sheets if found.lists_locations]):
            locations = _locations(lists[0])
        stand_in = {"targets": [{"name": "any", "unit": "count"}]}
        places = Places(Problem.from_fields(stand_in | locations[1], "The table of locations")) if locations else None
        chosen, guess = _best_guess(sheets, sheet, choices, places)
        problem = {"targets": [{"name": name, "unit": unit} for name, unit in guess.units.items()]} | guess.problem
        if not locations and ("count" in guess.units.values() or "populations" in problem):  # only counts need them
            _complete_populations(problem, guess.unknowns)
        checked = Problem.from_fields(problem | (locations[1] if locations else {}), f"The draft for {path}")
        footer = {"has_footer": True} if any("shorter" in reason for reason in chosen.table.unread) else {}
        tables = _entries(chosen.place | footer, guess)
        for entry in tables:
            _declare_meaning(entry, chosen.content, checked, guess.unknowns)
    given = {name for entry in tables for name in TableSource.model_validate(entry).signals}
    problem["targets"] = [target for target in problem["targets"] if target["name"] in given]
    sources = ({"locations": locations[0]} if locations else {}) | {"tables": tables}
    return Draft(problem, sources, guess.unknowns)


def _sheets(home: Home, path: Path) -> list[_Sheet]:
    content, whole = read_within_limit(path), Path(os.path.abspath(path))  # noqa: PTH100, as a link keeps its name
    given = {"path": (whole.relative_to(home.path) if whole.is_relative_to(home.path) else whole).as_posix()}
    is_book = path.suffix.lower() in (".xlsx", ".xlsm")
    sheets = []
    for place in [given | {"sheet": name} for name in sheet_names(content)] if is_book else [given]:
        try:
            table = table_in(content, TableFormat(**place), {}, has_footer=True, with_others=True)
        except UnreadableTable:
            if not is_book:
                raise
        else:
            sheets.append(_Sheet(place, content, table, columns_in(table)))
    if not any(found.columns for found in sheets):
        raise UnreadableTable("has no rows below a header")
    return sheets


def _best_guess(
    sheets: list[_Sheet], name: str | None, choices: Choices, places: Places | None
) -> tuple[_Sheet, Guess]:
    if name and not (sheets := [s for s in sheets if s.place.get("sheet", "").casefold() == name.casefold()]):
        raise UnreadableTable(f"has no sheet {name!r} with a table")
    guesses, faults = [], []
    for found in sheets:
        try:
            guesses.append((found, Guess(found.columns, choices, places)))
        except ChromantisError as fault:
            faults.append(fault)
    if len(guesses) > 1:
        names = " and ".join(repr(found.place["sheet"]) for found, _ in guesses)
        raise UnreadableTable(f"has a table in the sheets {names}; choose one with --sheet")
    if not guesses:
        raise faults[0]
    return guesses[0]


def _locations(sheet: _Sheet) -> tuple[dict[str, str], dict[str, Any]]:
    """The entry `[locations]`, and the problem's fields that it gives."""
    population = next((column for column in sheet.columns if column.says(words.POPULATION)), None)
    others = sorted(
        (c for c in sheet.columns if c is not population), key=lambda c: (-len(c.entries), not c.says(words.CODE))
    )
    if not (population and others):
        raise UnreadableTable("needs a column of locations, and one that is headed population")
    entry = sheet.place | {"location": others[0].header, "population": population.header}
    if names := [column for column in others[1:] if not column.has_numbers and column.says(f"name|{words.PLACE}")]:
        entry["name"] = names[0].header
    return entry, location_fields(sheet.content, LocationTable(**entry), Strata(), (), [])


def _complete_populations(problem: dict[str, Any], unknowns: list[str]) -> None:
    known = {code: int(size) for code, size in problem.get("populations", {}).items() if size > 1}
    usual = int(pd.Series(known).median()) if known else EQUAL_POPULATION
    problem["populations"] = {code: known.get(code, usual) for code in problem["locations"]}
    if lacking := len(problem["locations"]) - len(known):
        unknowns.append(
            f"The population of {lacking} of the {len(problem['locations'])} locations is not given, and is set to "
            f"{usual:,}. Correct it in problem.toml, or give a table with --locations."
        )


def _entries(place: dict[str, Any], guess: Guess) -> list[dict[str, Any]]:
    """`percent` holds for a whole entry, so targets in percent have one to themselves."""
    entries: list[dict[str, Any]] = []
    for is_percent in (False, True):
        if names := {name for name in guess.units if (name in guess.in_percent) == is_percent}:
            entry: dict[str, Any] = {"name": "percents" if entries else "table"} | place | guess.layout
            if "values" in entry:
                entry["values"] = {header: name for header, name in entry["values"].items() if name in names}
            if long := entry.get("long"):
                entry["long"] = long | {
                    "signals": {key: name for key, name in long["signals"].items() if name in names}
                }
            entries.append(entry | ({"percent": True} if is_percent else {}))
    return entries


def _declare_meaning(entry: dict[str, Any], content: bytes, problem: Problem, unknowns: list[str]) -> None:
    """Declare what all of the entry's targets plainly are. Reading the table by the draft names any other doubt."""
    layout, places = TableSource.from_fields(entry, "The draft"), Places(problem)
    targets = [target for target in problem.targets if target.name in layout.signals]
    try:
        counts = [target.name for target in targets if target.unit == "count"]
        rows = signal_rows(declared_table(content, layout, places), layout, places, counts)
    except UnreadableTable:
        return
    sure = {t.name: [one for one in suspicions(rows[t.name], layout, t) if one.is_sure] for t in targets}
    if len(fields := {tuple(one.field for one in found) for found in sure.values()}) == 1:
        for suspicion in sure[targets[0].name]:
            entry[suspicion.field] = True
            unknowns.append(f"`{suspicion.field} = true` is set, as the table {suspicion.evidence}.")
    elif "values" in entry and fields == {(), ("cumulative",)}:  # a running total beside the weekly values
        totals = [name for name, found in sure.items() if found]
        entry["values"] = {header: name for header, name in entry["values"].items() if name not in totals}
        unknowns.append(f"Left out, as totals so far beside weekly values: {', '.join(totals)}.")
    if layout.release_day and not (entry.get("increments") or layout.is_line_list):
        unknowns.append("A later release is taken to replace a value. If it adds to it, set `increments = true`.")
    for target in targets:
        given = rows[target.name].dropna().drop_duplicates(KEY)
        has_gaps = len(given) < given[KEY[0]].nunique() * given[KEY[1]].nunique() or (
            given[KEY[0]].drop_duplicates().sort_values().diff().max() > pd.Timedelta(weeks=1)
        )
        if has_gaps and target.unit == "count" and given["value"].min() > 0 and not entry.get("line_list"):
            unknowns.append(
                f"{target.name} is never zero, and some weeks have no value. They are taken to be missing. "
                'If rows are left out for zero, set `absent_rows = "zero"`.'
            )


def write_draft(home: Home, draft: Draft, *, replace: bool) -> None:
    """Write the two files. Unless told to `replace` them, a home that has either is refused; one with data always."""
    files = {home.paths.own(PROBLEM_FILE): draft.problem, home.paths.own(SOURCES_FILE): draft.sources}
    if (home.paths.warehouse / "inputs_read").exists():
        raise ChromantisError(f"{home.path} has data already. Give a new folder: chromantis --home DIR init TABLE.")
    if not replace and (taken := [file for file in files if file.exists()]):
        raise ChromantisError(f"{taken[0]} exists. Pass --replace to write it again, or give --home a new folder.")
    for file, fields in files.items():
        write_text(file, "# Drafted by `chromantis init`, and yours to change.\n" + tomlkit.dumps(fields))


def preview(home: Home, today: date) -> Preview:
    """Read the home's tables as an ingest would, and store nothing."""
    sources = declared_sources(home)
    found = Preview()
    home = with_locations(Home(home.path), sources.locations, found.notes)
    for source in sources.tables:
        table = OwnTable(source, home, sources)
        with reading(table.path, table.remedy):
            releases = table.sound_releases(read_within_limit(table.path), today)
        for signal in source.signals:
            rows = pd.concat(release.rows for release in releases if release.signal == signal)
            rows = rows.drop_duplicates(KEY, keep="last").dropna().sort_values(KEY)
            found.rows[signal] = split_frame(rows[rows[KEY[0]] < pd.Timestamp(today)], home.problem.strata)
        found.notes += table.notes
    return found
