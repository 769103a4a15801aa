"""A pandas frame as a home's table, with the two files that declare it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from chromantis_assets.sources.declared import OWN_REMEDY
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.storage.files import atomic
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import PROBLEM_FILE, SOURCES_FILE
from chromantis_models.core.exceptions import ChromantisError

TABLE = "frame.parquet"
MARK = "# Written by Project.from_frame, which replaces it.\n"


@dataclass(frozen=True)
class FrameColumns:
    """The names of a frame's columns, by what they hold. `released` is for a frame of stacked releases."""

    week: str
    location: str
    population: str | None
    signals: list[str]
    released: str | None
    strata: dict[str, str | None]  # column -> the value that is its total


def ingest_frame(
    home: Home, frame: pd.DataFrame, columns: FrameColumns, problem: Mapping[str, Any], layout: Mapping[str, Any]
) -> None:
    """A frame that is refused leaves the home's declaration as it was."""
    files = [home.paths.own(name) for name in (PROBLEM_FILE, SOURCES_FILE)]
    is_ours = all(file.exists() and file.read_text(encoding="utf-8").startswith(MARK) for file in files)
    if not is_ours and any(path.exists() for path in (*files, home.paths.warehouse / "inputs_read")):
        raise ChromantisError(
            f"{home.path} is a home with other data. Give a new folder, or open it with Project(home)."
        )
    table = {"name": "frame", "path": TABLE, "week": columns.week, "location": columns.location}
    table |= {"release_day": columns.released} if columns.released else {}
    sources = {
        "locations": {"path": TABLE, "location": columns.location}
        | ({"population": columns.population} if columns.population else {}),
        "tables": [{**layout} | table | {"values": {name: name for name in columns.signals}}],
    }
    cells = _wanted(frame, columns)
    strata = {column: _division(cells[column], total) for column, total in columns.strata.items()}
    problem = {**problem, "strata": strata} if strata else problem
    contents = [cells.to_parquet(index=False)]
    contents += [(MARK + tomlkit.dumps(fields)).encode() for fields in (problem, sources)]
    files.insert(0, home.paths.own(TABLE))
    before = [file.read_bytes() if file.exists() else None for file in files]
    try:
        _replace(files, contents)
        ingest(plan_ingest(Home(home.path), None))
    except ChromantisError as error:
        _replace(files, before)
        cause = str(error).replace(str(files[0]), "The frame").replace(str(files[1]), "The choice of arguments")
        raise ChromantisError(
            cause.replace(OWN_REMEDY, "Correct the frame, or give such a field in `layout`")
        ) from None


def _division(cells: "pd.Series[Any]", total: str | None) -> dict[str, Any]:
    return {"values": list(cells.dropna().astype(str).unique())} | ({"total": total} if total else {})


def _replace(files: Sequence[Path], contents: Sequence[bytes | None]) -> None:
    for file, content in zip(files, contents, strict=True):
        if content is None:
            file.unlink(missing_ok=True)
        else:
            with atomic(file) as temporary:
                temporary.write_bytes(content)


def _wanted(frame: pd.DataFrame, columns: FrameColumns) -> pd.DataFrame:
    names = [columns.week, columns.location, *columns.strata, *columns.signals]
    names += filter(None, [columns.population, columns.released])
    frame = frame.reset_index([level for level in frame.index.names if level in names and level not in frame])
    for name in names:
        if (count := list(frame.columns).count(name)) != 1:
            raise ChromantisError(
                f"The frame has {count or 'no'} columns named {name!r}. It has: {', '.join(map(str, frame.columns))}."
            )
    cells = frame[list(dict.fromkeys(names))]
    # Parquet takes one type for each column, and text is read like a file's.
    return cells.astype({name: "string" for name, kind in cells.dtypes.items() if pd.api.types.is_object_dtype(kind)})
