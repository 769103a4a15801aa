"""The user's table of locations: their codes, names and populations."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from chromantis_assets.formats.places import NUMERIC_CODE
from chromantis_assets.formats.tables import BLANK, UnreadableTable
from chromantis_assets.sources.declared import OWN_REMEDY, LocationTable
from chromantis_assets.sources.table_files import read_within_limit, reading, table_in
from chromantis_assets.storage.home import Home


def with_locations(home: Home, declared: LocationTable | None) -> Home:
    """The home as it will be once the table is stored."""
    if declared is None:
        return home
    path = home.paths.given(declared.path)
    with reading(path, OWN_REMEDY):
        return replace(home, unsaved_locations=location_fields(read_within_limit(path), declared))


def location_fields(content: bytes, declared: LocationTable) -> dict[str, Any]:
    """The problem's `locations`, `populations` and `location_names`, as a table of locations gives them."""
    headers = {"location": declared.location, "population": declared.population, "name": declared.name}
    table = table_in(content, declared, {ours: (header,) for ours, header in headers.items() if header})
    pattern = declared.other_places or ""
    kept = table.parsed("location", lambda text: None if re.fullmatch(pattern, text, re.I) else text, missing=BLANK)
    table.keep(kept.notna())
    codes = tidy_codes(table.spellings("location"), declared.location)
    rows = pd.DataFrame({"location": table.required("location", lambda text: codes.get(text, text), missing=BLANK)})
    rows["population"] = table.numbers("population", whole=True)
    rows["name"] = table.parsed("name") if declared.name else None
    if rows.empty:
        raise UnreadableTable("has no locations")
    places = rows.groupby("location", observed=True)
    if len(doubtful := places["population"].nunique().loc[lambda counts: counts > 1]):
        raise UnreadableTable(f"gives {doubtful.index[0]} more than one population; list each location once")
    known = places[["population"]].first()
    if len(lacking := known[~known["population"].between(1, 1e11, inclusive="neither")]):
        raise UnreadableTable(f"has no population above 1 for {lacking.index[0]}")
    return {
        "locations": list(known.index),
        "populations": known["population"].to_dict(),
        "location_names": {code: names.mode()[0] for code, names in places["name"] if names.notna().any()},
    }


def tidy_codes(spellings: list[str], header: str) -> dict[str, str]:
    """The codes that a column's numbers stand for.

    Spreadsheets drop a FIPS code's leading zero, and programs add a decimal one. Beside 1.1, though, 1.0 is a code.
    """
    is_fips = bool(re.search("fips|geo_?id", header, re.IGNORECASE))
    numbers = {text: number[1] for text in spellings if (number := NUMERIC_CODE.fullmatch(text))}
    if any(re.fullmatch(r"\d+[.,]\d+", text) and text not in numbers for text in spellings):
        return {}
    return {text: code.zfill({1: 2, 4: 5}.get(len(code), 0) if is_fips else 0) for text, code in numbers.items()}
