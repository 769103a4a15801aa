"""When a release counts from, where no commit shows it.

A source's own date is believed once. Other content under a date that is already stored counts from the moment
at which it was first seen, so that nothing is lost and nothing is backdated.
"""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import groupby

import pandas as pd

from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.releases import Release
from chromantis_assets.sources.table_rows import KEY


def add_dated(batch: Batch, releases: Sequence[Release], exact: Mapping[datetime, datetime] | None = None) -> None:
    """Add releases that their source has dated, each from the earliest time that can be believed.

    `releases` are by signal and then by time. `exact` has the times of those that are dated by day.
    """
    for signal, group in groupby(releases, lambda release: release.signal):
        own, before = list(group), batch.stored(signal)
        newest_stored = max((entry["edition"] for entry in before), default="")
        for number, release in enumerate(own):
            assert release.dated and release.edition
            if batch.stored(signal, release.edition):
                is_outdated = newest_stored > str(own[-1].edition)
                _add_rewritten(batch, release, own[number + 1 :], is_outdated)
                continue
            released_at = _seen_by_now(batch, (exact or {}).get(release.dated, release.dated))
            if before and release.edition > newest_stored:  # it was not there when the last one was seen
                released_at = max(released_at, before[-1]["released_at"])
            batch.add_release(release, batch.free_moment(signal, released_at))


def _add_rewritten(batch: Batch, release: Release, later: Sequence[Release], is_outdated: bool) -> None:
    """Only the values that no later edition gives are news."""
    last = batch.stored(release.signal, release.edition)[-1]
    if last["content_hash"] == release.content_hash:
        return
    released_at = batch.free_moment(release.signal, max(batch.clock(), last["released_at"]))
    rows = release.rows
    if later:
        superseded = pd.MultiIndex.from_frame(pd.concat(edition.rows[KEY] for edition in later))
        rows = rows[~pd.MultiIndex.from_frame(rows[KEY]).isin(superseded)]
    if is_outdated or rows.empty:
        batch.add_superseded(release, released_at)
    else:
        batch.add_release(release, released_at, rows=rows)


def add_export(batch: Batch, release: Release, exported_on: date | None) -> None:
    """A file without release dates counts from `exported_on` if that can be its date, and otherwise from now."""
    before = batch.stored(release.signal)
    if before and before[-1]["content_hash"] == release.content_hash:
        return
    released_at = batch.clock()
    newest_week = release.rows["target_end_date"][release.rows["value"].notna()].max()
    if exported_on and not newest_week > pd.Timestamp(exported_on):
        claimed = min(batch.dating.released_on(exported_on), released_at)
        if not before or claimed > before[-1]["released_at"]:
            released_at = claimed
    released_at = max([released_at, *(entry["released_at"] for entry in before)])
    batch.add_release(release, batch.free_moment(release.signal, released_at))


def _seen_by_now(batch: Batch, dated: datetime) -> datetime:
    """What is dated today and fetched in the morning did not wait for its source's `release_time`."""
    now = batch.clock()
    return now if now < dated < now + timedelta(days=1) else dated
