"""Finding each of a hub's targets among the files of its `target-data`."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from chromantis_assets.formats.dialects import nearest_saturday

FOLDER = "target-data"
HEADERS = {
    "week": ("target_end_date", "truth_date", "date", "target_date", "week_end_date", "week_end", "week_ending"),
    "value": ("observation", "value", "observed"),
    "location": ("location",),
    "target": ("target", "target_variable"),
    "as_of": ("as_of",),
}
# Words of a file's or a target's name that mean the same.
SYNONYMS = {"hospital": "hosp", "admissions": "hosp", "proportion": "prop", "incidence": "inc", "percent": "pct"}


@dataclass(frozen=True, eq=False)
class Series:
    """One target's rows in one file."""

    path: str
    headers: dict[str, str]  # the file's, by the keys of HEADERS
    rows: pd.DataFrame  # with those keys as columns, and each further column as "by NAME"

    @property
    def values(self) -> "pd.Series[float]":
        """The numbers among its values."""
        return pd.to_numeric(self.rows["value"], errors="coerce").dropna()

    @property
    def last_day(self) -> date:
        """The file's name for its newest week."""
        return pd.to_datetime(self.rows["week"], errors="coerce").max().date()

    def strata(self, column: str) -> set[str]:
        """The values that it has in a further column; none if it lacks the column."""
        return set(map(str, self.rows.get(f"by {column.casefold()}", pd.Series()).dropna().unique()))

    def layout(self, target: str, *, percent: bool, strata: Sequence[str] = ()) -> dict[str, Any]:
        """The entry of `target_files` that reads the target, by those columns of `strata` that it has."""
        headers = self.headers
        shift = (nearest_saturday(self.last_day) - self.last_day).days
        fields: dict[str, Any] = {"path": self.path, "week": headers["week"], "location": headers["location"]}
        fields |= {"strata": {column: column for column in strata if self.strata(column)}} if strata else {}
        fields_of_time = {"days_to_saturday": shift, "release_day": headers.get("as_of")}
        if "target" in headers:
            long = {"key": headers["target"], "value": headers["value"], "signals": {target: target}}
            return fields | fields_of_time | {"percent": percent, "long": long}
        return fields | fields_of_time | {"percent": percent, "values": {headers["value"]: target}}


def candidate_paths(paths: Sequence[str]) -> list[str]:
    """The files that may hold time series, the likeliest first. Oracle output and parts of a table are none."""
    tables = [path for path in paths if path.endswith((".csv", ".parquet")) and "oracle" not in path.casefold()]
    current = [path for path in tables if not re.search(r"\d{4}-\d\d-\d\d|archive|snapshot|time-series/", path)]
    return sorted(current, key=lambda path: (path.count("/"), "time-series" not in path, "latest" not in path, path))


def find_series(files: Mapping[str, bytes], targets: Sequence[str], week_header: str | None) -> dict[str, Series]:
    """Each target's series, from the first file that names it in a column or, failing that, fits its name best."""
    tables = [table for path, content in files.items() if (table := table_of(path, content, week_header))]
    found: dict[str, Series] = {}
    for table in (table for table in tables if "target" in table.headers):
        for target, rows in table.rows.groupby("target"):
            if target in targets:
                found.setdefault(str(target), Series(table.path, table.headers, rows))
    unnamed = [table for table in tables if "target" not in table.headers]
    found |= dict(_matched_by_name(unnamed, targets, found))
    return {target: found[target] for target in targets if target in found and len(found[target].values)}


def table_of(path: str, content: bytes, week_header: str | None) -> Series | None:
    """All of a file's rows, if it has weeks, locations and values."""
    try:
        read = pd.read_parquet if path.endswith(".parquet") else lambda file: pd.read_csv(file, dtype=str)
        frame = read(io.BytesIO(content))
    except (ValueError, OSError):
        return None
    spelled = {str(header).casefold(): str(header) for header in frame.columns}
    wanted = HEADERS | {"week": (*filter(None, [week_header]), *HEADERS["week"])}
    known = {
        key: [spelled[name.casefold()] for name in own if name.casefold() in spelled] for key, own in wanted.items()
    }
    headers = {key: own[0] for key, own in known.items() if own}
    if not {"week", "value", "location"} <= set(headers):
        return None
    further = {f"by {name}": header for name, header in spelled.items() if header not in headers.values()}
    rows = pd.DataFrame({key: frame[header] for key, header in (headers | further).items()})
    return Series(path, headers, rows) if pd.to_datetime(rows["week"], errors="coerce").notna().any() else None


def _matched_by_name(
    tables: list[Series], targets: Sequence[str], taken: Mapping[str, Series]
) -> Iterator[tuple[str, Series]]:
    """A file goes to the one target that shares most words with its name. A tie is no match."""
    matches: dict[str, tuple[int, Series]] = {}
    for table in tables:
        shared = {target: len(_words(target) & _words(PurePosixPath(table.path).stem)) for target in targets}
        best = [target for target, count in shared.items() if count == max(shared.values())]
        is_sure = len(best) == 1 and (shared[best[0]] or len(tables) == 1 or "time-series" in table.path)
        if is_sure and best[0] not in taken and shared[best[0]] > matches.get(best[0], (-1,))[0]:
            matches[best[0]] = shared[best[0]], table
    return ((target, table) for target, (_, table) in matches.items())


def _words(name: str) -> set[str]:
    return {SYNONYMS.get(word, word) for word in re.findall(r"[a-z0-9]+", name.casefold())}
