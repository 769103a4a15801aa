from pathlib import Path

import dagster as dg

from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home


class HomeResource(dg.ConfigurableResource["HomeResource"]):
    """The home folder. By default, the one that CHROMANTIS_HOME names."""

    path: str | None = None

    def locate(self) -> Home:
        return Home(Path(self.path)) if self.path else Home.from_environment()

    def workspace(self) -> Workspace:
        return Workspace.open(self.locate())
