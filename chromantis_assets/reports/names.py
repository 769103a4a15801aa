"""What the pages call signals and places."""

import math
from datetime import date
from typing import Any

from chromantis_assets.formats.places import Places, location_name, states
from chromantis_models.core.problem import Problem, Signal, Target

PATHOGENS = {"flu": "Flu", "covid": "COVID-19", "rsv": "RSV"}
MEASURES = {"admissions": "hospital admissions", "ed": "share of ED visits"}
SHORT_MEASURES = {"admissions": "admissions", "ed": "ED visits"}  # for a phone's screen
AXES = {"admissions": "Admissions per week", "ed": "Share of ED visits"}
UNITS = {"admissions": "admissions", "ed": "of visits"}
MOST_DECIMALS = 3
TILE_MAP = """
    AK .. .. .. .. .. .. .. .. .. ME
    .. .. .. .. .. WI .. .. .. VT NH
    WA ID MT ND MN IL MI .. NY MA ..
    OR NV WY SD IA IN OH PA NJ CT RI
    CA UT CO NE MO KY WV VA MD DE ..
    .. AZ NM KS AR TN NC SC DC .. ..
    .. .. .. OK LA MS AL GA .. .. ..
    HI .. .. TX .. .. .. .. FL .. PR
"""
TILES = [
    (abbreviation, row, column)
    for row, line in enumerate(TILE_MAP.strip().splitlines(), 1)
    for column, abbreviation in enumerate(line.split(), 1)
    if abbreviation != ".."
]


def short_day(day: date) -> str:
    """A day without its year, such as "Jan 5"."""
    return f"{day:%b} {day.day}"


def decimals(signal: Signal) -> int:
    """How many decimals a signal's values are shown with. A proportion is shown as a percentage."""
    if signal.unit == "rate":
        return min(max(math.ceil(-math.log10(signal.resolution)), 1), MOST_DECIMALS)
    return 2 if signal.unit == "proportion" else 0


def amount(value: float, signal: Signal) -> str:
    """A value as the pages show it."""
    return f"{value:,.{decimals(signal)}{'%' if signal.unit == 'proportion' else 'f'}}"


def signal_title(signal: Signal, measures: dict[str, str] = MEASURES) -> str:
    """A signal's name for readers, such as "Flu hospital admissions". One of another measure keeps its own name."""
    if isinstance(signal, Target) and signal.measure in measures:
        return f"{PATHOGENS.get(signal.pathogen, signal.pathogen)} {measures[signal.measure]}"
    return signal.name


def describe_signal(signal: Signal) -> dict[str, Any]:
    """What the page scripts need to label a signal and to format its values."""
    return {
        "name": signal.name,
        "title": signal_title(signal),
        "short_title": signal_title(signal, SHORT_MEASURES),
        "unit": signal.unit,
        "resolution": signal.resolution,
        "decimals": decimals(signal),
        "axis": AXES.get(signal.measure, f"Weekly {signal.unit}"),
        "unit_name": UNITS.get(signal.measure, ""),
        "masked": [[period.first, period.last] for period in signal.masked],
    }


def map_tiles(problem: Problem) -> list[tuple[str, int, int]]:
    """The abbreviation, row and column of each tile of the US map; none if the locations are not states."""
    return TILES if Places(problem).are_states else []


def describe_locations(problem: Problem) -> list[dict[str, Any]]:
    """The series for the page scripts, in the problem's order. Those on the map have their `tile`."""
    tiles = {states().code(tile[0]): tile for tile in map_tiles(problem)}
    apart, with_areas = problem.scored_apart, set(problem.within.values())
    opening = problem.leading_location if problem.focus or problem.strata else None

    def described(code: str) -> dict[str, Any]:
        place, stratum = problem.strata.split(code)
        return {
            "code": code,
            "name": location_name(problem, code),
            "location": place,
            "location_name": location_name(problem, place),
            "strata": dict(zip(problem.strata.columns, stratum, strict=True)),
            "is_local": place in problem.within,
            "areas_of": problem.within.get(place, place if place in with_areas else None),
            "tile": tiles.get(place),
            "national": code in apart,
            "opens": code == opening,
        }

    return list(map(described, problem.locations))
