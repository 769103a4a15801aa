"""The CDC's Socrata datasets. Only their current version is served, so each update that we see is a release."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from chromantis_assets.formats.places import states
from chromantis_assets.formats.tables import Table, UnreadableTable, column_positions
from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import SocrataSource
from chromantis_assets.sources.releases import Release, releases_in
from chromantis_assets.sources.service import Client, ServiceDown, Unavailable
from chromantis_assets.sources.table_rows import columns_of
from chromantis_assets.sources.timing import add_dated
from chromantis_assets.storage.files import digest

READINGS = 2  # of a dataset that is updated while its pages are read


def ingest_socrata(source: SocrataSource, client: Client, batch: Batch, page_rows: int) -> None:
    """Add the updates of the source's datasets to the batch. One dataset that fails does not hold up the others."""
    updates: list[Release] = []
    failures = []
    try:
        for dataset in source.datasets:
            try:
                updates += _read_update(source, dataset, client, batch, page_rows)
            except ServiceDown:
                raise
            except Unavailable as error:
                failures.append(f"for {dataset}, {error}")
            except UnreadableTable as error:
                failures.append(f"{dataset} {error}")
    finally:
        add_dated(batch, sorted(updates, key=lambda release: (release.signal, release.dated)))
    if failures:
        raise Unavailable("; ".join(failures))


def _read_update(source: SocrataSource, dataset: str, client: Client, batch: Batch, page_rows: int) -> list[Release]:
    """Nothing, if the dataset's current version is stored."""
    view = _view(dataset, client)
    for _ in range(READINGS):
        updated_at = view["rowsUpdatedAt"]
        identity = f"{dataset}@{updated_at}@{digest(source.model_dump_json(exclude_defaults=True))}"
        if not batch.is_new(identity):
            return []
        fields = _fields(source, view["columns"])
        records = _records(dataset, _query(source, fields), client, page_rows)
        view = _view(dataset, client)
        if view["rowsUpdatedAt"] == updated_at:  # or else the pages are of two versions
            if source.median_of_sites:
                records = _medians(source, records, fields)
            releases = releases_in(Table.from_records(records, fields), source, states())
            if absent := set(source.signals) - {release.signal for release in releases}:
                batch.summary.notices.append(
                    f"{source.name} is incomplete: {dataset} has no rows for {' or '.join(sorted(absent))}. "
                    "Check how it spells them against `long.signals` in sources.toml."
                )
            batch.mark_read(identity)
            return [replace(release, dated=datetime.fromtimestamp(updated_at, UTC)) for release in releases]
    raise Unavailable("its rows kept changing while they were read")


def _medians(
    source: SocrataSource, records: list[dict[str, object]], fields: dict[str, str]
) -> list[dict[str, object]]:
    """One record for all those that differ only in their values. A site without a value does not count."""
    headers = [source.long.value] if source.long else list(source.values)
    measured = [fields[ours] for ours, names in columns_of(source).items() if names[0] in headers]
    table = Table.from_records(records, {field: field for field in fields.values()})
    keys = [field for field in table.cells.column_names if field not in measured]
    sites = pd.DataFrame({field: table.cells[field].to_pandas().fillna("") for field in keys})
    for field in measured:
        sites[field] = table.numbers(field, percent=source.percent, missing=source.missing)
    medians = sites.groupby(keys, as_index=False).median()
    return [dict(zip(medians.columns, row, strict=True)) for row in medians.itertuples(index=False)]


def _view(dataset: str, client: Client) -> dict[str, Any]:
    def parse(content: bytes) -> dict[str, Any]:
        match json.loads(content):
            case {"rowsUpdatedAt": int(), "columns": list()} as view:
                return view
        raise ValueError

    return client.get(client.url(f"api/views/{dataset}"), parse).body


def _fields(source: SocrataSource, columns: list[dict[str, str]]) -> dict[str, str]:
    """Our name for each column -> Socrata's."""
    fields = [column["fieldName"] for column in columns]
    positions = column_positions([*fields, *(column["name"] for column in columns)], columns_of(source))
    return {ours: fields[position % len(fields)] for ours, position in positions.items()}


def _query(source: SocrataSource, fields: dict[str, str]) -> dict[str, str]:
    # Without an order, pages can overlap and leave gaps.
    query = {"$select": ",".join(dict.fromkeys(fields.values())), "$order": ":id"}
    texts = {fields[f"{column} entry"]: entry.replace("'", "''") for column, entry in source.where.items()}
    return query | ({"$where": " AND ".join(f"{field}='{text}'" for field, text in texts.items())} if texts else {})


def _records(dataset: str, query: dict[str, str], client: Client, page_rows: int) -> list[dict[str, object]]:
    records: list[dict[str, object]] = []
    page: list[dict[str, object]] = []
    while True:
        url = client.url(f"resource/{dataset}.json", {**query, "$limit": page_rows, "$offset": len(records)})
        previous, page = page, client.get(url, _parse_page).body
        if page and page == previous:
            raise Unavailable("the service sends the same page again and again")
        if not page:  # a short page may be a partial one, so only an empty one is the end
            return records
        records += page


def _parse_page(content: bytes) -> list[dict[str, object]]:
    page = json.loads(content)
    if not isinstance(page, list) or not all(isinstance(record, dict) for record in page):
        raise ValueError
    return page
