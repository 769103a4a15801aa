"""Forecasting with any family's predictors: what they are shown, and what is done with their answers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from chromantis_models.combining.calibration import with_spread
from chromantis_models.combining.mixtures import mix
from chromantis_models.combining.nation import with_nation_from_places
from chromantis_models.combining.stale import bridge_stale_series
from chromantis_models.combining.tails import with_believable_tails
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Panel
from chromantis_models.core.threads import in_threads
from chromantis_models.core.weeks import WEEK
from chromantis_models.engine.tensors import CPU, one_thread_per_operation, worker_count
from chromantis_models.examples.transforms import scale_named
from chromantis_models.families.protocol import Predictor
from chromantis_models.revisions.choices import View, view_of
from chromantis_models.revisions.corrector import Corrector
from chromantis_models.revisions.views import VIEWS, newest_reports

KEPT_PATHS = 50  # of each fit


class Forecaster:
    """Seeds of one recipe and fold, each with its correction model if the family wants one."""

    def __init__(self, predictors: Sequence[Predictor[Any]], correctors: Sequence[Corrector] = ()) -> None:
        self.predictors, self.correctors = predictors, correctors
        self.recipe = predictors[0].recipe
        self._side_by_side = predictors[0].side_by_side(predictors)

    def forecast_each(
        self, rounds: Iterable[Sequence[Panel]], view: View | None = None
    ) -> Iterator[list[list[Forecast]]]:
        """`forecast` for each panel of each round, with a round on each core."""
        with one_thread_per_operation() as threads:
            workers = worker_count(CPU, threads)
            yield from in_threads(lambda panels: [self.forecast(panel, view) for panel in panels], rounds, workers)

    @torch.no_grad()
    @one_thread_per_operation()
    def forecast(self, panel: Panel, view: View | None = None, paths: int = KEPT_PATHS) -> list[Forecast]:
        """Each seed's forecast for the round that follows the panel's last week.

        A model that has learned gets its stale series bridged and its tails drawn in. Others' forecasts stand as given.
        """
        published = panel.between(panel.last_week - (self.recipe.weeks_read - 1) * WEEK, panel.last_week)
        if not self.recipe.learns:
            return [predictor.forecast(published) for predictor in self.predictors]
        bridge = bridge_stale_series(published)
        forecasts = self._in_view(bridge.panel, view or view_of(self.recipe), paths)
        forecasts = [
            with_believable_tails(bridge.widened(forecast, predictor.seed), published)
            for predictor, forecast in zip(self.predictors, forecasts, strict=True)
        ]
        if self.recipe.nation_from_places:
            return [with_nation_from_places(forecast, published) for forecast in forecasts]
        return forecasts

    def _in_view(self, panel: Panel, view: View, paths: int) -> list[Forecast]:
        if not self.correctors:
            return [predictor.forecast(panel) for predictor in self.predictors]
        if view == "calibrated" and "spread" not in self.predictors[0].arrays:
            raise ChromantisError(
                "The calibrated view needs a validation fit. Set patience, or forecast_view = 'calibrated'."
            )
        reports, pairs = newest_reports(panel), zip(self.predictors, self.correctors, strict=True)
        windows = np.stack([VIEWS[view](reports, corrector, self.recipe, own.seed) for own, corrector in pairs])
        forecasts = [mix(versions) for versions in self._side_by_side(panel, windows, paths)]
        return list(map(_calibrated, forecasts, self.predictors)) if view == "calibrated" else forecasts


def _calibrated(forecast: Forecast, predictor: Predictor[Any]) -> Forecast:
    spread = predictor.arrays["spread"]
    return with_spread(forecast, spread, scale_named(predictor.arrays["scales"], "offset")[: len(spread)])
