"""A forecast as rows of the hubverse format."""

import numpy as np
import pyarrow as pa

from chromantis_models.forecast import Forecast
from chromantis_models.panel import Array
from chromantis_models.weeks import WEEK

PROPORTION_DECIMALS = 6


def published_precision(forecast: Forecast, values: Array) -> Array:
    """Whole admissions, and shares to six decimals. Rounding cannot make quantiles cross."""
    is_count = np.array([target.unit == "count" for target in forecast.problem.targets])[:, None, None, None]
    exact = values.astype(float)
    return np.where(is_count, exact.round(), exact.clip(max=1).round(PROPORTION_DECIMALS))


def quantile_rows(forecast: Forecast) -> pa.Table:
    problem, values = forecast.problem, published_precision(forecast, forecast.quantiles)
    target, location, horizon, level = np.nonzero(~np.isnan(values))

    def spread(choices: list[object], positions: Array) -> pa.Array:
        return pa.array(choices).take(positions)

    same = np.zeros_like(target)
    return pa.table(
        {
            "reference_date": spread([forecast.reference_date], same),
            "target": spread([target.name for target in problem.targets], target),
            "horizon": spread([*problem.horizons], horizon),
            "target_end_date": spread([forecast.reference_date + h * WEEK for h in problem.horizons], horizon),
            "location": spread([*problem.locations], location),
            "output_type": spread(["quantile"], same),
            "output_type_id": spread([str(level) for level in problem.quantile_levels], level),
            "value": values[target, location, horizon, level],
        }
    )
