"""Rows that a user's table once had and now lacks. They become missing, from the release that lacks them on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import TableSource
from chromantis_assets.sources.releases import Release
from chromantis_assets.sources.table_rows import KEY
from chromantis_assets.sources.wording import counted, listed_cells
from chromantis_assets.warehouse.store import sql

LARGEST_SHARE_DELETED = 0.25  # a release that lacks more may be one of changes only
STRAY_WEEKS = 8  # a lone week this long before all others was a mistyped date


def with_deletions(releases: list[Release], source: TableSource, notes: list[str]) -> list[Release]:
    """One signal's stacked releases, in which each whole one has a row for what it dropped from those before it.

    A release shows that it is whole by repeating values that have not changed.
    """
    if source.changes_only or source.has_increments or source.cumulative:
        return releases
    cells = pd.concat([release.rows[KEY] for release in releases], ignore_index=True)
    numbers = cells.groupby(KEY, observed=True, dropna=False).ngroup().to_numpy()
    cells = cells.iloc[np.unique(numbers, return_index=True)[1]]
    standing, weeks = np.full(len(cells), np.nan), cells["target_end_date"].to_numpy()
    has_zeros = source.is_line_list or source.absent_rows == "zero"
    marked, deleted = [], []
    for release, given in zip(
        releases, np.split(numbers, np.cumsum([len(r.rows) for r in releases])[:-1]), strict=True
    ):
        values = release.rows["value"].to_numpy()
        is_expected = (standing > 0 if has_zeros else ~np.isnan(standing)) & (weeks >= release.rows[KEY[0]].min())
        is_gone = is_expected.copy()
        is_gone[given] = False
        repeats = (standing[given] == values).sum() > is_expected[given].sum() / 2
        is_whole = repeats and is_gone.sum() <= LARGEST_SHARE_DELETED * is_expected.sum()
        standing[given] = values
        if is_gone.any() and (is_whole or source.changes_only is False):
            standing[is_gone] = filling = 0.0 if has_zeros else np.nan
            deleted.append(cells[is_gone])
            release = replace(release, rows=_joined(release.rows, cells[is_gone].assign(value=filling)))
        marked.append(release)
    if deleted and not has_zeros:
        notes.append(_said(pd.concat(deleted), "that a later release lacks", "that release"))
    return marked


def deleted_from_export(batch: Batch, release: Release, source: TableSource, notes: list[str]) -> pd.DataFrame:
    """An export's rows, with a missing value for each that the exports before it had.

    Weeks before its first stand, since many exports hold only the recent ones.
    """
    stored = _standing(batch, release).dropna()
    if source.changes_only or not batch.stored(release.signal) or release.rows.empty:
        return release.rows
    first = release.rows["target_end_date"].min()
    earlier = stored.loc[stored["target_end_date"] < first, "target_end_date"]
    is_stray = earlier.nunique() == 1 and (first - earlier.iloc[0]).days > 7 * STRAY_WEEKS
    expected = stored[(stored["target_end_date"] >= first) | (is_stray and len(earlier) < len(stored))]
    gone = expected[~pd.MultiIndex.from_frame(expected[KEY]).isin(pd.MultiIndex.from_frame(release.rows[KEY]))]
    if gone.empty:
        return release.rows
    if source.changes_only is None and len(gone) > max(1, LARGEST_SHARE_DELETED * len(expected)):
        notes.append(
            f"It lacks {counted(len(gone))} of the {len(expected):,} that it had for its weeks ({listed_cells(gone)}). "
            "Their values stand. If they were deleted, declare `changes_only = false`; if not, `changes_only = true`."
        )
        return release.rows
    notes.append(_said(gone, "that it had before", "this release"))
    return _joined(release.rows, gone[KEY].assign(value=np.nan))


def deleted_from_stack(batch: Batch, releases: list[Release], notes: list[str]) -> Release | None:
    """For the values whose rows were taken out of stored releases, what the file now says: an earlier value, or none.

    A file that has lost its oldest release is one that keeps only the recent ones, and deletes nothing.
    """
    newest, editions = releases[-1], [entry["edition"] for entry in batch.stored(releases[-1].signal)]
    if not editions or min(editions) < str(releases[0].edition):
        return None
    in_file = pd.concat(release.rows.assign(edition=release.edition) for release in releases).astype({KEY[1]: str})
    cells = _standing(batch, newest).merge(
        in_file.drop_duplicates(KEY, keep="last"), "left", KEY, suffixes=("_stored", "")
    )
    is_same = cells["value"].eq(cells["value_stored"]) | cells[["value", "value_stored"]].isna().all(axis=1)
    gone = cells[(cells["edition"].fillna("") < cells["edition_stored"]) & ~is_same]
    gone = gone[gone["edition_stored"] <= str(newest.edition)]  # an older copy of the file takes nothing back
    if gone.empty:
        return None
    notes.append(
        f"Deleted: {counted(len(gone))} that it had before ({listed_cells(gone)}). From now on, each value is what "
        "the remaining rows give, or missing."
    )
    rows = gone[KEY].astype({"location": "category"}).assign(value=gone["value"].mask(gone["value"] < 0))
    return replace(newest, rows=rows)


def _standing(batch: Batch, release: Release) -> pd.DataFrame:
    with batch.store.snapshot.cursor() as db:
        stored = db.execute(sql("standing_editions"), {"source": batch.source, "signal": release.signal}).df()
    stored = stored.astype({"target_end_date": "datetime64[s]", "location": str, "edition": str})
    return stored[stored["location"].isin([*batch.problem.locations, *release.rows["location"].unique()])]


def _joined(rows: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([rows, more], ignore_index=True).astype({"location": "category"}).sort_values(KEY)


def _said(gone: pd.DataFrame, which: str, since: str) -> str:
    return (
        f"Deleted: {counted(len(gone))} {which} ({listed_cells(gone)}), missing from {since} on. "
        "If releases hold changes only, declare `changes_only = true`."
    )
