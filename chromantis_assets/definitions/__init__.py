"""The Dagster code location. An asset parses its partitions, calls the pipeline and records metadata."""

import importlib
import os
import pkgutil
import warnings

import dagster as dg

from chromantis_assets.definitions.resources import HomeResource

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
warnings.filterwarnings("ignore", category=dg.BetaWarning)

_modules = [found.name for found in pkgutil.iter_modules(__path__) if found.name != "runner"]
defs = dg.load_definitions_from_modules(
    [importlib.import_module(f"{__name__}.{name}") for name in _modules], resources={"home": HomeResource()}
)
