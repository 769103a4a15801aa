"""Setting a home up for NSSP's health service areas, which no hub asks for."""

from pathlib import Path

import tomlkit

from chromantis_assets.storage.files import write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import PROBLEM_FILE, SOURCES_FILE
from chromantis_models.core.problem import BUILT_IN_PROBLEM

LOCAL_AREAS = "nssp"  # their name for `chromantis join`
PROBLEM = BUILT_IN_PROBLEM.with_name("nssp_areas.toml")
SOURCES = Path(__file__).with_name("nssp") / SOURCES_FILE


def join_local_areas(home: Home, county: str | None, url: str | None) -> str:
    """Write a new home's files, and return what they say. Nothing is fetched until the first ingest."""
    sources = tomlkit.parse(SOURCES.read_text(encoding="utf-8"))
    chosen = {name: value for name, value in (("county", county), ("url", url)) if value}
    sources.setdefault("local_areas", {}).update(chosen)
    write_text(home.paths.own(SOURCES_FILE), sources.as_string())
    write_text(home.paths.own(PROBLEM_FILE), PROBLEM.read_text(encoding="utf-8"))
    lines = {
        "Data": "NSSP's weekly file, from the COVID-19 hub's repository",
        "Targets": "the shares of ED visits for flu, COVID-19 and RSV, for the next four weeks",
        "Places": "every health service area that has values, the states and the nation",
        "County": f"{county}; the ingest finds its area" if county else "none; --county puts one's area first",
        "Recipe": home.settings.production.recipe,
    }
    said = "\n".join(f"{label + ':':10}{text}" for label, text in lines.items())
    return f"{said}\n\nWrote {PROBLEM_FILE}, {SOURCES_FILE}. Next: chromantis ingest"
