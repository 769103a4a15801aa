"""Training a stack whose members finish at different times."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from chromantis_models.core.panel import Array
from chromantis_models.engine.optimizer import Schedule
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.trainer import Trainer
from chromantis_models.examples.batch import Batch
from chromantis_models.examples.feed import Feed
from chromantis_models.families.network.model import Model

# A GPU captures its step anew for each size of stack, so finished members leave in groups.
IDLE_SHARE_THAT_LEAVES = 0.15


class StackTrainer(Trainer):
    """Members that have finished leave the model, and `restore` brings all back as they were last saved.

    Flags and batches that are passed in cover every member, present or not.
    """

    def __init__(
        self,
        model: Model,
        feeds: Sequence[Feed],
        noise: Streams,
        schedules: Sequence[Schedule],
        *,
        bfloat16: bool | None = None,
    ) -> None:
        super().__init__(model, self._loss, schedules, bfloat16=bfloat16)
        self.model, self.feeds, self.noise = model, [feed.to(self.device) for feed in feeds], noise.to(self.device)
        self._saved = self.optimizer.weights.clone()
        self.present = np.arange(len(schedules))  # `columns`, but on the host: the members that are still training

    def of_present(self, batch: Batch) -> Batch:
        """The part of a batch that belongs to those members."""
        is_whole = len(self.columns) == len(self._saved)
        return batch if is_whole else batch.map(lambda values: values[self.columns])

    def save(self, chosen: Array) -> None:
        """Keep the chosen members' weights as they are now, for `restore`."""
        if len(rows := np.flatnonzero(chosen[self.present])):
            self._saved[self.present[rows]] = self.optimizer.weights[rows]

    def go_on_with(self, unfinished: Array) -> None:
        """Drop the finished members from the stack, once there are enough of them to be worth it."""
        rows = np.flatnonzero(unfinished[self.present])
        # Compiling for another size would take longer than the idle members do.
        if not self.is_compiled and 0 < len(rows) <= (1 - IDLE_SHARE_THAT_LEAVES) * len(self.columns):
            kept = torch.from_numpy(rows).to(self.device)
            self.noise.state = self.noise.state[kept]
            self.narrow_to(kept)
            self.present = self.present[rows]

    def restore(self) -> None:
        """Give every member the weights that were kept for it. This ends the training."""
        self.optimizer.hold(self._saved)
        del self.loss  # it refers back to this object, whose memory would then wait for the garbage collector

    def _loss(self) -> Tensor:
        batch = self.of_present(Batch.join([feed() for feed in self.feeds]))
        scores, weights = self.model.loss(batch, self.noise, self.model.recipe.training_members)
        return scores / weights.clamp(min=1e-6)
