"""The user's table of locations: their codes, names and populations."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from chromantis_assets.formats.places import EXPONENT, NUMERIC_CODE
from chromantis_assets.formats.series import series_in, stratum_columns
from chromantis_assets.formats.tables import BLANK, Columns, Table, UnreadableTable
from chromantis_assets.sources.declared import OWN_REMEDY
from chromantis_assets.sources.layouts import LocationTable
from chromantis_assets.sources.table_files import read_within_limit, reading, table_in
from chromantis_assets.sources.table_rows import TOTALS
from chromantis_assets.sources.wording import unread_rows
from chromantis_assets.storage.files import read_json
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import PROBLEM_FILE
from chromantis_models.core.config import read_toml
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.strata import Strata


def with_locations(home: Home, declared: LocationTable | None, notices: list[str]) -> Home:
    """The home as it will be once the table is stored. `notices` gains a sentence on the rows that are left out."""
    if declared is None:
        return home
    path, notes = home.paths.given(declared.path), list[str]()
    with reading(path, OWN_REMEDY):
        fields = location_fields(read_within_limit(path), declared, _strata_of(home), _named_places(home), notes)
    if fields != _stored(home):
        notices += [f"{path}, as the table of locations: {note}" for note in notes]
    return replace(home, unsaved_locations=fields)


def _stored(home: Home) -> dict[str, Any]:
    """A damaged file is about to be written again."""
    with suppress(ChromantisError, OSError):
        return read_json(home.paths.locations, "")
    return {}


def _named_places(home: Home) -> list[object]:
    own = home.paths.to_read(PROBLEM_FILE)
    problem = read_toml(own) if own.exists() else {}
    lists = (fields.get("locations") for fields in (problem, _stored(home)))
    return [problem.get("national"), *(code for codes in lists if isinstance(codes, list) for code in codes)]


def _strata_of(home: Home) -> Strata:
    """The problem may be incomplete without this table, so only its strata are read. It names their faults itself."""
    with suppress(ChromantisError, ValueError):
        return Strata.model_validate(read_toml(home.paths.to_read(PROBLEM_FILE)).get("strata", {}))
    return Strata()


def _table(content: bytes, declared: LocationTable, strata: Strata) -> Table:
    """With its populations and their strata, which it may lack unless their headers are declared."""
    headers = {"location": declared.location, "name": declared.name}
    columns: Columns = {ours: (header,) for ours, header in headers.items() if header}
    sized = {**columns, "population": (declared.population,)}
    choices = [sized | stratum_columns(strata, declared.strata), sized, columns]
    *fuller, least = choices[: 1 if declared.strata else 2 if "population" in declared.model_fields_set else 3]
    for choice in fuller:
        with suppress(UnreadableTable):
            return table_in(content, declared, choice)
    return table_in(content, declared, least)


def location_fields(
    content: bytes, declared: LocationTable, strata: Strata, named: Collection[object], notes: list[str]
) -> dict[str, Any]:
    """The problem's `locations`, `populations` and `location_names`, as a table of locations gives them.

    A row of totals is a location only if it is among those `named`.
    """
    table = _table(content, declared, strata)
    pattern = declared.other_places or ""
    kept = table.parsed("location", lambda text: None if re.fullmatch(pattern, text, re.I) else text, missing=BLANK)
    table.keep_explained(kept.notna(), "location", "which is left out")
    totals = table.parsed("location", lambda text: text if TOTALS.fullmatch(text) and text not in named else None)
    table.keep_explained(totals.isna(), "location", "which is a total; to forecast it, name it as `national`")
    notes += unread_rows(table)
    codes = tidy_codes(table.spellings("location"), declared.location)
    rows = pd.DataFrame({"location": table.required("location", lambda text: codes.get(text, text), missing=BLANK)})
    rows["name"] = table.parsed("name") if declared.name else None
    if rows.empty:
        raise UnreadableTable("has no locations")
    places = rows.groupby("location", observed=True)
    return {
        "locations": list(places.size().index),
        "populations": _populations(table, pd.Categorical(rows["location"]), strata)
        if "population" in table.cells.column_names
        else {},
        "location_names": {code: names.mode()[0] for code, names in places["name"] if names.notna().any()},
    }


def _populations(table: Table, places: "pd.Categorical[str]", strata: Strata) -> dict[Any, float]:
    """By place or, where they differ within a place, by series."""
    people = pd.Series(table.numbers("population", whole=True))
    groups = people.groupby(pd.Series(places), observed=True)
    if groups.nunique().max() > 1:
        groups = people.groupby(pd.Series(series_in(table, places, strata, takes_any=True)), observed=True)
    if len(doubtful := groups.nunique().loc[lambda counts: counts > 1]):
        place = strata.place_of(doubtful.index[0])
        raise UnreadableTable(f"gives {place} more than one population; list each location once")
    known = groups.first()
    if len(lacking := known[~known.between(1, 1e11, inclusive="neither")]):
        raise UnreadableTable(f"has no population above 1 for {strata.place_of(lacking.index[0])}")
    return known.to_dict()


def tidy_codes(spellings: list[str], header: str) -> dict[str, str]:
    """The codes that a column's numbers stand for.

    Spreadsheets drop a FIPS code's leading zero, and programs add a decimal one. Beside 1.1, though, 1.0 is a code.
    """
    is_fips = bool(re.search("fips|geo_?id", header, re.IGNORECASE))
    if all(EXPONENT.fullmatch(text.casefold()) and float(text).is_integer() for text in spellings):
        numbers = {text: f"{float(text):.0f}" for text in spellings}
    else:
        numbers = {text: number[1] for text in spellings if (number := NUMERIC_CODE.fullmatch(text))}
    if any(re.fullmatch(r"\d+[.,]\d+", text) and text not in numbers for text in spellings):
        return {}
    return {text: code.zfill({1: 2, 4: 5}.get(len(code), 0) if is_fips else 0) for text, code in numbers.items()}
