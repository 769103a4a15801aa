"""Layers for a stack of independent networks: one batched product serves every member."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from chromantis_models.engine.streams import Streams


class StackedLinear(nn.Module):
    """A linear layer for each member of a stack: (member, ..., inputs) to (member, ..., outputs)."""

    def __init__(self, inputs: int, outputs: int, streams: Streams, sd: float | None = None, groups: int = 1) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs) if sd is None else math.sqrt(3) * sd
        self.weight = nn.Parameter(bound * (2 * streams.uniform(groups, inputs, outputs) - 1))
        self.bias = nn.Parameter(torch.zeros(len(streams), groups, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        """Apply each member's own weights to its inputs."""
        weight = self.weight.flatten(0, 1)
        rows = x.reshape(len(weight), -1, x.shape[-1])
        return torch.baddbmm(self.bias.flatten(0, 1), rows, weight).reshape(*x.shape[:-1], -1)


def normalized(x: Tensor) -> Tensor:
    """Layer norm with no gain or bias: the linear layer that follows can learn both."""
    return functional.layer_norm(x, x.shape[-1:])


class MLP(nn.Module):
    """A stack of plain multi-layer perceptrons."""

    def __init__(self, inputs: int, width: int, depth: int, streams: Streams, groups: int = 1) -> None:
        super().__init__()
        sizes = [inputs, *[width] * (depth - 1)]
        self.layers = nn.ModuleList(StackedLinear(size, width, streams, groups=groups) for size in sizes)

    def forward(self, x: Tensor) -> Tensor:
        """Apply the layers, with an activation between them and none after the last."""
        for number, layer in enumerate(self.layers):
            x = layer(functional.silu(x) if number else x)
        return x


class ResidualMLP(nn.Module):
    """A stack of perceptrons whose later layers add to their inputs."""

    def __init__(self, inputs: int, width: int, depth: int, streams: Streams) -> None:
        super().__init__()
        self.first = StackedLinear(inputs, width, streams)
        self.rest = nn.ModuleList(StackedLinear(width, width, streams) for _ in range(depth - 1))

    def forward(self, x: Tensor) -> Tensor:
        """The hidden units for these inputs."""
        x = functional.silu(self.first(x))
        for layer in self.rest:
            x = x + functional.silu(layer(x))
        return x
