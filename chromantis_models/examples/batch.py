"""A batch of examples for every member of a stack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Every tensor starts (member, example). Values are in published units, and NaN where unknown.

    It carries its fold's scales, so batches of different folds and recipes can join in one stack.
    """

    history: Tensor  # (..., location, channel, age)
    known_final: Tensor  # like history: 1 where the value is no preliminary report
    peak: Tensor  # (..., location, channel, 1): the largest value in the two years before the history
    revisions: Tensor  # (..., location, channel, summary)
    scales: Tensor  # (..., location, channel, constant): see transforms.Scales
    population: Tensor  # (..., location)
    group: Tensor  # (..., group) flags
    is_secondary: Tensor  # (..., 1, channel, 1)
    days_from_christmas: Tensor  # (...)
    season_clock: Tensor  # (...): the same, but augmentation may shift it
    labels: Tensor  # (..., location, output, horizon)
    weights: Tensor  # like labels

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        """The batch with each tensor changed alike."""
        return Batch(*(change(getattr(self, field.name)) for field in fields(self)))

    @staticmethod
    def join(batches: Sequence["Batch"], axis: int = 0) -> "Batch":
        """Several batches as one: by default, with their members in a row."""
        if len(batches) == 1:
            return batches[0]
        return Batch(*(torch.cat([getattr(b, field.name) for b in batches], axis) for field in fields(Batch)))
