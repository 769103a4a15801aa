"""Heads: from tokens to (member, token, example, location, output, level or sample)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chromantis_models.engine.layers import MLP, StackedLinear, normalized
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import constant
from chromantis_models.families.network.recipe import NetworkChoices

GLOBAL_NOISE, LOCAL_NOISE = 16, 4
GAP_SCALE = 0.05
OUTPUT_SD = 0.01
CACHED_VALUES = 1 << 19

Noise = tuple[Tensor, ...]


@dataclass(frozen=True)
class Sampling:
    """What a sampled head draws. Other heads ignore it."""

    streams: Streams
    count: int
    is_joint: bool = True  # otherwise each location draws apart, and only its own distribution is right


class Modulation(nn.Module):
    """Noise scales and shifts the hidden vector, which turns one token into many samples."""

    def __init__(self, sizes: tuple[int, ...], width: int, groups: int, streams: Streams) -> None:
        super().__init__()
        self.maps = nn.ModuleList(StackedLinear(size, 2 * width, streams, 0.02, groups) for size in sizes)

    def forward(self, hidden: Tensor, noise: Noise) -> Tensor:
        """The hidden units, scaled and shifted by the noise."""
        for mapping, draws in zip(self.maps, noise, strict=True):
            scale, shift = mapping(draws).chunk(2, -1)
            hidden = torch.addcmul(shift, hidden.to(shift.dtype), 1 + scale)
        return hidden


class Decoder(nn.Module):
    """A plain MLP, or pre-norm residual blocks that each have their own modulation."""

    def __init__(self, choices: NetworkChoices, noise: tuple[int, ...], groups: int, streams: Streams) -> None:
        super().__init__()
        width, self.residual = choices.width, choices.head_blocks > 0
        blocks = range(max(choices.head_blocks, 1))
        self.modulations = nn.ModuleList(Modulation(noise, width, groups, streams) for _ in blocks)
        self.blocks = nn.ModuleList(MLP(width, width, 1 + self.residual, streams, groups) for _ in blocks)

    def forward(self, hidden: Tensor, noise: Noise = ()) -> Tensor:
        """The hidden units for each token and draw of noise."""
        for modulate, block in zip(self.modulations, self.blocks, strict=True):
            if self.residual:
                hidden = hidden + block(modulate(normalized(hidden), noise))
            else:
                hidden = functional.silu(block(modulate(hidden, noise)))
        return hidden


class QuantileHead(nn.Module):
    """A median and positive gaps to either side of it, so that quantiles cannot cross."""

    def __init__(self, choices: NetworkChoices, outputs: int, levels: int, groups: int, streams: Streams) -> None:
        super().__init__()
        self.decoder = Decoder(choices, (), groups, streams)
        self.median = StackedLinear(choices.width, outputs, streams, OUTPUT_SD, groups)
        self.gaps = StackedLinear(choices.width, outputs * (levels - 1), streams, OUTPUT_SD, groups)
        # Row k adds up the gaps between the median and level k.
        gaps_below = np.tri(levels, levels - 1, -1)
        self.sums = constant(GAP_SCALE * (gaps_below - gaps_below[levels // 2]))

    def forward(self, tokens: Tensor, sampling: Sampling) -> Tensor:
        """The quantiles of each change: a median, and positive gaps to either side, so that they never cross."""
        hidden = self.decoder(tokens)
        median, gaps = self.median(hidden).float(), functional.softplus(self.gaps(hidden))
        # Levels lie outermost in memory, so that the loss runs over long rows and not over 23 at a time.
        offsets = torch.bmm(self.sums.expand(len(gaps), -1, -1), gaps.reshape(len(gaps), -1, self.sums.shape[1]).mT)
        return (offsets.unflatten(2, median.shape[1:]) + median[:, None]).movedim(1, -1)


class SampledHead(nn.Module):
    """A joint sample is one future for all of an example's locations, targets and horizons."""

    def __init__(self, choices: NetworkChoices, outputs: int, groups: int, streams: Streams) -> None:
        super().__init__()
        self.local = choices.noise == "local"
        sizes = (GLOBAL_NOISE, LOCAL_NOISE) if self.local else (GLOBAL_NOISE,)
        self.decoder = Decoder(choices, sizes, groups, streams)
        self.output = StackedLinear(choices.width, outputs, streams, OUTPUT_SD, groups)

    def forward(self, tokens: Tensor, sampling: Sampling) -> Tensor:
        """Samples of each change, one for each draw of noise."""
        _, count, examples, locations, _ = tokens.shape
        streams, samples = sampling.streams, sampling.count
        noise = [streams.normal(1, examples, 1 if sampling.is_joint else locations, samples, GLOBAL_NOISE)]
        if self.local:
            noise.append(streams.normal(1, examples, locations, samples, LOCAL_NOISE))
        # With no backward pass to keep them for, a processor is faster on a few samples that stay in its cache.
        in_parts = tokens.is_cpu and not torch.is_grad_enabled()
        at_once = max(CACHED_VALUES // tokens.numel(), 1) if in_parts else samples
        parts = zip(*(draws.expand(-1, count, -1, -1, -1, -1).split(at_once, -2) for draws in noise), strict=True)
        outputs = [self.output(self.decoder(tokens[..., None, :], part)) for part in parts]
        return torch.cat(outputs, -2).float().transpose(-1, -2)
