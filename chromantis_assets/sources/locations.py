"""One spelling for each place: the hubs' two-digit FIPS code, or "US"."""

import csv
from functools import cache
from pathlib import Path


@cache
def _places() -> list[dict[str, str]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@cache
def _codes_by_spelling() -> dict[str, str]:
    codes = {"usa": "US", "national": "US"}
    for place in _places():
        code = place["location"]
        for spelling in (*place.values(), code.lstrip("0"), f"{code.lstrip('0')}.0"):
            codes[spelling.casefold()] = code
    return codes


def location_code(spelling: str) -> str:
    try:
        return _codes_by_spelling()[spelling.casefold()]
    except KeyError:
        raise ValueError("is not a state's FIPS code, abbreviation or name, nor US") from None


def location_name(code: str) -> str:
    return next((place["name"] for place in _places() if place["location"] == code), code)
