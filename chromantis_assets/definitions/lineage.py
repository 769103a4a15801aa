"""The graph of the assets: what each one reads, and the version of the code that makes it."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TypedDict, cast

import dagster as dg

import chromantis_assets
from chromantis_assets.backtests.runner import FoldStage
from chromantis_assets.backtests.stages import FITS, FITTING, FORECASTS, HISTORIES, SEED_STAGES
from chromantis_assets.stages.names import model_code_digest
from chromantis_assets.storage.files import digest
from chromantis_models.examples.choices import EXAMPLES_VERSION
from chromantis_models.revisions.choices import REVISIONS_VERSION

RECIPES = "recipes"  # the user's to write, so it is observed and never materialized


def _same(name: str) -> dg.AssetDep:
    return dg.AssetDep(name)


def _all_of(name: str) -> dg.AssetDep:
    return dg.AssetDep(name, partition_mapping=dg.AllPartitionMapping())


def _same_season(name: str) -> dg.AssetDep:
    return dg.AssetDep(name, partition_mapping=dg.IdentityPartitionMapping())


def _same_fold(name: str) -> dg.AssetDep:
    return dg.AssetDep(name, partition_mapping=dg.MultiToSingleDimensionPartitionMapping("fold"))


INPUTS: dict[str, list[dg.AssetDep]] = {
    "source_releases": [],
    "archive": [_same("source_releases")],
    "final_panel": [_same_season("archive")],
    "hub_scores": [_same("source_releases"), _same_season("final_panel")],
    HISTORIES.name: [_same_fold(RECIPES), _all_of("archive")],
    **{later.name: [_same_fold(RECIPES), _same(earlier.name)] for earlier, later in pairwise(SEED_STAGES)},
    FoldStage.ENSEMBLE: [_same(RECIPES), _same_fold(FORECASTS.name)],
    FoldStage.SCORES: [_same(FoldStage.ENSEMBLE.value), _all_of("final_panel"), _all_of("hub_scores")],
    FoldStage.HUB_FILES: [_same(FoldStage.ENSEMBLE.value)],
    "study_rankings": [_all_of(FORECASTS.name), _all_of("hub_scores")],
    # A release keeps copies of its fits, so no later fit makes it stale. Its metadata names the partitions.
    "release": [dg.AssetDep(FITS.name, partition_mapping=dg.SpecificPartitionsPartitionMapping([]))],
    "production_forecast": [_same("source_releases"), _same("release")],
    "production_hub_files": [_same("production_forecast")],
    "submission_scores": [_same("source_releases"), _same("production_hub_files")],
    "report": [_all_of(name) for name in ("archive", "scores", "study_rankings", "production_hub_files")],
}
INPUTS[FORECASTS.name].append(_all_of("archive"))  # for what was published by each round

# The folders whose code makes each of the other assets. The models' stages have the versions that name their results.
_CODE: dict[str, Sequence[str]] = {
    "source_releases": ("sources",),
    "archive": ("warehouse",),
    "final_panel": ("scoring",),
    "hub_scores": ("scoring",),
    FoldStage.SCORES: ("scoring", "backtests"),
    FoldStage.HUB_FILES: ("hubs",),
    "study_rankings": ("scoring", "studies"),
    "release": ("production",),
    "production_forecast": ("hubs", "production"),
    "production_hub_files": ("hubs", "production"),
    "submission_scores": ("scoring", "production"),
    "report": ("reports",),
}


@cache
def code_version(asset: str) -> str:
    """The version of the code behind an asset. A family's own version is in the data version of `recipes`."""
    if asset in (stage.name for stage in FITTING):
        return f"{EXAMPLES_VERSION}.{REVISIONS_VERSION}"
    if asset in (FORECASTS.name, FoldStage.ENSEMBLE):
        return model_code_digest()[:8]
    package = Path(chromantis_assets.__file__).parent
    files = sorted(file for folder in _CODE[asset] for file in (package / folder).rglob("*.py"))
    return digest(*(file.read_text(encoding="utf-8") for file in files))[:8]


class Declaration(TypedDict):
    """The arguments that place an asset in the graph."""

    deps: list[dg.AssetDep]
    code_version: str
    dagster_type: dg.DagsterType


def declared(asset: str) -> Declaration:
    """The asset's inputs and code version. It keeps its own files, so it hands Dagster no value."""
    return {
        "deps": INPUTS[asset],
        "code_version": code_version(asset),
        "dagster_type": cast(dg.DagsterType, dg.Nothing),
    }
