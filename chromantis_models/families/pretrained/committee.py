"""The networks. Each is blind to some features, so that their mistakes differ and their mean is steadier than any."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, islice
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chromantis_models.core.panel import Array
from chromantis_models.engine.layers import ResidualMLP, StackedLinear
from chromantis_models.engine.optimizer import Schedule
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import as_tensor, constant
from chromantis_models.engine.trainer import Trainer
from chromantis_models.families.pretrained.rows import Rows

LEVELS = (0.01, 0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975, 0.99)  # the others are interpolated
LEVEL_WEIGHTS = (1, 1.7, 3, 4.3, 5, 4.3, 3, 1.7, 1)  # about how many of a hub's levels each stands for
PRETRAINED_HORIZONS = (0, 1, 2, 3)
NETWORKS, WIDTH, DEPTH = 12, 72, 3
BLIND_SPOTS = (
    (),
    ("course",),
    ("course", "kinks", "sibling"),
    ("peers", "wave", "sibling"),
    ("course", "wave"),
    ("course", "kinks", "wave", "peak", "size"),
)
ROWS_IN_A_STEP, STEPS_IN_A_REPORT = 256, 50
WEIGHT_DECAY = 0.1
# A change's size grows with the weeks ahead in about this way, so an untrained horizon starts out sensibly.
FIRST_SPREAD, SPREAD_POWER = 0.2, 0.7


class Committee(nn.Module):
    """A stack of residual MLPs, from rows of features to the quantiles of each horizon's change."""

    def __init__(self, groups: Array, horizons: Sequence[int], seed: int) -> None:
        """`groups` names the group of each feature."""
        super().__init__()
        streams = Streams([f"{seed}/{number}" for number in range(NETWORKS)], "committee")
        self.horizons = tuple(horizons)
        self.body = ResidualMLP(len(groups), WIDTH, DEPTH, streams)
        self.head = StackedLinear(WIDTH, len(horizons) * len(LEVELS), streams, sd=0.01)
        seen = [~np.isin(groups, unseen) for unseen in islice(cycle(BLIND_SPOTS), NETWORKS)]
        self.sees = constant(np.array(seen)[:, None])
        self.spread = constant(FIRST_SPREAD * (np.array(horizons)[:, None] + 1) ** SPREAD_POWER)
        # The median, plus or minus the gaps between it and each level.
        steps, middle = np.tri(len(LEVELS), k=-1)[:, :-1], LEVELS.index(0.5)
        self.sums_of_gaps = constant((steps - steps[middle]).T)

    def forward(self, features: Tensor) -> Tensor:
        """(network, row, feature) to (network, row, horizon, level)."""
        outputs = self.head(self.body(features * self.sees)).unflatten(-1, (-1, len(LEVELS)))
        return (outputs[..., :1] + functional.softplus(outputs[..., 1:]) @ self.sums_of_gaps) * self.spread

    @property
    def weights(self) -> dict[str, Array]:
        """What has been learned, by the names that torch gives it."""
        return {name: values.cpu().numpy().copy() for name, values in self.state_dict().items()}

    def holding(self, weights: Mapping[str, Array]) -> Self:
        """The committee with the weights of one that had the same features and horizons."""
        self.load_state_dict({name: as_tensor(values) for name, values in weights.items()})
        return self

    def starting_from(self, pretrained: Mapping[str, Array]) -> Self:
        """The committee with pretrained weights. Further features start unused, and far horizons as the last."""
        weights, first = dict(pretrained), pretrained["body.first.weight"]
        further = self.sees.shape[-1] - first.shape[2]
        weights["body.first.weight"] = np.pad(first, [(0, 0), (0, 0), (0, further), (0, 0)])
        nearest = np.minimum(self.horizons, PRETRAINED_HORIZONS[-1])
        columns = (nearest[:, None] * len(LEVELS) + np.arange(len(LEVELS))).ravel()
        return self.holding(weights | {name: weights[name][..., columns] for name in ("head.weight", "head.bias")})

    @torch.no_grad()
    def change_quantiles(self, features: Array) -> Array:
        """(row, horizon, level): the mean of the networks' quantiles."""
        return self(as_tensor(features)).mean(0).numpy()


class Lessons(nn.Module):
    """A table of rows on the device. Each call is every network's pinball loss on rows of its own drawing."""

    def __init__(self, rows: Rows, committee: Committee, seed: int) -> None:
        super().__init__()
        self.committee = committee
        self.streams = Streams([f"{seed}/{number}" for number in range(NETWORKS)], "lessons")
        self.features, self.changes = constant(rows.features), constant(np.nan_to_num(rows.changes)[..., None])
        self.has_label = constant(np.isfinite(rows.changes)[..., None])
        self.levels = constant(LEVELS)
        self.level_weights = constant(np.array(LEVEL_WEIGHTS) / np.mean(LEVEL_WEIGHTS))

    def forward(self) -> Tensor:
        """(network,): twice the mean pinball loss."""
        drawn = self.streams.integers(len(self.features), ROWS_IN_A_STEP)
        excess = self.committee(self.features[drawn]) - self.changes[drawn]
        slope = (excess.detach().sign() + (1 - 2 * self.levels)) * self.level_weights * self.has_label[drawn]
        return (excess * slope).flatten(1).mean(1)


def train(
    committee: Committee,
    rows: Rows,
    steps: int,
    rates: Array,
    seed: int,
    device: torch.device,
    progress: Callable[[int, int], None],
) -> list[float]:
    """Train each network at its own peak rate, and return the curve of their mean loss."""
    lessons = Lessons(rows, committee, seed).to(device)
    trainer = Trainer(committee, lessons, [Schedule(steps, rate, True, WEIGHT_DECAY) for rate in rates])
    while trainer.steps_done < steps:
        trainer.run(STEPS_IN_A_REPORT)
        progress(trainer.steps_done, steps)
    return [round(float(part.mean()), 5) for part in trainer.losses.cpu().split(STEPS_IN_A_REPORT)]
