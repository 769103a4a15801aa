"""The HTML report."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from chromantis_assets.definitions import data, partitions, results, weekly
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import after_the_files, step
from chromantis_models.core.weeks import round_named


class ReportConfig(dg.Config):
    folder: str | None = None  # by default, report in the home
    reference_date: str | None = None  # the round that the brief opens on; by default, the newest


@dg.asset(
    deps=[
        dg.AssetDep(upstream, partition_mapping=dg.AllPartitionMapping())
        for upstream in (data.archive, results.scores, results.study_rankings, weekly.production_hub_files)
    ],
    group_name="results",
    kinds={"plotly"},
    dagster_type=partitions.NO_VALUE,
    output_required=False,
)
@step
def report(context: dg.AssetExecutionContext, config: ReportConfig, home: HomeResource) -> Iterator[dg.Output[None]]:
    """The weekly brief, the backtest and study report, and the revision explorer, as static pages."""
    with after_the_files(context, home.locate()):
        from chromantis_assets.reports.plots import markdown_image
        from chromantis_assets.reports.report import key_plots, write_report

        workspace = home.workspace()
        reference_date = round_named(config.reference_date) if config.reference_date else None
        written = write_report(workspace, Path(config.folder or workspace.home.paths.report), reference_date)
        figures = key_plots(workspace, written)
        plots = {name: dg.MetadataValue.md(markdown_image(figure, name)) for name, figure in figures}
        yield dg.Output(None, metadata={"path": dg.MetadataValue.path(written.first_page), **plots})


defs = dg.Definitions(assets=[report])
