"""A stack of forecasters: features, network and transform, from a batch to predictions and their loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from chromantis_models.core.problem import Problem
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import constant
from chromantis_models.examples.batch import Batch
from chromantis_models.examples.features import Inputs
from chromantis_models.examples.layout import build_layout
from chromantis_models.examples.relatives import Relatives
from chromantis_models.examples.transforms import TRANSFORMS, Scales
from chromantis_models.families.network.architecture import Network, Sizes
from chromantis_models.families.network.heads import Sampling
from chromantis_models.families.network.losses import fair_crps, twice_pinball
from chromantis_models.families.network.recipe import NetworkRecipe


@dataclass(frozen=True)
class Prediction:
    """A model's quantiles or samples, on the transform's scale."""

    transformed: Tensor  # (member, example, location, output, horizon, level or sample)
    is_anchored: Tensor  # (member, example, location, output, 1): false where no location had a value


class Model(nn.Module):
    """The stacked networks of some seeds, with their features, transform and loss."""

    def __init__(self, recipe: NetworkRecipe, problem: Problem, example: Batch, members: Sequence[str]) -> None:
        """`example` is any batch; it gives the sizes."""
        super().__init__()
        self.recipe, self.relatives = recipe, Relatives(problem)
        self.layout = build_layout(recipe, problem)
        self.transform = TRANSFORMS[recipe.transform]
        self.levels = constant(problem.quantile_levels)
        inputs = self._inputs(example)
        sizes = Sizes(
            channels=inputs.channels,
            weeks=example.history.shape[-1],
            context=inputs.context(recipe.features).shape[-1],
            outputs=self.layout.outputs,
            pathogens=self.layout.pathogens,
            horizons=example.labels.shape[-1],
        )
        streams = Streams(members, "weights")
        self.nowcaster = None
        if recipe.two_stage:
            self.nowcaster = Network(recipe, problem, replace(sizes, horizons=recipe.reconstruction_weeks), streams)
            sizes = replace(sizes, horizons=len(problem.horizons))
        self.forecaster = Network(recipe, problem, sizes, streams)

    def forward(self, batch: Batch, sampling: Sampling) -> Prediction:
        """The prediction for a batch. With two stages, the second starts from each sample of the first."""
        if self.nowcaster is None:
            return self._predict(self.forecaster, batch, sampling)
        # The second stage reads other locations' corrections, so these have to be drawn together.
        nowcast = self._predict(self.nowcaster, batch, replace(sampling, is_joint=True), from_reports=True)
        future = self._predict(self.forecaster, self._given_each(nowcast, batch), replace(sampling, count=1))
        by_sample = future.transformed[..., 0].unflatten(1, (-1, sampling.count)).movedim(2, -1)
        return replace(nowcast, transformed=torch.cat([nowcast.transformed, by_sample], -2))

    def native(self, prediction: Prediction, batch: Batch) -> Tensor:
        """The prediction in published units."""
        return self.transform.inverse(prediction.transformed, Scales.of(self._output_scales(batch)[..., None, :]))

    def quantiles(self, native: Tensor) -> Tensor:
        """The quantiles at the problem's levels: the head's own, or those of its samples."""
        if self.recipe.head == "quantile":
            return native.cummax(-1).values  # rounding in the transform can undo a tie
        ordered = native.sort(-1).values
        position = self.levels * (native.shape[-1] + 1) - 1
        below = position.floor().clamp(0, native.shape[-1] - 2).long()
        return (
            torch.lerp(ordered[..., below], ordered[..., below + 1], (position - below).clamp(0, 1)).cummax(-1).values
        )

    def loss(self, batch: Batch, streams: Streams, samples: int) -> tuple[Tensor, Tensor]:
        """For each member, the weighted sum of scores and the sum of the weights."""
        # Each location is scored alone, so separate draws leave the expected loss as it is and average out its noise.
        prediction = self(batch, Sampling(streams, samples, is_joint=self.recipe.training_draws == "joint"))
        labels, scales = batch.labels.nan_to_num(), Scales.of(self._output_scales(batch))
        needs_native = self.recipe.loss == "native" or self.recipe.log_loss_weight > 0
        native = self.native(prediction, batch) if needs_native else prediction.transformed
        if self.recipe.loss == "native":
            scores = self._score(native, labels) / scales.typical
        else:
            scores = self._score(prediction.transformed, self.transform.forward(labels, scales))
        if self.recipe.log_loss_weight:
            scores = scores + self.recipe.log_loss_weight * scales.is_count * self._score(
                native.log1p(), labels.log1p()
            )
        weights = batch.weights * (batch.labels.isfinite() & prediction.is_anchored)
        return (scores * weights).flatten(1).sum(1), weights.flatten(1).sum(1)

    def _score(self, predicted: Tensor, labels: Tensor) -> Tensor:
        if self.recipe.head == "quantile":
            return twice_pinball(predicted, labels, self.levels)
        return fair_crps(predicted, labels)

    def _inputs(self, batch: Batch) -> Inputs:
        return Inputs(batch, self.transform, self.relatives, self.layout.covariates)

    def _output_scales(self, batch: Batch) -> Tensor:
        return batch.scales[..., : self.layout.outputs, :]

    def _predict(self, network: Network, batch: Batch, sampling: Sampling, *, from_reports: bool = False) -> Prediction:
        inputs = self._inputs(batch)
        residual = network(inputs.series(), inputs.context(self.recipe.features), sampling)
        anchor = start = inputs.anchor[..., : self.layout.outputs, :]
        if from_reports:
            reports = inputs.values[..., : self.layout.outputs, : residual.shape[-2]]
            start = torch.where(reports.isnan(), anchor, reports)
        scales = Scales.of(self._output_scales(batch)[..., None, :])
        return Prediction(self.transform.moved(start.nan_to_num()[..., None], residual, scales), anchor.isfinite())

    def _given_each(self, nowcast: Prediction, batch: Batch) -> Batch:
        """One example for each sampled correction. Known finals and gaps pass through."""
        corrected = self.native(nowcast, batch).detach().movedim(-1, 2).flatten(1, 2)
        samples = nowcast.transformed.shape[-1]
        batch = batch.map(lambda values: values.repeat_interleave(samples, 1))
        newest = (..., slice(corrected.shape[-2]), slice(corrected.shape[-1]))
        keeps = batch.history[newest].isnan()
        if "known_final" in self.recipe.features:
            keeps = keeps | (batch.known_final[newest] > 0)
        batch.history[newest] = torch.where(keeps, batch.history[newest], corrected)
        return batch
