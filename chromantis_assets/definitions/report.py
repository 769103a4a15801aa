"""The HTML report."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from chromantis_assets.definitions.ledger import Events, Ledger, Result
from chromantis_assets.definitions.lineage import declared
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import after_the_files, step
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.integrity import sha256
from chromantis_models.core.weeks import round_named


class ReportConfig(dg.Config):
    """Where the report goes, and what it opens on."""

    folder: str | None = Field(default=None, description="By default, report in the home.")
    reference_date: str | None = Field(
        default=None, description="The round that the brief opens on. By default, the newest."
    )


@dg.asset(group_name="results", kinds={"plotly"}, output_required=False, **declared("report"))
@step
def report(context: dg.AssetExecutionContext, config: ReportConfig, home: HomeResource) -> Events:
    """The weekly brief, the backtest and study report, and the revision explorer, as static pages."""
    with after_the_files(context, home.locate()):
        from chromantis_assets.reports.plots import markdown_image
        from chromantis_assets.reports.report import key_plots, write_report

        ledger, workspace = Ledger(context.instance), home.workspace()
        reference_date = round_named(config.reference_date) if config.reference_date else None
        written = write_report(workspace, Path(config.folder or workspace.home.paths.report), reference_date)
        figures = key_plots(workspace, written)
        plots = {name: dg.MetadataValue.md(markdown_image(figure, name)) for name, figure in figures}
        metadata = {"path": dg.MetadataValue.path(written.first_page), **plots}
        version = digest(*map(sha256, sorted(written.first_page.parent.glob("*.html"))))
        yield from ledger.finish(context, [Result("report", None, version, metadata)])


defs = dg.Definitions(assets=[report])
