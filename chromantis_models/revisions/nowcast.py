"""Horizon -1: what the newest reported week will become."""

from collections.abc import Sequence

import numpy as np

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.weeks import WEEK
from chromantis_models.revisions.corrector import Corrector
from chromantis_models.revisions.views import newest_reports

DRAWS = 500


def nowcast(panel: Panel, correctors: Sequence[Corrector]) -> Forecast:
    """The quantiles of the newest week's final value.

    Each corrector's correction plus its own past residuals. A series is omitted if it lacks the newest week, or if no
    corrector has seen it revised.
    """
    reports = newest_reports(panel)
    generator = np.random.default_rng(panel.last_week.toordinal())
    draws: list[Array] = []
    for corrector in correctors:
        noisy = corrector.corrections(reports) + corrector.noise(-(-DRAWS // len(correctors)), generator)
        draws += [reports.shifted(draw[None])[0, : len(panel.problem.targets), :, 0] for draw in noisy]
    quantiles = np.moveaxis(np.quantile(draws, panel.problem.quantile_levels, axis=0), 0, -1).astype(np.float32)
    has_spread = np.any([np.nan_to_num(corrector.residuals[..., 0]).any(axis=0) for corrector in correctors], axis=0)
    quantiles[~has_spread[: len(quantiles)]] = np.nan
    problem = panel.problem.model_copy(update={"horizons": (-1,)})
    return Forecast(problem, panel.last_week + WEEK, np.sort(quantiles)[:, :, None])
