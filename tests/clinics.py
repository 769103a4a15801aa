"""A home of three districts, whose one table is typed out by each test."""

from datetime import date, timedelta

import tomlkit

from chromantis_assets.sources.declared import declared_sources
from chromantis_assets.sources.own_tables import OwnTable
from chromantis_assets.storage.home import Home
from tests import feeds

NAMES = {"A": "Añasco", "B": "Brück", "C": "Côte-d’Or"}  # noqa: RUF001
FIRST = date(2024, 1, 6)
WAVE = [9, 4, 7, 12, 8, 15, 21, 18, 30, 44, 39, 61, 80, 72, 66, 41, 47, 30, 19, 22, 11, 13, 6, 8, 5, 7]


def week(number, days=0):
    return str(FIRST + timedelta(weeks=number, days=days))


def home_with(folder, names=NAMES, unit="count", **layout):
    """A field that is None is left out."""
    home = Home(folder / "home")
    table = {"name": "mine", "path": "mine.csv", "week": "week", "location": "place", "values": {"n": "cases"}} | layout
    off = {"enabled": False}
    feeds.declare(home, tables=[{k: v for k, v in table.items() if v is not None}], socrata=off, delphi=off)
    problem = {"locations": list(names), "location_names": names, "populations": dict.fromkeys(names, 5000)}
    problem["targets"] = [{"name": "cases", "unit": unit}]
    (home.path / "problem.toml").write_text(tomlkit.dumps(problem), encoding="utf-8")
    return home


def content_of(rows, header="week,place,n"):
    return rows if isinstance(rows, bytes) else feeds.csv(header, *(",".join(map(str, row)) for row in rows))


def releases_of(folder, rows, header="week,place,n", **layout):
    """Each release as {(location, week): value}, and the notes. Nothing is stored."""
    home = home_with(folder, **layout)
    sources = declared_sources(home)
    table = OwnTable(sources.tables[0], home, sources)
    releases = [
        {(place, f"{day:%Y-%m-%d}"): value for day, place, value in release.rows.itertuples(index=False)}
        for release in table.releases_in(content_of(rows, header))
    ]
    return releases, " ".join(table.notes)


def read(folder, rows, header="week,place,n", **layout):
    """The newest values that are not missing, and the notes."""
    releases, notes = releases_of(folder, rows, header, **layout)
    newest = {cell: value for release in releases for cell, value in release.items()}
    return {cell: value for cell, value in newest.items() if value == value}, notes


def export(home, rows, now, header="week,place,n"):
    """Saves the table and ingests it. Returns what the user is told."""
    (home.path / "mine.csv").write_bytes(content_of(rows, header))
    summaries = feeds.load(Home(home.path), None, now)
    return " ".join([*feeds.notices(summaries), *(line for one in summaries for line in one.set_aside)])


def series(values, place="A"):
    return [(week(number), place, value) for number, value in enumerate(values)]


def cells(rows):
    return {(place, day): value for day, place, value in rows}
