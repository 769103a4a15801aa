"""Delphi Epidata v5. Its archive has every past report of a signal, or only the values that each one changed."""

import json
from collections.abc import Iterator
from datetime import UTC, date, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from chromantis_assets.formats.cells import parse_day, parse_moment, parse_saturday
from chromantis_assets.formats.places import states
from chromantis_assets.formats.tables import Table, UnreadableTable
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import DelphiSource
from chromantis_assets.sources.releases import split_releases
from chromantis_assets.sources.rereading import add_locations_left_out, withdraw_averages
from chromantis_assets.sources.service import Client, Unavailable
from chromantis_assets.sources.table_rows import OTHER_PLACE, as_timestamps
from chromantis_assets.sources.timing import add_dated
from chromantis_assets.storage.files import digest

COLUMNS = ("signal", "report_time", "geo_type", "geo_value", "fill_method", "reference_time", "value")
UNFILLED = "source"  # the other fill methods put zeros or averages where nothing was reported


def ingest_delphi(source: DelphiSource, client: Client, batch: Batch, paged: bool) -> None:
    """Add the source's new reports to the batch."""
    metadata = client.get(client.url("metadata/", {"source": source.source}), partial(_metadata, source.source)).body
    request = _Request(source, metadata)
    if request.lacking:
        batch.summary.notices.append(f"{source.name} is incomplete: {request.lacking}.")
    latest = metadata["report_time_range"]["latest"]
    asked = digest(source.model_dump_json(exclude_defaults=True), request.signals)
    if not batch.is_new(f"{asked}@{latest}"):
        return
    read_through = max(
        (parse_day(name.partition("@")[2]) for name in batch.already_read if name.startswith(asked)), default=None
    )
    try:
        parts = [
            request.rows(page)
            for query in request.queries(read_through, paged)
            for page in _pages(client, request.path, query)
        ]
        rows = pd.concat(parts, ignore_index=True)
        if rows.empty and not read_through:
            raise UnreadableTable("has no rows for the states or the nation")
        releases = []
        for signal, own in rows.groupby("signal", observed=True):
            dated = own["dated"] if source.revisions else own["dated"].max()
            cells = own.drop(columns="signal").assign(dated=dated, location=own["location"].astype("category"))
            releases += split_releases(str(signal), cells, source)
    except UnreadableTable as error:
        raise Unavailable(f"the reply {error}") from None
    if not read_through:
        add_locations_left_out(batch, releases)
    if source.daily == "saturday":
        withdraw_averages(batch, source.signals, releases, latest)
    add_dated(batch, releases)
    batch.mark_read(f"{asked}@{latest}")


class _Request:
    """What to ask for, given what the service offers, and how to read the answer."""

    def __init__(self, source: DelphiSource, metadata: dict[str, Any]) -> None:
        self.source = source
        self.path = "archive/" if source.revisions else "snapshot/"
        self.of_states = _offered(source.values, metadata["signals"])
        self.of_nation = _offered(source.national_values or source.values, metadata["signals"])
        self.signals = list(self.of_states | self.of_nation)
        extra = metadata.get("extra_key_columns") or []
        self.extra_keys = {key: entry for key, entry in source.extra_keys.items() if key in extra}
        self.geo_types = [kind for kind in source.geo_types if kind in metadata["geo_types"]]

        wanted = ((source.values, self.of_states), (source.national_values or {}, self.of_nation))
        absent = [theirs for names, found in wanted for theirs, ours in names.items() if ours not in found.values()]
        self.lacking = _not_offered(source, "signal", absent, metadata["signals"]) if absent else None
        if self.lacking and not self.signals:
            raise Unavailable(self.lacking)
        if source.geo_types and not self.geo_types:
            raise Unavailable(_not_offered(source, "geo_type", list(source.geo_types), metadata["geo_types"]))

    def queries(self, read_through: date | None, paged: bool) -> list[dict[str, str]]:
        """One query for each geo_type. None names a fill method, which could leave out the rows that have none."""
        query = {"source": self.source.source, "signal": ",".join(self.signals)}
        if self.extra_keys:
            query["extra_keys"] = ",".join(f"{key}:{entry}" for key, entry in self.extra_keys.items())
        if read_through and self.source.revisions:
            # The last day is read again: its report may have grown since.
            query["report_time_query"] = f">{read_through - timedelta(days=1)}"
        if paged:
            query["use_pagination"] = "true"
        return [query | {"geo_type": kind} for kind in self.geo_types] or [query]

    def rows(self, page: bytes) -> pd.DataFrame:
        """A page's unfilled values for the states and the nation, under our names for signals and locations."""
        names = (*COLUMNS, *self.extra_keys)
        table = Table(page or f"{','.join(names)}\n".encode(), {name: (name,) for name in names}, is_parquet=False)
        fill_method = table.parsed("fill_method")
        table.keep(fill_method.isna() | (fill_method == UNFILLED))
        for column, entry in self.extra_keys.items():
            table.keep(table.parsed(column) == entry)
        locations = self._locations(table)
        is_nation = locations == states().whole
        of_nation, of_states = (table.parsed("signal", names.get) for names in (self.of_nation, self.of_states))
        keep = np.where(is_nation, of_nation.notna(), of_states.notna() & (locations != OTHER_PLACE))
        table.keep(keep)
        signals = pd.Categorical(np.where(is_nation, of_nation, of_states)[keep], self.source.signals)
        weeks = table.dates("reference_time", parse_day if self.source.daily else parse_saturday)
        reported = table.required("report_time", partial(parse_moment, dating=self.source, zone=UTC))
        return pd.DataFrame(
            {
                "signal": signals,
                "target_end_date": as_timestamps(weeks),
                "location": locations[keep],
                "dated": pd.to_datetime(reported.categories, utc=True).as_unit("us").take(reported.codes),
                "value": _without_noise(table.numbers("value")),
            }
        )

    def _locations(self, table: Table) -> "pd.Categorical[str]":
        geo_types, geo_values = (table.parsed(column, str.casefold) for column in ("geo_type", "geo_value"))
        # Each pair is looked up once: an archive has millions of rows. A missing cell has the code -1.
        kinds, places = [*geo_types.categories, ""], [*geo_values.categories, ""]
        pairs = pd.Categorical([self._location(kind, place) for kind in kinds for place in places])
        codes = pairs.codes.reshape(len(kinds), len(places))[geo_types.codes, geo_values.codes]
        return pd.Categorical.from_codes(codes, pairs.categories)

    def _location(self, geo_type: str, geo_value: str) -> str:
        if geo_type == "nation" or geo_value in map(str.casefold, self.source.national_name):
            return states().whole
        for state, name in self.source.state_names.items():
            if geo_value == name.casefold():
                return states().code_or_stranger(state)
            if geo_value == state.casefold():
                return OTHER_PLACE
        is_state = geo_type == "state" and len(geo_value) == 2  # New York City is among the states
        return states().code_or_stranger(geo_value) if is_state else OTHER_PLACE


def _offered(wanted: dict[str, str], offered: list[str]) -> dict[str, str]:
    """For each of our signals, the first of its names that the service has."""
    first = {ours: theirs for theirs, ours in reversed(wanted.items()) if theirs in offered}
    return {theirs: ours for ours, theirs in reversed(first.items())}


def _not_offered(source: DelphiSource, kind: str, absent: list[str], offered: list[str]) -> str:
    return (
        f"{source.source} has no {kind} {' or '.join(absent)}; name one of {', '.join(map(str, offered))} "
        "in the home's sources.toml"
    )


def _metadata(source: str, content: bytes) -> dict[str, Any]:
    reply = json.loads(content)
    metadata: dict[str, Any] = reply.get(source, {}) if isinstance(reply, dict) else {}
    match metadata:
        case {"report_time_range": {"latest": str(latest)}, "signals": list(), "geo_types": list()}:
            parse_day(latest)
            return metadata
    raise Unavailable(f"the service does not describe a source {source}")


def _pages(client: Client, path: str, query: dict[str, str]) -> Iterator[bytes]:
    url, seen = client.url(path, query), set()
    while url not in seen:
        seen.add(url)
        reply = client.get(url, _whole_csv)
        yield reply.body
        if reply.next_page is None:
            return
        url = reply.next_page
    raise Unavailable("the service's pages lead in a circle")


def _whole_csv(content: bytes) -> bytes:
    """A stream that breaks off can end in half a number. An answer without rows may have no header."""
    if content and not content.endswith(b"\n"):
        raise ValueError
    return content if content.strip() else b""


def _without_noise(values: np.ndarray) -> np.ndarray:
    """0.8799999952316284 is 0.88 that was stored in 32 bits."""
    distinct, positions = np.unique(values, return_inverse=True)
    narrow = distinct.astype(np.float32)
    return np.where(narrow == distinct, narrow.astype(str).astype(float), distinct)[positions]
