"""Forecasts as rows of the hubverse format."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array
from chromantis_models.core.weeks import WEEK

DECIMALS = 6
CHANCE_STEPS = 100_000

Axes = tuple[Sequence[str], Sequence[str], Sequence[int | None]]  # targets, locations and horizons
Ids = Sequence[str | None] | Array  # of outputs; None for a mean or a median


def published_precision(forecast: Forecast, values: Array, ceilings: Array | None = None) -> Array:
    """The values as a file gives them: whole counts, all else to six decimals, and within the ceilings.

    `ceilings` is (target, location). Quantiles that were in order stay so.
    """
    unit = np.array([target.unit for target in forecast.problem.targets])[:, None, None, None]
    exact = values.astype(float) if ceilings is None else np.minimum(values.astype(float), ceilings[..., None, None])
    return np.where(unit == "count", exact.round(), np.where(unit == "rate", exact, exact.clip(max=1)).round(DECIMALS))


def summing_to_one(chances: Array) -> Array:
    """The chances to five decimals, with the rounding given to the likeliest outcome so that they sum to 1."""
    steps = (chances * CHANCE_STEPS).round()
    is_likeliest = np.arange(steps.shape[-1]) == steps.argmax(-1)[..., None]
    return (steps + is_likeliest * (CHANCE_STEPS - steps.sum(-1, keepdims=True))) / CHANCE_STEPS


def hub_rows(
    reference_date: date,
    values: Array,
    axes: Axes,
    output_type: str,
    ids: Ids,
) -> pa.Table:
    """One row for each value, of (target, location, horizon, output), that is not NaN. `ids` broadcasts to it."""
    targets, locations, horizons = axes
    target, location, horizon, _ = cells = np.nonzero(~np.isnan(values))
    weeks = [None if ahead is None else reference_date + ahead * WEEK for ahead in horizons]
    names = np.asarray(ids)
    id_positions = np.broadcast_to(np.arange(names.size).reshape(names.shape), values.shape)
    same = np.zeros_like(target)
    return pa.table(
        {
            "reference_date": pa.array([reference_date]).take(same),
            "target": pa.array(targets, pa.string()).take(target),
            "horizon": pa.array(horizons, pa.int64()).take(horizon),
            "target_end_date": pa.array(weeks, pa.date32()).take(horizon),
            "location": pa.array(locations, pa.string()).take(location),
            "output_type": pa.array([output_type]).take(same),
            "output_type_id": pa.array(names.ravel().tolist(), pa.string()).take(id_positions[cells]),
            "value": values[cells],
        }
    )


def axes_of(forecast: Forecast) -> tuple[list[str], tuple[str, ...], tuple[int, ...]]:
    """The targets' names, the locations and the horizons that label a forecast's arrays."""
    problem = forecast.problem
    return [target.name for target in problem.targets], problem.locations, problem.horizons


def levels_of(forecast: Forecast) -> list[str]:
    """A forecast's quantile levels, spelled as in the column `output_type_id`."""
    return [str(level) for level in forecast.problem.quantile_levels]


def quantile_rows(forecast: Forecast) -> pa.Table:
    """All of a forecast's quantiles as hub rows, whether or not a hub asks for them."""
    values = published_precision(forecast, forecast.quantiles)
    return hub_rows(forecast.reference_date, values, axes_of(forecast), "quantile", levels_of(forecast))
