"""A round's nowcast, from what was published by each target's deadline."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from chromantis_assets.formats.grids import grid_frame
from chromantis_assets.hubs.rows import published_precision
from chromantis_assets.stages.exclusions import excluded_series
from chromantis_assets.stages.readings import nowcast_reading
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.overrides import Override
from chromantis_models.combining.nowcast import nowcast
from chromantis_models.core.problem import Target


def nowcast_rows(
    workspace: Workspace,
    reference_date: date,
    overrides: tuple[Override, ...] = (),
    targets: Sequence[Target] | None = None,
) -> pd.DataFrame:
    """A row for each target, location, quantile level and one of the target's newest four reported weeks, in order.

    `reported` is as published, and `is_masked` if the models do not believe it. `chance_rising` is of the series.
    """
    problem, frames = workspace.problem, []
    reading, is_excluded = nowcast_reading(problem), excluded_series(problem, overrides)
    for round_, closing in workspace.calendar.by_deadline(reference_date, targets or problem.targets):
        own = nowcast(reading.shown(workspace, round_, overrides))
        quantiles = published_precision(own.of_origin(), own.quantiles)
        quantiles[is_excluded] = np.nan
        for index in map(problem.targets.index, closing):
            axes = {"target": [problem.targets[index].name], "location": problem.locations}
            frame = grid_frame(
                axes | {"target_end_date": own.weeks(index)[::-1], "quantile": problem.quantile_levels},
                reported=own.reported[index, :, ::-1, None].astype(str).astype(float),  # as short as it was published
                is_masked=own.is_masked[index, :, ::-1, None],
                value=quantiles[index, :, ::-1],
                chance_rising=own.chance_rising[index, :, None, None],
            )
            frames.append(frame.dropna(subset="value"))
    return pd.concat(frames, ignore_index=True)
