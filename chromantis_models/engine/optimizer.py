"""AdamW for a stack. Torch's optimisers have one learning rate and one clipping norm for each tensor, where
each member of a stack needs its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from chromantis_models.core.panel import Array
from chromantis_models.engine.tensors import as_tensor

BETAS = (0.9, 0.999)
EPSILON = 1e-8
WARM_UP_SHARE = 0.03


@dataclass(frozen=True)
class Schedule:
    """One member's length of training, learning rate and regularisation."""

    steps: int  # after which the member stands still while others train on
    rate: float
    decays: bool = False
    weight_decay: float = 0.0
    gradient_clip: float = 1.0

    def rates(self, steps: int) -> Array:
        """The learning rate in each of the stack's steps; zero once the member has finished."""
        done = np.arange(steps) / max(self.steps, 1)
        shape = np.minimum((done + 1 / max(self.steps, 1)) / WARM_UP_SHARE, 1 - done) if self.decays else 1.0
        return self.rate * shape * (done < 1) * (self.steps > 0)


class StackedAdamW:
    """AdamW with gradient clipping, for members that each have a schedule of their own."""

    def __init__(self, network: nn.Module, schedules: Sequence[Schedule]) -> None:
        self.parameters = list(network.parameters())
        self.hold(torch.cat([parameter.detach().flatten(1) for parameter in self.parameters], 1))
        self.mean, self.mean_square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)

        self.steps = max(1, *(schedule.steps for schedule in schedules))
        rates = np.stack([schedule.rates(self.steps) for schedule in schedules], 1)
        first_bias, second_bias = (1 - beta ** np.arange(1, self.steps + 1)[:, None] for beta in BETAS)
        decay = 1 - rates * [schedule.weight_decay for schedule in schedules]
        by_step = np.broadcast_arrays(rates * np.sqrt(second_bias) / first_bias, EPSILON * np.sqrt(second_bias), decay)
        self.by_step = as_tensor(np.stack(by_step, 1)[..., None]).to(self.weights.device)
        self.clip = as_tensor([[float(schedule.gradient_clip)] for schedule in schedules]).to(self.weights.device)

    def hold(self, weights: Tensor) -> None:
        """The parameters become views of one (member, weight) table, so that an update is a handful of kernels."""
        self.weights = weights
        sizes = [parameter[0].numel() for parameter in self.parameters]
        for parameter, view in zip(self.parameters, weights.split(sizes, 1), strict=True):
            parameter.data = view.view(len(weights), *parameter.shape[1:])

    def narrow_to(self, rows: Tensor) -> None:
        """Go on with only those members."""
        self.hold(self.weights[rows])
        self.mean, self.mean_square, self.clip = self.mean[rows], self.mean_square[rows], self.clip[rows]
        self.by_step = self.by_step[:, :, rows]

    def update(self, loss: Tensor, step: Tensor) -> None:
        """Take one step. `loss` has one value for each member; `step` is a one-element counter on the device."""
        gradients = torch.autograd.grad(loss.sum(), self.parameters)
        gradient = torch.cat([part.flatten(1) for part in gradients], 1)
        gradient *= (self.clip / (torch.linalg.vector_norm(gradient, dim=1, keepdim=True) + 1e-6)).clamp(max=1)
        rate, epsilon, decay = self.by_step.index_select(0, step)[0]
        self.mean.lerp_(gradient, 1 - BETAS[0])
        self.mean_square.lerp_(gradient.square_(), 1 - BETAS[1])
        direction = self.mean / self.mean_square.sqrt().add_(epsilon)
        self.weights.mul_(decay).addcmul_(direction, rate, value=-1)
