"""Proper scores. Predictions have a last axis of levels or samples that the labels lack."""

from typing import Any

import torch
from torch import Tensor


class _TwicePinball(torch.autograd.Function):
    """These are a step's largest tensors, and the slope that the score needs is its gradient too."""

    @staticmethod
    def forward(context: Any, quantiles: Tensor, labels: Tensor, levels: Tensor) -> Tensor:
        excess = quantiles - labels[..., None]
        slope = excess.sign().add_(1 - 2 * levels)
        context.save_for_backward(slope)
        return excess.mul_(slope).mean(-1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (slope,) = context.saved_tensors
        return slope * (gradient / slope.shape[-1])[..., None], None, None


def twice_pinball(quantiles: Tensor, labels: Tensor, levels: Tensor) -> Tensor:
    """The weighted interval score."""
    return _TwicePinball.apply(quantiles, labels, levels)


def fair_crps(samples: Tensor, labels: Tensor) -> Tensor:
    """Unbiased for the CRPS of the distribution behind the samples, however few they are."""
    count = samples.shape[-1]
    rank_weights = torch.arange(1 - count, count, 2, device=samples.device) / (count * (count - 1))
    return (samples - labels[..., None]).abs().mean(-1) - (samples.sort(-1).values * rank_weights).sum(-1)
