"""What a home holds, in words."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from tabulate import tabulate

from chromantis_assets.hubs.hub import Hub
from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Submission, submitted_rounds
from chromantis_assets.production.verification import Checked
from chromantis_assets.stages.migration import code_version_of
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.storage.clock import END_OF_TIME
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import WEEK, saturday_of
from chromantis_models.families.protocol import stored_facts

SET_ASIDE_SHOWN = 10


def describe_data(home: Home, now: datetime) -> Iterator[str]:
    """The part of `status` on data: how fresh each signal is, and what the ingest set aside."""
    archive, hub = Archive(home), Hubs.of(home).leading
    last_ended = saturday_of(hub.day_of(now)) - WEEK
    found = {signal: facts for signal, *facts in archive.db.execute(sql("signal_status")).fetchall()}
    rows = []
    for signal in home.problem.signals:
        newest = archive.newest_week(signal.name, END_OF_TIME)
        if newest:
            count, last, source = found[signal.name]
            behind = max((last_ended - newest) // WEEK - signal.lag, 0)
            rows.append([signal.name, newest, behind, count, hub.spoken(datetime.fromtimestamp(last, UTC)), source])
        elif signal in home.problem.targets:
            rows.append([signal.name, "no data"])
    yield tabulate(rows, ["signal", "newest week", "weeks behind", "releases", "last release", "from"])
    if assumed := archive.assumed_signals(None):
        yield f"Revisions are unknown for the rounds without an export: {', '.join(assumed)}."

    yield from _describe_set_aside(archive, hub)


def _describe_set_aside(archive: Archive, hub: Hub) -> Iterator[str]:
    found = archive.db.execute(sql("set_aside")).fetchall()
    whole = sum(cells is None for *_, cells, _ in found)
    yield f"\nQuarantined releases (set aside, and never read): {whole or 'none'}"
    if len(found) > whole:
        yield f"Releases of which only some values are set aside: {len(found) - whole}"
    for source, signal, release, at, cells, reason in found[:SET_ASIDE_SHOWN]:
        part = f", {cells} values" if cells else ""
        when = hub.spoken(datetime.fromtimestamp(at, UTC))
        yield f"  {source}, {signal}, {when}{part}: {reason} (release {release})"
    if len(found) > SET_ASIDE_SHOWN:
        yield "  The views `releases` and `set_aside_cells` in warehouse.duckdb have the earlier ones."


def describe_fits(home: Home) -> Iterator[str]:
    """The part of `status` on research: the stored fits by cutoff, and the names of backtests and studies."""
    folders, by_cutoff, outdated = list(home.paths.fits.glob("[!.]*")), Counter[str](), 0
    families = RecipeBook(home).families
    for folder in folders:
        with suppress(OSError, ValueError, ChromantisError):  # --verify names it, or its family is gone
            stored = stored_facts(folder)
            facts = stored["provenance"]
            if "cutoff" in facts:  # a family that learns nothing has none
                learned = f"as of {facts['cutoff'][:10]}" if facts["cutoff"] else f"without {facts['held_out_season']}"
                by_cutoff[learned] += 1
            outdated += code_version_of(facts) != families[stored["recipe"]["family"]].code_version
    size = sum(file.stat().st_size for file in home.paths.models.glob("*/[!.]*/*"))
    yield f"Fits: {len(folders)}, in {size / 1e6:,.0f} MB with their stages" if folders else "Fits: none"
    yield from (f"  {count} {cutoff}" for cutoff, count in sorted(by_cutoff.items()))
    if outdated:
        yield f"  {outdated} of them are of another version of their family, and are not reused."
    for title, found in (
        ("Backtests", home.paths.backtests.glob("*.json")),
        ("Studies", home.paths.studies.glob("*/")),
    ):
        if names := sorted(path.name.removesuffix(".json") for path in found):
            yield f"{title}: {', '.join(names)}"


def describe_production(home: Home) -> Iterator[str]:
    """The part of `status` on production: the current release and the newest forecast."""
    releases = Releases(home)
    if releases.current:
        release = releases[releases.current]
        cutoff = Hubs.of(home).leading.spoken(release.cutoff)
        yield f"Current release: {release.name}, learned up to {cutoff}\n  {release.model.describe()}"
    else:
        stored = f", of {len(releases.names)} stored" if releases.names else ""
        yield f"Current release: none is promoted{stored}"
    if days := submitted_rounds(home):
        record = Submission.of(home, days[-1]).record
        yield f"Newest forecast: round {days[-1]}, from {record.release or 'the baseline, as a fallback'}"


def describe_checks(checks: list[Checked]) -> str:
    """The result of `status --verify`: a table of what was checked, and then each fault."""
    rows = [[check.what, check.by_hash, check.by_format, len(check.faults)] for check in checks]
    table = tabulate(rows, ["verified", "by hash", "by format", "faults"])
    return "\n".join([table, *(fault for check in checks for fault in check.faults)])
