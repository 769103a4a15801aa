"""The warehouse's contents, as results of the assets of the data."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.ledger import Ledger, Result
from chromantis_assets.reports.score_text import PAIRWISE, table
from chromantis_assets.scoring.scorer import Scorer, truth_file
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import digest
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import read_parquet

# The file of each season, for each asset that is cut into seasons.
SEASON_FILES: dict[str, Callable[[Archive, str], Path]] = {
    "archive": Archive.revisions_file,
    "final_panel": truth_file,
    "hub_scores": lambda archive, season: Scorer(archive).hub_scores_file(season),
}


def source_result(workspace: Workspace, **metadata: Any) -> Result:
    """The releases that the warehouse holds and accepts."""
    archive = workspace.archive

    def describe() -> dict[str, Any]:
        return {"dagster/row_count": archive.count("from observations"), **metadata}

    return Result("source_releases", None, archive.fingerprint, describe)


def season_results(workspace: Workspace, asset: str, seasons: Iterable[str]) -> Iterator[Result]:
    """A result for each season with rows. Its version is of those rows, so other seasons' releases leave it alone."""
    for season in seasons:
        path = SEASON_FILES[asset](workspace.archive, season)
        if version := workspace.content_digests.of(("rows", path.name), partial(_rows_digest, workspace.archive, path)):
            yield Result(asset, season, version, partial(_describe, workspace.archive, asset, path), workspace.state)


def _rows_digest(archive: Archive, path: Path) -> str:
    """Empty for a file with no rows. Sums of scores are rounded, since their last digits vary between runs."""
    rows = read_parquet([path])
    columns = archive.db.execute(f"select column_name, column_type from (describe {rows})").fetchall()
    cells = ", ".join(f'"{name}"::float' if kind == "DOUBLE" else f'"{name}"' for name, kind in columns)
    ((total,),) = archive.db.execute(f"select sum(hash({cells})) from ({rows})").fetchall()
    return "" if total is None else digest(total)


def _describe(archive: Archive, asset: str, path: Path) -> dict[str, Any]:
    metadata = {"dagster/partition_row_count": archive.count(read_parquet([path])), "path": dg.MetadataValue.path(path)}
    if asset == "hub_scores":
        ranking = table(Scorer(archive).compare(pd.read_parquet(path)).pairwise, PAIRWISE, style="github")
        metadata["pairwise_relative_wis"] = dg.MetadataValue.md(ranking)
    return metadata


def catch_up_sources(ledger: Ledger, workspace: Workspace) -> None:
    """Record the releases, if they came or were accepted without a run: through the Python API, or an override."""
    if ledger.catch_up([source_result(workspace)]):
        partitions.register_seasons(ledger.instance, workspace.archive)


def catch_up_archive(ledger: Ledger, workspace: Workspace) -> None:
    """Record every season of the archive, which any query of what was published has stored."""
    catch_up_sources(ledger, workspace)
    ledger.catch_up(season_results(workspace, "archive", partitions.offered_seasons(ledger.instance, "archive")))


def catch_up_truth(ledger: Ledger, workspace: Workspace, season: str) -> None:
    """Record the season's final values and the hubs' scores, which scoring a forecast has stored."""
    for asset in ("final_panel", "hub_scores"):
        if season in partitions.offered_seasons(ledger.instance, asset):
            ledger.catch_up(season_results(workspace, asset, [season]))
