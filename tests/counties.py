"""A small health department's home, with its own table and no hub."""

from datetime import date
from functools import cache

import tomlkit

from chromantis_assets.simulation.counties import simulated_counties
from chromantis_assets.storage.home import Home
from tests import feeds, worlds

TARGET = "flu admissions"
LAST_WEEK, EXPORTED = date(2024, 9, 21), "2024-09-25 09:00"
SEASON = "2024-25"
LOCATIONS = {"path": "counts.csv", "location": "FIPS", "name": "County", "population": "Population"}
TABLE = {"name": "counts", "path": "counts.csv", "week": "Week ending", "location": "FIPS"}
TABLE |= {"values": {"Flu admissions": TARGET}}


@cache
def _rows():
    return simulated_counties(LAST_WEEK, count=4).astype({"Population": int, "Flu admissions": "Int64"})


def rows():
    return _rows().copy()


def declare(folder, table=None, locations=None, target=None, **problem):
    home = Home(folder)
    table = TABLE | (table or {})
    feeds.declare(home, locations=LOCATIONS | {"path": table["path"]} | (locations or {}), tables=[table])
    targets = [{"name": TARGET, "unit": "count"} | (target or {})]
    (folder / "problem.toml").write_text(tomlkit.dumps({"targets": targets} | problem))
    worlds.save_recipe(home, "tiny", seeds=1)
    return home


def export(home, frame, now=EXPORTED):
    """Saves the table, or these bytes, and ingests it. Returns the home as it then is."""
    (home.path / "counts.csv").write_bytes(frame if isinstance(frame, bytes) else frame.to_csv(index=False).encode())
    feeds.load(home, None, now)
    return Home(home.path)
