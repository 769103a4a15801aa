"""Encoder, exchange and head, assembled."""

from dataclasses import dataclass

from torch import Tensor, nn

from chromantis_models.core.problem import Problem
from chromantis_models.engine.streams import Streams
from chromantis_models.families.network.encoders import HistoryReader, LocationEncoder, TargetEncoder
from chromantis_models.families.network.exchange import build_exchange
from chromantis_models.families.network.heads import QuantileHead, SampledHead, Sampling
from chromantis_models.families.network.recipe import NetworkChoices


@dataclass(frozen=True)
class Sizes:
    """The sizes of a network's inputs and outputs."""

    channels: int  # histories read
    weeks: int
    context: int  # other features
    outputs: int  # channels forecast: the first of those read, in runs of one pathogen
    pathogens: int  # among the outputs
    horizons: int


class Network(nn.Module):
    """A stack of networks. Each encodes the histories, lets locations hear of each other, and decodes each horizon."""

    def __init__(self, choices: NetworkChoices, problem: Problem, sizes: Sizes, streams: Streams) -> None:
        super().__init__()
        self.horizons = sizes.horizons
        self.reader = HistoryReader(choices.encoder, sizes.weeks, streams)
        inputs = sizes.channels * self.reader.size + sizes.context
        tokens = 1 if choices.fit_by == "pooled" else sizes.outputs
        self.encoder = (
            LocationEncoder(choices, inputs, streams)
            if choices.fit_by == "pooled"
            else TargetEncoder(choices, inputs, self.reader.size, tokens, streams)
        )
        self.exchange = build_exchange(choices.exchange, problem, choices.width, tokens, sizes.pathogens, streams)
        outputs = sizes.outputs // tokens * sizes.horizons
        heads = {"shared": 1, "pathogen": sizes.pathogens, "target": tokens}[choices.head_sharing]
        self.head = (
            QuantileHead(choices, outputs, len(problem.quantile_levels), heads, streams)
            if choices.head == "quantile"
            else SampledHead(choices, outputs, heads, streams)
        )

    def forward(self, series: Tensor, context: Tensor, sampling: Sampling) -> Tensor:
        """The change from each last value.

        (member, example, location, channel, 2, age) and (member, example, location, feature) to (member, example,
        location, output, horizon, level or sample).
        """
        tokens = self.exchange(self.encoder(self.reader(series), context))
        outputs = self.head(tokens, sampling).movedim(1, 3)
        return outputs.unflatten(4, (-1, self.horizons)).flatten(3, 4)
