"""NSSP's health service areas: the table of their ED shares, the problem's locations, and the area of a county.

The COVID-19 hub keeps a copy of NSSP's file, in which each county has the values of its area.
"""

import difflib
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from chromantis_assets.formats.cells import parse_saturday
from chromantis_assets.formats.places import states
from chromantis_assets.formats.tables import Table
from chromantis_assets.sources.declared import LocalAreas
from chromantis_assets.sources.git import GitFailure, Repository, check_reachable
from chromantis_assets.sources.table_files import reading
from chromantis_assets.storage.files import atomic, digest
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError

SHARES = ["percent_visits_influenza", "percent_visits_covid", "percent_visits_rsv"]
NAMES = ["geography", "county", "fips", "hsa", "hsa_nci_id"]
WHOLE_STATE = "All"
KINDS_OF_COUNTY = r" (county|parish|borough|census area|city and borough|municipality)$"


@dataclass(frozen=True)
class AreaReading:
    """What one version of NSSP's file says about the problem."""

    problem_fields: dict[str, Any]
    published_at: datetime
    notice: str


def fetch_areas(home: Home, declared: LocalAreas, url: str) -> AreaReading:
    """Save the newest values in the home as a table with one row for each area or state and week."""
    content, published_at = _newest_file(home, declared, url)
    with reading(Path(declared.path), "Try again once the hub has corrected it"):
        rows = _rows(content)
    values = rows.dropna(subset=SHARES, how="all")
    places = values.drop_duplicates("location").set_index("location").sort_index()
    areas = places[places["county"] != WHOLE_STATE]
    fields = {
        "locations": list(places.index),
        "national": states().whole if states().whole in places.index else None,
        "within": areas["state"][areas["state"].isin(places.index)].to_dict(),
        "location_names": places["hsa"].where(places["county"] != WHOLE_STATE, places["geography"]).to_dict(),
    }
    notice = f"NSSP has values for {len(areas)} health service areas."
    if declared.county:
        fields["focus"], said = _focus(county_named(declared.county, rows), set(places.index))
        notice += f" {said}"
    table = values[["week_end", "location", *SHARES]].drop_duplicates().sort_values(["location", "week_end"])
    with atomic(home.paths.given(declared.saved_as)) as temporary:
        table.to_parquet(temporary, index=False)
    return AreaReading(fields, published_at, notice)


def _newest_file(home: Home, declared: LocalAreas, url: str) -> tuple[bytes, datetime]:
    check_reachable(url)
    copy = home.paths.git_copies / digest(url, declared.path)
    copy.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(copy.with_suffix(".lock")):
        repository = Repository(url, copy)
        if not (newest := repository.versions([declared.path])[-1:]):
            raise GitFailure(f"it has no {declared.path}")
        repository.prefetch(newest)
        return b"".join(repository.read(newest)), newest[0].committed_at


def _rows(content: bytes) -> pd.DataFrame:
    table = Table(content, {name: (name,) for name in ("week_end", *NAMES, *SHARES)}, is_parquet=True)
    rows = pd.DataFrame({name: table.required(name) for name in NAMES} | {name: table.numbers(name) for name in SHARES})
    rows["week_end"] = pd.Series(table.dates("week_end", parse_saturday, required=True)).astype(object)
    rows["state"] = pd.Series(table.required("geography", states().code)).astype(str)
    rows = rows.astype(dict.fromkeys(NAMES, str))
    # An area's number may be a state's FIPS code too.
    return rows.assign(location=("HSA" + rows["hsa_nci_id"]).where(rows["county"] != WHOLE_STATE, rows["state"]))


def county_named(text: str, rows: pd.DataFrame) -> "pd.Series[Any]":
    """The row of a county that is given by its FIPS code, or by its name with or without its state after a comma."""
    counties = rows[rows["county"] != WHOLE_STATE].drop_duplicates("fips", keep="last")
    name, _, state = (part.strip() for part in text.partition(","))
    remedy = 'Set `county` in the home\'s sources.toml to a name such as "Travis, TX", or to a FIPS code'
    if state:
        try:
            counties = counties[counties["state"] == states().code(state)]
        except ValueError as error:
            raise ChromantisError(f"In the county {text!r}, {state!r} {error}. {remedy}.") from None
    keys = counties["county"].map(_key)
    found = counties[counties["fips"] == name.zfill(5)] if name.isdigit() else counties[keys == _key(name)]
    if len(found) == 1:
        return found.iloc[0]
    close = found if len(found) else counties[keys.isin(difflib.get_close_matches(_key(name), set(keys), n=2))]
    options = "; ".join((close["county"] + ", " + close["geography"]).head(8))
    fault = f"There are {len(found)} counties named {text!r}" if len(found) else f"NSSP lists no county {text!r}"
    raise ChromantisError(f"{fault}{f' (did you mean {options}?)' if options else ''}. {remedy}.")


def _key(county: str) -> str:
    """The same with or without accents, punctuation and "County". "Baltimore city" stays apart from "Baltimore"."""
    plain = unicodedata.normalize("NFKD", county).encode("ascii", "ignore").decode().casefold()
    return re.sub(r"\W", "", re.sub(r"^saint(e?)\b", r"st\1", re.sub(KINDS_OF_COUNTY, "", plain)))


def _focus(county: "pd.Series[Any]", published: set[str]) -> tuple[str | None, str]:
    """The location that serves a county, and a sentence that says so."""
    lies = f"{county['county']}, {county['geography']} lies in {county['location']} ({county['hsa']})"
    if county["location"] in published:
        return county["location"], f"{lies}."
    if county["state"] in published:
        return county["state"], f"{lies}, of which it has none. The state's forecast is shown in its place."
    return None, f"{lies}. It has none of that area, nor of its state."
