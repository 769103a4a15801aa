"""How locations hear of each other. Each adds a message to tokens (member, token, example, location, width)."""

import numpy as np
import torch
from torch import Tensor, nn

from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.nesting import Nesting
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem
from chromantis_models.engine.layers import StackedLinear, normalized
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import constant

NEIGHBOURS = 4
DECAY_KM = 750
EARTH_RADIUS_KM = 6371
MAX_JOINT_TOKENS = 2000


class FixedExchange(nn.Module):
    """Each location hears a weighted mean of the others, with weights that are not learned."""

    def __init__(self, weights: Array, width: int, streams: Streams) -> None:
        super().__init__()
        self.weights = constant(weights / weights.sum(axis=1, keepdims=True))  # (listener or 1, speaker)
        self.message = StackedLinear(width, width, streams)

    def forward(self, tokens: Tensor) -> Tensor:
        """The tokens, each with what it has heard."""
        return tokens + self.message(self.weights @ tokens)


class Attention(nn.Module):
    """Attention among locations, within each of `groups` runs of tokens; or among all tokens if `joint`."""

    def __init__(self, width: int, groups: int, streams: Streams, *, joint: bool = False) -> None:
        super().__init__()
        self.groups, self.joint = groups, joint
        self.query_key_value = StackedLinear(width, 3 * width, streams, groups=groups)
        self.message = StackedLinear(width, width, streams, sd=0.02, groups=groups)

    def forward(self, tokens: Tensor) -> Tensor:
        """The tokens, each with what it has attended to."""
        members, count, examples, locations, width = tokens.shape
        if self.joint:
            heard = self._attend(tokens.transpose(1, 2).reshape(members, 1, examples, count * locations, width))
            return tokens + heard.reshape(members, examples, count, locations, width).transpose(1, 2)
        grouped = tokens.unflatten(1, (self.groups, -1))
        return (grouped + self._attend(grouped.mean(2))[:, :, None]).flatten(1, 2)

    def _attend(self, tokens: Tensor) -> Tensor:
        # Written out, because the fused kernels' backward pass is not repeatable on a GPU.
        query, key, value = self.query_key_value(normalized(tokens)).chunk(3, -1)
        return self.message(torch.softmax(query @ key.mT / query.shape[-1] ** 0.5, -1) @ value)


def build_exchange(kind: str, problem: Problem, width: int, tokens: int, pathogens: int, streams: Streams) -> nn.Module:
    """The layer that the recipe's `exchange` names."""
    if kind == "none":
        return nn.Identity()
    if not kind.endswith("attention"):
        return FixedExchange(_speaker_weights(kind, problem), width, streams)
    joint = kind == "joint_attention"
    if joint and tokens * len(problem.locations) > MAX_JOINT_TOKENS:
        raise ChromantisError(
            f"joint_attention is limited to {MAX_JOINT_TOKENS} pairs of target and location, and this problem has "
            f"{tokens * len(problem.locations)}. Choose another exchange."
        )
    groups = {"pathogen_attention": pathogens, "target_attention": tokens}.get(kind, 1)
    return Attention(width, groups, streams, joint=joint)


def _speaker_weights(kind: str, problem: Problem) -> Array:
    is_national = np.array(problem.is_national)
    if kind == "national" and is_national.any():
        stratum = Nesting.of(problem).stratum
        return (is_national & (stratum[:, None] == stratum) if problem.strata else is_national[None]).astype(float)
    if kind in ("national", "mean"):
        return np.ones((1, len(is_national)))
    kilometres = _distances(problem)
    np.fill_diagonal(kilometres, np.inf)
    kilometres[:, is_national] = np.inf
    if kind == "neighbours":
        weights = (kilometres.argsort(kind="stable").argsort() < NEIGHBOURS) & np.isfinite(kilometres)
    else:
        weights = np.exp(-kilometres / DECAY_KM)
    # The nation is nowhere in particular, so it listens to every location alike. So does a lone location.
    return np.where((is_national | ~weights.any(axis=1))[:, None], 1.0, weights)


def _distances(problem: Problem) -> Array:
    coordinates = {problem.national or "": (0.0, 0.0)} | problem.coordinates
    places = [problem.strata.place_of(code) for code in problem.locations]
    if lacking := [location for location in places if location not in coordinates]:
        raise ChromantisError(
            f"This exchange needs to know where {lacking[0]} is. Add it to the problem's [coordinates], "
            "or choose another exchange."
        )
    latitude, longitude = np.radians([coordinates[location] for location in places]).T
    points = np.stack([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)])
    return EARTH_RADIUS_KM * np.arccos(np.clip(points.T @ points, -1, 1))
