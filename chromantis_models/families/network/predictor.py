"""Forecasting with trained networks."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import as_tensor, best_device, turn_on
from chromantis_models.examples.batch import Batch
from chromantis_models.examples.feed import member_names
from chromantis_models.examples.forecasts import RoundExamples
from chromantis_models.families.network.heads import Sampling
from chromantis_models.families.network.model import Model
from chromantis_models.families.network.recipe import NetworkRecipe
from chromantis_models.families.protocol import Predictor, SeedGroup
from chromantis_models.revisions.views import newest_reports

WEIGHTS = "weights."  # begins the names of those arrays


class NetworkPredictor(Predictor[NetworkRecipe]):
    """One seed's networks. Its arrays are their weights, the fold's `scales`, and any calibrated `spread`."""

    @property
    def weights(self) -> dict[str, Array]:
        """The weights, by the names that torch gives them. Each is (component, ...)."""
        return {name.removeprefix(WEIGHTS): own for name, own in self.arrays.items() if name.startswith(WEIGHTS)}

    @property
    def diverged(self) -> bool:
        """Whether a weight is no longer a number."""
        return not all(np.isfinite(values).all() for values in self.weights.values())

    def forecast(self, panel: Panel) -> Forecast:
        """The forecast from the reports as they are."""
        windows = newest_reports(panel).windows[None]
        return self.side_by_side([self])(panel, windows, self.recipe.evaluation_members)[0][0]

    @classmethod
    def side_by_side(cls, predictors: Sequence[Self]) -> SeedGroup:
        """All seeds and versions go through one stacked model."""
        return _StackedSeeds(predictors)


class _StackedSeeds:
    def __init__(self, predictors: Sequence[NetworkPredictor]) -> None:
        self.predictors, self.recipe, self.device = predictors, predictors[0].recipe, best_device()
        self._model: Model | None = None

    def __call__(self, panel: Panel, windows: Array, paths: int) -> list[list[Forecast]]:
        with torch.no_grad(), turn_on(self.device):
            return self._forecasts(panel, windows, paths)

    def _forecasts(self, panel: Panel, windows: Array, paths: int) -> list[list[Forecast]]:
        examples = RoundExamples(panel, self.recipe, self.predictors[0].arrays["scales"], windows)
        members = member_names([predictor.seed for predictor in self.predictors], examples.layout.components)
        model = self._model = self._model or self._loaded(panel, examples.batch, members)
        batch = examples.batch.map(lambda values: values.to(self.device))
        # The versions are mixed afterwards, so they share the samples between them.
        drawn = -(-max(self.recipe.evaluation_members, paths) // examples.versions)
        kept = -(-paths // examples.versions)
        prediction = model(batch, Sampling(Streams(members, panel.last_week).to(self.device), drawn))
        native = model.native(prediction, batch)[..., -len(panel.problem.horizons) :, :]
        samples = native[..., :kept] if self.recipe.has_paths else None
        return examples.forecasts(prediction.is_anchored, model.quantiles(native), samples)

    def _loaded(self, panel: Panel, example: Batch, members: list[str]) -> Model:
        model, by_seed = Model(self.recipe, panel.problem, example, members), [own.weights for own in self.predictors]
        model.load_state_dict({name: as_tensor(np.concatenate([own[name] for own in by_seed])) for name in by_seed[0]})
        return model.to(self.device)
