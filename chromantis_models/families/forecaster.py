"""Forecasting with fitted networks."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from chromantis_models.combining.calibration import with_spread
from chromantis_models.combining.mixtures import mix
from chromantis_models.combining.stale import bridge_stale_series
from chromantis_models.combining.tails import with_believable_tails
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import View
from chromantis_models.core.threads import in_threads
from chromantis_models.core.weeks import WEEK
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import as_tensor, best_device, one_thread_per_operation, worker_count
from chromantis_models.examples.batch import Batch
from chromantis_models.examples.feed import member_names
from chromantis_models.examples.tables import PEAK_MEMORY_WEEKS, ExampleTables
from chromantis_models.examples.transforms import scale_named
from chromantis_models.families.boosting import BoostedStack
from chromantis_models.families.fit import Fit
from chromantis_models.families.network.heads import Sampling
from chromantis_models.families.network.model import Model
from chromantis_models.revisions.corrector import Corrector, Reports
from chromantis_models.revisions.histories import final_windows
from chromantis_models.revisions.views import VIEWS

KEPT_PATHS = 50  # of each fit


class Forecaster:
    """Seeds of one recipe and fold, each with its correction model."""

    def __init__(self, fits: Sequence[Fit], correctors: Sequence[Corrector]) -> None:
        self.fits, self.correctors = fits, correctors
        self.recipe = fits[0].recipe
        self.device = best_device()
        self._model: Model | None = None

    def forecast_each(
        self, rounds: Iterable[Sequence[Panel]], view: View | None = None
    ) -> Iterator[list[list[Forecast]]]:
        """`forecast` for each panel of each round, with a round on each core."""
        with one_thread_per_operation() as threads:
            workers = worker_count(self.device, threads)
            yield from in_threads(lambda panels: [self.forecast(panel, view) for panel in panels], rounds, workers)

    @torch.no_grad()
    @one_thread_per_operation()
    def forecast(self, panel: Panel, view: View | None = None, paths: int = KEPT_PATHS) -> list[Forecast]:
        """Each seed's forecast for the round that follows the panel's last week."""
        view = view or self.recipe.forecast_view
        if view == "calibrated" and self.fits[0].spread is None:
            raise ChromantisError(
                "The calibrated view needs a validation fit. Set patience, or forecast_view = 'calibrated'."
            )
        published = panel.between(panel.last_week - (PEAK_MEMORY_WEEKS - 1) * WEEK, panel.last_week)
        bridge = bridge_stale_series(published)
        panel = bridge.panel
        origin = np.array([len(panel.values) - 1])
        newest = panel.between(panel.last_week - (panel.reports.shape[-1] - 1) * WEEK, panel.last_week)
        reports = Reports.at(panel, origin, final_windows(newest)[-1:])
        pairs = zip(self.fits, self.correctors, strict=True)
        windows = np.stack([VIEWS[view](reports, corrector, self.recipe, fit.seed) for fit, corrector in pairs])
        variants = windows.shape[1]
        tables = ExampleTables(panel, self.recipe, self.fits[0].scales)
        quantiles, samples = self._predict(panel, tables, tables.given(origin.repeat(variants), windows), paths)

        forecasts = []
        for seed, fit in enumerate(self.fits):
            parts = [
                Forecast(
                    panel.problem,
                    panel.last_week + WEEK,
                    quantiles[seed, variant],
                    None if samples is None else samples[seed, variant, ..., : -(-paths // variants)],
                )
                for variant in range(variants)
            ]
            forecast = mix(parts)
            if view == "calibrated" and fit.spread is not None:
                forecast = with_spread(forecast, fit.spread, scale_named(fit.scales, "offset")[: len(fit.spread)])
            forecasts.append(with_believable_tails(bridge.widened(forecast, fit.seed), published))
        return forecasts

    def _load(self, problem: Problem, example: Batch, members: list[str]) -> Model:
        model, fits = Model(self.recipe, problem, example, members), self.fits
        if self.recipe.family == "boosting":
            model.forecaster = BoostedStack([fit.boosters for fit in fits], problem, model.layout.outputs)
        model.load_state_dict(
            {name: as_tensor(np.concatenate([f.weights[name] for f in fits])) for name in fits[0].weights}
        )
        return model.to(self.device)

    def _predict(self, panel: Panel, tables: ExampleTables, batch: Batch, paths: int) -> tuple[Array, Array | None]:
        """Quantiles and sample paths, each (seed, variant, target, location, horizon, level or sample)."""
        problem, layout = panel.problem, tables.layout
        members = member_names([fit.seed for fit in self.fits], layout.components)
        self._model = self._model or self._load(problem, batch, members)
        batch = batch.map(lambda values: values.to(self.device))
        variants = batch.history.shape[1] * layout.components // layout.target_groups
        count = -(-max(self.recipe.evaluation_members, paths) // variants)
        prediction = self._model(batch, Sampling(Streams(members, panel.last_week).to(self.device), count))
        native = self._model.native(prediction, batch)[..., -len(problem.horizons) :, :]
        has_history = panel.observed.sum(axis=0)[: len(problem.targets), :, None, None] > 0
        largest = np.array([target.largest for target in problem.targets], np.float32)

        def by_target(values: torch.Tensor) -> Array:
            anchored = values.masked_fill(~prediction.is_anchored[..., None], torch.nan)
            arranged = layout.by_target(anchored.cpu().numpy(), len(self.fits))
            return np.where(has_history, np.minimum(arranged, largest[:, None, None, None]), np.nan)

        samples = by_target(native[..., :paths]) if self.recipe.head == "sampled" else None
        return by_target(self._model.quantiles(native)), samples
