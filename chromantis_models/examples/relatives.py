"""The series that each series learns from, as tensors for the features."""

import numpy as np
import torch
from torch import Tensor, nn

from chromantis_models.core.nesting import NONE, Nesting
from chromantis_models.core.problem import Problem
from chromantis_models.engine.tensors import constant


class Relatives(nn.Module):
    """Positions and masks over the location axis. As a module, they move to a network's device with it."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        nesting, own = Nesting.of(problem), np.arange(len(problem.locations))
        self.is_nested = bool(problem.strata or problem.within)
        self.is_national = constant(np.array(problem.is_national))
        self.is_state = constant(~nesting.is_local & ~np.array(problem.is_national))
        self.parent = constant(np.where(nesting.parent == NONE, own, nesting.parent))
        # A local area's state, or a stratum's total; any other series stands for itself.
        around = np.where(nesting.is_local, nesting.parent, nesting.total)
        self.around = constant(np.where(around == NONE, own, around))
        self.stratum = constant(nesting.stratum)
        self.members = constant(np.eye(nesting.stratum.max() + 1)[nesting.stratum])  # (location, stratum)

    def sum_in_stratum(self, values: Tensor) -> Tensor:
        """For values (member, example, location, ...), the sum over the series of each one's stratum."""
        if self.members.shape[1] == 1:
            return values.sum(2, keepdim=True)
        with torch.autocast(values.device.type, enabled=False):
            return torch.einsum("mel...,ls->mes...", values.float(), self.members).index_select(2, self.stratum)
