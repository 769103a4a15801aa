"""Random training batches for the members of one recipe and fold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.problem import MIN_TRAINING_WEEKS
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import constant
from chromantis_models.examples.augmentation import augmentations
from chromantis_models.examples.batch import Batch
from chromantis_models.examples.choices import ExampleRecipe
from chromantis_models.examples.features import newest_observed
from chromantis_models.examples.tables import ExampleTables
from chromantis_models.examples.transforms import Scales

SMALLEST_EMPHASIS = 0.01


def member_names(seeds: Sequence[int], components: int) -> list[str]:
    """The name of each network in a stack, which seeds its random numbers."""
    return [f"{seed}/{component}" for seed in seeds for component in range(components)]


class Feed(nn.Module):
    """Draws augmented examples on the device, with a random stream for each member."""

    def __init__(
        self,
        panel: Panel,
        recipe: ExampleRecipe,
        tables: ExampleTables,
        histories: nn.Module,
        seeds: Sequence[int],
        purpose: str,
    ) -> None:
        super().__init__()
        self.recipe, self.tables, self.histories = recipe, tables, histories
        self.streams = Streams(member_names(seeds, tables.layout.components), purpose)
        self.batch_size = recipe.shape.batch_size
        self.augmentations = augmentations(recipe)
        chances = _chances(panel, recipe, tables)
        origin, group = np.nonzero(chances)
        self.origin, self.group = constant(origin), constant(group)
        own = tables.layout.component[group] == np.arange(tables.layout.components)[:, None]
        cumulative = (chances[origin, group] * own).cumsum(axis=1)
        # A component with nothing to learn from draws the first example, whose labels it cannot use.
        total = cumulative[:, -1:]
        cumulative = np.divide(cumulative, total, out=np.ones_like(cumulative), where=total > 0)
        self.cumulative = constant(np.tile(cumulative, (len(seeds), 1)))

    def forward(self) -> Batch:
        """The next batch."""
        chosen = torch.searchsorted(self.cumulative, self.streams.uniform(self.batch_size))
        origin, group = self.origin[chosen], self.group[chosen]
        batch = self.tables.batch(origin, group, self.histories(origin, self.tables.signals[group], self.streams))
        if self.recipe.peak_emphasis:
            batch = _emphasise_peaks(batch, self.recipe.peak_emphasis)
        for augment in self.augmentations:
            batch = augment(batch, self.streams)
        return batch

    def example(self) -> Batch:
        """A batch of the right shapes, which uses up no random numbers."""
        first = torch.zeros(1, 1, dtype=torch.long)
        return self.tables.batch(
            first, first, self.tables.known_final[first[..., None], self.tables.signals[first]].float()
        )


def _emphasise_peaks(batch: Batch, power: float) -> Batch:
    """The weight depends on the inputs alone. One that looked at the label would bias the forecast."""
    last = newest_observed(batch.history)[0].nan_to_num()
    peak = torch.cat([batch.peak, batch.history], -1).nan_to_num().amax(-1, keepdim=True)
    offset = Scales.of(batch.scales).offset
    emphasis = ((last + offset) / (peak + offset)).clamp(min=SMALLEST_EMPHASIS) ** power
    return replace(batch, weights=batch.weights * emphasis[..., : batch.weights.shape[3], :])


def _chances(panel: Panel, recipe: ExampleRecipe, tables: ExampleTables) -> Array:
    """(origin, group), up to a factor. A week with few locations has little to teach, and is drawn less."""
    chances, targets = tables.usable_share(panel), tables.layout.target_groups
    if recipe.equal_seasons:
        for season in np.unique(panel.seasons):
            weeks = panel.seasons == season
            chances[weeks] /= np.maximum(chances[weeks].sum(axis=0), MIN_TRAINING_WEEKS)
    own, extra = chances[:, :targets], chances[:, targets:]
    if recipe.half_life_weeks:
        own *= 0.5 ** (np.arange(len(own))[::-1, None] / recipe.half_life_weeks)
    if extra.any():
        share = recipe.extra_epidemic_share
        extra /= np.sqrt(np.maximum(extra.sum(axis=0), 1))  # a small source counts for more than its size
        extra *= own.sum() * share / (1 - share) / extra.sum()
    return chances
