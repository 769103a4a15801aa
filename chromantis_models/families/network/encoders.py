"""Encoders: from each location's histories and features to tokens (member, token, example, location, width)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from chromantis_models.engine.layers import MLP, ResidualMLP, StackedLinear, normalized
from chromantis_models.engine.streams import Streams
from chromantis_models.families.network.recipe import NetworkChoices

KERNEL_WEEKS = {"mlp": (), "convolution": (3,), "multiscale": (2, 4, 8)}
FILTERS = 4


class HistoryReader(nn.Module):
    """Reads each channel's values and masks, (..., 2, age), directly or through filters that slide over time."""

    def __init__(self, encoder: str, weeks: int, streams: Streams) -> None:
        super().__init__()
        self.kernels = KERNEL_WEEKS[encoder]
        self.filters = nn.ModuleList(StackedLinear(2 * kernel, FILTERS, streams) for kernel in self.kernels)
        self.size = sum(FILTERS * (weeks - kernel + 1) for kernel in self.kernels) or 2 * weeks

    def forward(self, series: Tensor) -> Tensor:
        """Each channel's history as one vector."""
        if not self.kernels:
            return series.flatten(-2)
        patches = (series.unfold(-1, kernel, 1).transpose(-3, -2).flatten(-2) for kernel in self.kernels)
        responses = [filters(patch).flatten(-2) for filters, patch in zip(self.filters, patches, strict=True)]
        return functional.silu(torch.cat(responses, -1))


class LocationEncoder(nn.Module):
    """One token for each location, from which all of its channels are forecast."""

    def __init__(self, choices: NetworkChoices, inputs: int, streams: Streams) -> None:
        super().__init__()
        self.layers = ResidualMLP(inputs, choices.width, choices.depth, streams)

    def forward(self, histories: Tensor, context: Tensor) -> Tensor:
        """One token for each location."""
        return self.layers(torch.cat([histories.flatten(-2), context], -1))[:, None]


class TargetEncoder(nn.Module):
    """One token for each target and location: its own history, everything else, and which target it is."""

    def __init__(self, choices: NetworkChoices, inputs: int, own_inputs: int, targets: int, streams: Streams) -> None:
        super().__init__()
        self.own = MLP(own_inputs, choices.width, choices.depth, streams)
        self.everything = MLP(inputs, choices.width, choices.depth, streams)
        self.embedding = nn.Parameter(0.1 * streams.normal(targets, 1, 1, choices.width))

    def forward(self, histories: Tensor, context: Tensor) -> Tensor:
        """One token for each target and location."""
        own = self.own(histories[..., : self.embedding.shape[1], :].movedim(-2, 1))
        everything = self.everything(torch.cat([histories.flatten(-2), context], -1))[:, None]
        return normalized(own + everything + self.embedding)
