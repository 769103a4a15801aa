"""Random changes to a batch. Each is one function; a recipe's non-zero amounts switch them on."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from chromantis_models.engine.streams import Streams
from chromantis_models.examples.batch import Batch
from chromantis_models.examples.choices import AugmentationChoices
from chromantis_models.examples.features import newest_observed
from chromantis_models.examples.transforms import Scales

Augmentation = Callable[[Batch, Streams], Batch]


def _per_example(batch: Batch, draw: Callable[..., Tensor]) -> Tensor:
    return draw(batch.history.shape[1], 1, 1, 1)


def _ages(batch: Batch) -> Tensor:
    return torch.arange(batch.history.shape[-1], device=batch.history.device)


def _hide(batch: Batch, cells: Tensor) -> Batch:
    return replace(batch, history=batch.history.masked_fill(cells, math.nan))


def hide_newest(batch: Batch, streams: Streams, share: float) -> Batch:
    """Hide the newest week of each signal in that share of the examples."""
    _, examples, _, channels, _ = batch.history.shape
    return _hide(batch, (streams.uniform(examples, 1, channels, 1) < share) & (_ages(batch) == 0))


def hide_secondary(batch: Batch, streams: Streams, share: float) -> Batch:
    """Hide every measure but the first in that share of the examples."""
    return _hide(batch, (_per_example(batch, streams.uniform) < share) & batch.is_secondary)


def delay_secondary(batch: Batch, streams: Streams, share: float) -> Batch:
    """Make every measure but the first one or two weeks late, in that share of the examples."""
    chance = _per_example(batch, streams.uniform)
    weeks_late = (chance < share).long() + (chance < 0.75 * share).long()
    return _hide(batch, (_ages(batch) < weeks_late) & batch.is_secondary)


def hide_location(batch: Batch, streams: Streams, share: float) -> Batch:
    """Hide one location's histories in that share of the examples."""
    locations = batch.history.shape[2]
    chosen = _per_example(batch, partial(streams.integers, locations))
    here = torch.arange(locations, device=chosen.device)[:, None, None] == chosen
    return _hide(batch, here & (_per_example(batch, streams.uniform) < share))


def reshape_epidemic(batch: Batch, streams: Streams, speed_sd: float, size_sd: float) -> Batch:
    """Stretch the log curve about its last value and shift it: history, labels and earlier peak together."""
    speed = torch.exp(speed_sd * _per_example(batch, streams.normal))
    size = size_sd * _per_example(batch, streams.normal)
    offset = Scales.of(batch.scales).offset
    pivot = torch.log(newest_observed(batch.history)[0].nan_to_num() + offset)

    def reshaped(values: Tensor) -> Tensor:
        own_offset, own_pivot = offset[..., : values.shape[3], :], pivot[..., : values.shape[3], :]
        logs = (torch.log(values + own_offset) - own_pivot) * speed + own_pivot + size
        return (logs.exp() - own_offset).clamp(min=0)

    return replace(batch, history=reshaped(batch.history), labels=reshaped(batch.labels), peak=reshaped(batch.peak))


def jitter_clock(batch: Batch, streams: Streams, weeks: float) -> Batch:
    """Shift each example's place in the season by a normal draw with a deviation of `weeks`."""
    return replace(batch, season_clock=batch.season_clock + 7 * weeks * streams.normal(batch.history.shape[1]))


def augmentations(choices: AugmentationChoices) -> list[Augmentation]:
    """The changes that the recipe switches on, in the order in which they are made."""
    steps = [
        partial(reshape_epidemic, speed_sd=choices.speed_sd, size_sd=choices.size_sd),
        partial(jitter_clock, weeks=choices.clock_jitter_weeks),
        partial(hide_newest, share=choices.mask_newest_share),
        partial(hide_secondary, share=choices.mask_ed_share),
        partial(delay_secondary, share=choices.late_ed_share),
        partial(hide_location, share=choices.mask_location_share),
    ]
    return [step for step in steps if any(step.keywords.values())]
