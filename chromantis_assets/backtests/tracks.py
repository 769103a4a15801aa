"""Stored forecasts, read back in the order of today's problem and with the values that the hub files hold."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from chromantis_assets.backtests.results import Backtest, answered_rounds
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.rows import published_precision
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem


def can_be_shown(backtest: Backtest, problem: Problem) -> bool:
    """Whether a backtest's forecasts can be read, and have the problem's horizons and quantile levels."""
    try:
        stored = backtest.forecasts.problem
    except (OSError, ValueError, SafetensorError, ChromantisError):
        return False
    return (stored.horizons, stored.quantile_levels) == (problem.horizons, problem.quantile_levels)


def aligned(values: Array, stored: Problem, problem: Problem) -> Array:
    """Stored values (target, location, ...) in the order of `problem`, with NaN for what it has gained since."""
    padded = np.pad(values.astype(float), [(0, 1)] * 2 + [(0, 0)] * (values.ndim - 2), constant_values=np.nan)
    names = [target.name for target in stored.targets]
    targets = [names.index(target.name) if target.name in names else -1 for target in problem.targets]
    places = [stored.locations.index(code) if code in stored.locations else -1 for code in problem.locations]
    return padded[np.ix_(targets, places)]


def as_submitted(problem: Problem, parts: Iterable[tuple[Round, Forecast]]) -> Forecast:
    """One round's forecast, with each target taken from the part that went to its hub, and rounded as it was there."""
    shape = (len(problem.targets), len(problem.locations), len(problem.horizons), len(problem.quantile_levels))
    quantiles = np.full(shape, np.nan)
    for found, forecast in parts:
        asked = {name for task in found.tasks if "quantile" in task.output_types for name in task.allowed("target")}
        own = [target.hub == found.hub and target.name in asked for target in problem.targets]
        quantiles[own] = aligned(published_precision(forecast, forecast.quantiles), forecast.problem, problem)[own]
    return Forecast(problem, found.reference_date, quantiles)


def backtest_track(workspace: Workspace, backtest: Backtest) -> list[Forecast]:
    """The backtest's forecasts, by reference date. Rounds that were ingested after it ran are not among them."""
    stored, by_day = backtest.forecasts, defaultdict(list)
    for found, number in answered_rounds(workspace.calendar.scored_rounds(backtest.key.season), stored):
        by_day[found.reference_date].append((found, number))
    return [
        as_submitted(workspace.problem, ((found, stored.forecast(number)) for found, number in by_day[day]))
        for day in sorted(by_day)
    ]


def quantiles_of(rows: pd.DataFrame, problem: Problem) -> Array:
    """One round's hubverse rows as quantiles (target, location, horizon, level). An incomplete series is all NaN."""
    rows = rows[rows["output_type"] == "quantile"]
    rows = rows.assign(level=pd.to_numeric(rows["output_type_id"]).round(6), horizon=rows["horizon"].astype(float))
    axes = (
        [t.name for t in problem.targets],
        problem.locations,
        [*map(float, problem.horizons)],
        problem.quantile_levels,
    )
    values = rows.dropna(subset="horizon").set_index(["target", "location", "horizon", "level"])["value"]
    cells = values.reindex(pd.MultiIndex.from_product([*map(list, axes)])).to_numpy(float)
    quantiles = cells.reshape([len(axis) for axis in axes])
    return np.where(np.isnan(quantiles).any(axis=(2, 3), keepdims=True), np.nan, quantiles)
