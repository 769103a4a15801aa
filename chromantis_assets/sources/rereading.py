"""Putting right what a home stored of a source while it was read in another way."""

from collections.abc import Sequence
from dataclasses import replace

from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.releases import Release
from chromantis_assets.storage.clock import spoken

SATURDAYS = "saturdays@"  # starts an input's name in each batch whose weeks are their Saturdays' values


def add_locations_left_out(batch: Batch, releases: Sequence[Release]) -> None:
    """Give each stored edition the locations that its signal never had, if it is otherwise unchanged.

    The source had published them with the rest, so they count from the edition's own time, as in a new home.
    """
    statement = """select signal, list(distinct location) from stored.observations join stored.releases using (release)
        where source = ? group by signal"""
    with batch.store.snapshot.cursor() as db:
        held = dict(db.execute(statement, [batch.source]).fetchall())
    for release in releases:
        versions = batch.stored(release.signal, release.edition)
        is_held = release.rows["location"].isin(held.get(release.signal, []))
        if not versions or is_held.all():
            continue
        as_once_read = replace(release, rows=release.rows[is_held])
        if any(version["content_hash"] == as_once_read.content_hash for version in versions):
            released_at = batch.free_moment(release.signal, versions[0]["released_at"])
            batch.add_release(release, released_at, rows=release.rows[~is_held])


def withdraw_averages(batch: Batch, signals: Sequence[str], releases: Sequence[Release], reading: str) -> None:
    """Set aside what was stored before a daily source's weeks were first taken from its Saturdays.

    Newer values would not be enough: past rounds, and weeks that the source has dropped, would keep the old ones.
    """
    reason = "its weeks were made of seven days, each of which already covered a week"
    if not any(name.startswith(SATURDAYS) for name in batch.already_read):
        unchanged = {release.content_hash for release in releases}
        for signal in signals:
            for entry in batch.stored(signal):
                if not entry["set_aside_because"] and entry["content_hash"] not in unchanged:
                    batch.add_entry("withdrawals", release=entry["release"], reason=reason)
                    when = spoken(entry["released_at"], batch.dating.zone)
                    batch.summary.set_aside.append(f"{signal} of {when}: {reason}")
    batch.mark_read(f"{SATURDAYS}{reading}")
