"""A season of forecasts, ours and the hubs', with the values that the hub files hold."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa

from chromantis_assets.hubs.rows import quantile_rows
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.warehouse.store import sql
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array

BAND_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)


def track_rows(track: Sequence[Forecast], model: str) -> pa.Table:
    """The quantiles of a season's forecasts as hubverse rows, with a `model` column."""
    rows = pa.concat_tables(map(quantile_rows, track))
    return rows.append_column("model", pa.repeat(model, len(rows)))


def bands(track: Sequence[Forecast]) -> Array:
    """The quantiles at `BAND_LEVELS` that fans are drawn from: (target, location, round, horizon, band level)."""
    return np.stack([forecast.at_levels(np.array(BAND_LEVELS)) for forecast in track], axis=2)


def ensemble_bands(workspace: Workspace, reference_dates: Sequence[date]) -> Array:
    """The hubs' ensembles in the shape that `bands` gives, with NaN where none is out."""
    problem = workspace.problem
    axes: dict[str, list[object]] = {
        "targets": [target.name for target in problem.targets],
        "reference_dates": [*reference_dates],
        "horizons": [*problem.horizons],
        "levels": [*BAND_LEVELS],
    }
    workspace.archive.define_axes(location=problem.locations)
    *positions, values = workspace.archive.db.execute(sql("report_ensemble"), axes).fetchnumpy().values()
    targets, *others = map(len, axes.values())
    array = np.full((targets, len(problem.locations), *others), np.nan)
    array[tuple(np.asarray(position, int) for position in positions)] = values
    return array
