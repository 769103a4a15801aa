"""What a home lacks of the history that the default recipes were backtested on, and how to get it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from chromantis_assets.formats.places import location_names
from chromantis_assets.sources.declared import Sources, declared_sources
from chromantis_assets.sources.problem_fit import public_signals
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.config import Config
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem


class Stretch(Config):
    """A span of one signal's history, at the built-in problem's locations."""

    signal: str
    source: str
    first: date
    last: date
    weeks: int
    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()


class History(Config):
    """The history that the default recipes were backtested on."""

    stretches: tuple[Stretch, ...]


@dataclass(frozen=True)
class Gap:
    """What a home lacks of a stretch."""

    stretch: Stretch
    locations: list[str]  # those of the stretch that the home's problem has
    absent_locations: list[str]
    absent_weeks: int


def history_gaps(home: Home) -> Iterator[Gap]:
    """The stretches of which the home lacks whole weeks or whole locations."""
    archive, signals = Archive(home), public_signals(home.problem, declared_sources(home))
    backtested = Problem.from_file(BUILT_IN_PROBLEM).locations
    statement = """select location, list(distinct target_end_date) from observations
        where signal = ? and target_end_date between ? and ? and value is not null group by location"""
    for stretch in History.from_file(Path(__file__).with_suffix(".toml")).stretches:
        covered = [place for place in stretch.only or backtested if place not in stretch.without]
        locations = [place for place in covered if place in home.problem.locations]
        if stretch.signal not in signals or not locations:
            continue
        held = dict(archive.db.execute(statement, [stretch.signal, stretch.first, stretch.last]).fetchall())
        absent_weeks = max(stretch.weeks - len({week for place in covered for week in held.get(place, [])}), 0)
        absent_locations = [place for place in locations if place not in held]
        if absent_weeks or absent_locations:
            yield Gap(stretch, locations, absent_locations, absent_weeks)


def describe_history(home: Home) -> Iterator[str]:
    """The part of `status` on training history. The gaps that one remedy closes are listed together."""
    if home.settings.simulated:
        yield "Training history: simulated"
        return
    sources, by_remedy = declared_sources(home), dict[str, list[Gap]]()
    for gap in history_gaps(home):
        by_remedy.setdefault(_remedy(gap.stretch.source, sources, home), []).append(gap)
    if not by_remedy:
        yield "Training history: no public history is lacking"
        return
    yield "Training history: the default recipes were backtested with data that this home lacks"
    for remedy, gaps in by_remedy.items():
        yield from (f"  {_describe(gap, home.problem)}" for gap in gaps)
        yield f"    {remedy}"


def _describe(gap: Gap, problem: Problem) -> str:
    stretch = gap.stretch
    lacks = []
    if gap.absent_locations != gap.locations and gap.absent_weeks:
        lacks.append(f"{gap.absent_weeks} of {stretch.weeks} weeks")
    if gap.absent_locations:
        is_everything = gap.absent_locations == gap.locations and len(gap.locations) > 1
        places = f"{len(gap.locations)} locations" if is_everything else location_names(problem, gap.absent_locations)
        lacks.append(f"all of {places}")
    return f"{stretch.signal}, {stretch.first} to {stretch.last} (from {stretch.source}): {', and '.join(lacks)}"


def _remedy(name: str, sources: Sources, home: Home) -> str:
    if home.settings.mirror:
        return "Complete the mirror and run `chromantis ingest`, or run `chromantis ingest --public`."
    for section, host in (("socrata", sources.socrata), ("fluview", sources.fluview)):
        for source in host.sources:
            if source.name == name and not (host.enabled and source.enabled):
                switch = name if host.enabled else f"[{section}]"
                return f"Set `enabled = true` for {switch} in the home's sources.toml, and run `chromantis ingest`."
    return "Run `chromantis ingest`, which says why a source was not read."
