"""Saves the real training panel of a season, for `benchmarks.training`."""

import argparse
import tempfile
from pathlib import Path

from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home


def main() -> None:
    """Ingest the mirror into a temporary home, and save the panel as of the season's first deadline."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path)
    parser.add_argument("panel", type=Path)
    parser.add_argument("--season", default="2025-26")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        ingest(plan_ingest(home, arguments.mirror.resolve()))
        workspace = Workspace.open(home)
        first = workspace.calendar.require_season(arguments.season)[0]
        arguments.panel.parent.mkdir(parents=True, exist_ok=True)
        workspace.training(home.problem, 12, first.deadline, first.origin).panel.save(arguments.panel)


if __name__ == "__main__":
    main()
