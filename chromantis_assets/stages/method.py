"""The name of the modelling method. It is part of every stored result's name."""

from functools import cache
from pathlib import Path

import chromantis_models
from chromantis_assets.storage.files import digest

# After editing `chromantis_models`, set SOURCE to `source_digest()`. Set METHOD to it too, unless the same recipe and
# data still give the same fit up to rounding: keeping METHOD lets users keep their fits through an upgrade.
METHOD = "d38c8c3f211abbdfe149"
SOURCE = "81beb649ae42e0c53b6f"


def source_digest() -> str:
    files = sorted(Path(chromantis_models.__file__).parent.rglob("*.py"))
    return digest(*(file.read_text(encoding="utf-8") for file in files))


@cache
def method_digest() -> str:
    """Edited model code is a method of its own, so it is never served an old result."""
    source = source_digest()
    return METHOD if source == SOURCE else source


@cache
def forecast_code_digest() -> str:
    """The name of the code that forecasts. An upgrade that keeps the fits may still forecast otherwise with them."""
    return source_digest()
