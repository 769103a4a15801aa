"""Plots for the assets' metadata. Each is drawn once, since Matplotlib takes longer than the rest of a rerun."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import dagster as dg

from chromantis_assets.storage.files import digest, write_text
from chromantis_assets.storage.home import Home

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def picture(home: Home, description: str, shows: object, draw: Callable[[], "Figure"]) -> dg.MetadataValue:
    """The figure that `draw` gives. The text of `shows` must tell it from every other of that description."""
    file = home.paths.pictures / f"{digest(description, shows)}.md"
    if not file.exists():
        from chromantis_assets.reports.plots import markdown_image

        write_text(file, markdown_image(draw(), description))
    return dg.MetadataValue.md(file.read_text(encoding="utf-8"))
