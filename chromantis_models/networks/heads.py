"""Heads: from tokens to (member, token, example, location, output, level or sample)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from chromantis_models.networks.layers import MLP, StackedLinear, normalized
from chromantis_models.recipe import NetworkChoices
from chromantis_models.streams import Streams

GLOBAL_NOISE, LOCAL_NOISE = 16, 4
GAP_SCALE = 0.05

Noise = tuple[Tensor, ...]


class Modulation(nn.Module):
    """Noise scales and shifts the hidden vector, which turns one token into many samples."""

    def __init__(self, sizes: tuple[int, ...], width: int, groups: int, streams: Streams) -> None:
        super().__init__()
        self.maps = nn.ModuleList(StackedLinear(size, 2 * width, streams, 0.02, groups) for size in sizes)

    def forward(self, hidden: Tensor, noise: Noise) -> Tensor:
        for mapping, draws in zip(self.maps, noise, strict=True):
            scale, shift = mapping(draws).chunk(2, -1)
            hidden = torch.addcmul(shift, hidden, 1 + scale)
        return hidden


class Decoder(nn.Module):
    """A plain MLP, or pre-norm residual blocks that each have their own modulation."""

    def __init__(self, choices: NetworkChoices, outputs: int, noise: tuple[int, ...], groups: int, streams: Streams) -> None:
        super().__init__()
        width, self.residual = choices.width, choices.head_blocks > 0
        blocks = range(max(choices.head_blocks, 1))
        self.modulations = nn.ModuleList(Modulation(noise, width, groups, streams) for _ in blocks)
        self.blocks = nn.ModuleList(MLP(width, width, 1 + self.residual, streams, groups) for _ in blocks)
        self.output = StackedLinear(width, outputs, streams, 0.01, groups)

    def forward(self, hidden: Tensor, noise: Noise = ()) -> Tensor:
        for modulate, block in zip(self.modulations, self.blocks, strict=True):
            if self.residual:
                hidden = hidden + block(modulate(normalized(hidden), noise))
            else:
                hidden = functional.silu(block(modulate(hidden, noise)))
        return self.output(hidden).float()


class QuantileHead(nn.Module):
    """A median and positive gaps to either side of it, so that quantiles cannot cross."""

    def __init__(self, choices: NetworkChoices, outputs: int, levels: int, groups: int, streams: Streams) -> None:
        super().__init__()
        self.levels = levels
        self.decoder = Decoder(choices, outputs * levels, (), groups, streams)

    def forward(self, tokens: Tensor, streams: Streams, samples: int) -> Tensor:
        raw = self.decoder(tokens).unflatten(-1, (-1, self.levels))
        # The first gap moves every level alike and so cancels; its raw value serves as the median.
        rising = functional.softplus(raw).cumsum(-1)
        median, middle = raw[..., :1], rising[..., self.levels // 2, None]
        return torch.add(median - GAP_SCALE * middle, rising, alpha=GAP_SCALE)


class SampledHead(nn.Module):
    """Each sample is one future for all of an example's locations, targets and horizons."""

    def __init__(self, choices: NetworkChoices, outputs: int, groups: int, streams: Streams) -> None:
        super().__init__()
        self.local = choices.noise == "local"
        sizes = (GLOBAL_NOISE, LOCAL_NOISE) if self.local else (GLOBAL_NOISE,)
        self.decoder = Decoder(choices, outputs, sizes, groups, streams)

    def forward(self, tokens: Tensor, streams: Streams, samples: int) -> Tensor:
        _, count, examples, locations, _ = tokens.shape
        noise = [streams.normal(1, examples, 1, samples, GLOBAL_NOISE)]
        if self.local:
            noise.append(streams.normal(1, examples, locations, samples, LOCAL_NOISE))
        for_each_token = tuple(draws.expand(-1, count, -1, -1, -1, -1) for draws in noise)
        return self.decoder(tokens[..., None, :], for_each_token).transpose(-1, -2)
