"""Our own forecasts as rows for the scorer, with numbers in place of names. It scores those three times as fast."""

import numpy as np
import pyarrow as pa

from chromantis_assets.hubs.export import scored_quantiles
from chromantis_assets.hubs.rounds import Round
from chromantis_models.core.forecast import Forecast


def numbered_rows(round_: Round, forecast: Forecast) -> pa.Table:
    """The rows of `rows_for`, with each target and location as its position in the forecast's problem."""
    problem, values = forecast.problem, scored_quantiles(round_, forecast)
    target, location, horizon = tasks = np.nonzero(~np.isnan(values).any(axis=-1))
    keys = {"target": target, "location": location, "horizon": np.array(problem.horizons)[horizon]}
    levels = np.tile(problem.quantile_levels, len(target))
    return pa.table(
        {name: own.astype(np.int32).repeat(len(problem.quantile_levels)) for name, own in keys.items()}
        | {
            "reference_date": pa.repeat(round_.reference_date, len(levels)),
            "output_type_id": levels,
            "value": values[tasks].ravel(),
        }
    )
