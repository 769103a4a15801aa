"""Proper scores. Predictions have a last axis of levels or samples that the labels lack."""

import torch
from torch import Tensor


def twice_pinball(quantiles: Tensor, labels: Tensor, levels: Tensor) -> Tensor:
    """The weighted interval score."""
    excess = quantiles - labels[..., None]
    # The slope is constant on each side, so leaving it out of the graph costs nothing and saves passes.
    slope = (excess.detach().sign() + (1 - 2 * levels)).div_(len(levels))
    return (excess * slope).sum(-1)


def fair_crps(samples: Tensor, labels: Tensor) -> Tensor:
    """Unbiased for the CRPS of the distribution behind the samples, however few they are."""
    count = samples.shape[-1]
    rank_weights = torch.arange(1 - count, count, 2, device=samples.device) / (count * (count - 1))
    return (samples - labels[..., None]).abs().mean(-1) - (samples.sort(-1).values * rank_weights).sum(-1)
