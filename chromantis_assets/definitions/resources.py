"""The resource that tells a step or a sensor where the home is."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home


class HomeResource(dg.ConfigurableResource["HomeResource"]):
    """The folder that holds everything Chromantis stores."""

    path: str | None = Field(
        default=None, description="The home folder. By default, the one that CHROMANTIS_HOME names."
    )

    def locate(self) -> Home:
        """The home, which may have no data yet."""
        return Home(Path(self.path)) if self.path else Home.from_environment()

    def workspace(self) -> Workspace:
        """The home's archive, calendar and recipes. Raises if it has no data."""
        return Workspace.open(self.locate())
