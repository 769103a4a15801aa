"""A round's nowcast, from what was published by each target's deadline."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from chromantis_assets.formats.grids import grid_frame
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.rows import published_precision
from chromantis_assets.stages.exclusions import excluded_series
from chromantis_assets.stages.readings import nowcast_reading
from chromantis_assets.stages.round_results import round_result
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.overrides import Override
from chromantis_models.combining.nowcast import Nowcast, nowcast
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Target

COLUMNS = ["target", "location", "target_end_date", "reported", "is_masked", "quantile", "value", "chance_rising"]
SIGNIFICANT_DIGITS = 7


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
    for round_, closing in workspace.calendar.by_deadline(reference_date, targets or problem.targets):
        own, chosen = _nowcast(workspace, round_, overrides), list(map(problem.targets.index, closing))
        quantiles = published_precision(own.of_origin(), own.quantiles)
        quantiles[excluded_series(problem, overrides)] = np.nan
        axes = {"target": [target.name for target in closing], "location": problem.locations}
        frame = grid_frame(
            axes | {"week": range(quantiles.shape[2]), "quantile": problem.quantile_levels},
            target_end_date=np.array(list(map(own.weeks, chosen)))[:, None, ::-1, None],
            reported=as_published(own.reported)[chosen, :, ::-1, None],
            is_masked=own.is_masked[chosen, :, ::-1, None],
            value=quantiles[chosen, :, ::-1],
            chance_rising=own.chance_rising[chosen, :, None, None],
        )
        frames.append(frame.dropna(subset="value")[COLUMNS])
    return pd.concat(frames, ignore_index=True)


def believed_values(workspace: Workspace, round_: Round) -> Array:
    """(week, target, location), up to the round's origin: what was published by its deadline, and is not masked."""

    def work_out() -> dict[str, Array]:
        return {"values": nowcast_reading(workspace.problem).shown(workspace, round_).values}

    return as_published(round_result(workspace, round_, "believed", work_out)["values"])


def _nowcast(workspace: Workspace, round_: Round, overrides: tuple[Override, ...]) -> Nowcast:
    reading = nowcast_reading(workspace.problem)

    def work_out() -> dict[str, Array]:
        fields = vars(nowcast(reading.shown(workspace, round_, overrides)))
        return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}

    arrays = round_result(workspace, round_, ("nowcast", overrides), work_out)
    return Nowcast(reading.problem, round_.reference_date, **arrays)


def as_published(values: Array) -> Array:
    """A panel's values in double precision, without the digits that single precision added."""
    scale = 10.0 ** (SIGNIFICANT_DIGITS - np.ceil(np.log10(np.where(values > 0, values, 1), dtype=float)))
    return np.asarray((values * scale).round() / scale)
