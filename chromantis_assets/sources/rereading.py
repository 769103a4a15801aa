"""Putting right what a home stored of a source while it was read in another way."""

from collections.abc import Sequence
from dataclasses import replace

from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import HubSource, declared_sources
from chromantis_assets.sources.releases import Release
from chromantis_assets.storage.clock import spoken
from chromantis_assets.storage.files import digest

SATURDAYS = "saturdays@"  # starts an input's name in each batch whose weeks are their Saturdays' values
DECLARED = "declared@"  # starts the name of an input that says how a hub's signal is read from then on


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


def withdraw_redeclared(batch: Batch, hub: HubSource) -> set[str]:
    """Set aside what is stored of each of a hub's signals whose `target_files` have changed. Returns those signals.

    The hub's history still has every version, so they can all be read again in the new way.
    """
    built_in = next((own for own in declared_sources().hubs if own.name == hub.name), None)
    changed = set()
    for signal in dict.fromkeys(signal for layout in hub.target_files for signal in layout.signals):
        prefix, now = f"{DECLARED}{digest(signal)}@", _declaration(hub, signal)
        readings = sorted(name.removeprefix(prefix) for name in batch.already_read if name.startswith(prefix))
        before = readings[-1].partition("@")[2] if readings else built_in and _declaration(built_in, signal)
        if now == before:
            continue
        reading = f"{len(readings):04d}@{now}"
        batch.mark_read(prefix + reading)
        if not (stored := batch.stored(signal)):
            changed.add(signal)
        elif before:  # without it, the home is older than these inputs, and nothing shows a change
            changed.add(signal)
            batch.start_afresh(signal, reading, "it was read by `target_files` that have changed since")
            batch.summary.notices.append(
                f"The target_files of {signal} have changed, so the history of {hub.name} was read again. "
                f"The {len(stored)} releases of earlier readings are set aside."
            )
    return changed


def _declaration(hub: HubSource, signal: str) -> str:
    return digest([own.model_dump_json(exclude_defaults=True) for own in hub.target_files if signal in own.signals])
