"""One random stream for each member of a stack.

A generator object per member would cost a kernel launch each, and one shared generator would make a member's
draws depend on its neighbours. This is SplitMix64 in tensor arithmetic: a draw is a hash of a counter, so it is
the same on any device and in any stack, and a CUDA graph can replay it.
"""

import hashlib
import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_INCREMENT, _FIRST_MIX, _SECOND_MIX = (
    constant - (1 << 64) for constant in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
_MANTISSA_BITS = 23


class Streams(nn.Module):
    """Random numbers on the device. Each member has a stream that does not depend on its neighbours in the stack."""

    state: Tensor
    increment: Tensor

    def __init__(self, members: Iterable[object], purpose: object) -> None:
        super().__init__()
        hashes = (hashlib.sha256(f"{member}/{purpose}".encode()).digest()[:8] for member in members)
        states = [int.from_bytes(hashed, signed=True) for hashed in hashes]
        self.register_buffer("state", torch.tensor(states), persistent=False)
        # A tensor, because torch.compile folds a plain number into index arithmetic, which may not wrap around.
        self.register_buffer("increment", torch.tensor(_INCREMENT), persistent=False)

    def __len__(self) -> int:
        return len(self.state)

    def uniform(self, *shape: int) -> Tensor:
        """Uniform draws (member, *shape), strictly between 0 and 1."""
        counts = torch.arange(1, math.prod(shape) + 1, device=self.state.device)
        bits = self.state[:, None] + counts * self.increment
        self.state.copy_(bits[:, -1])
        bits = (bits ^ _shift_right(bits, 30)) * _FIRST_MIX
        bits = (bits ^ _shift_right(bits, 27)) * _SECOND_MIX
        top = _shift_right(bits, 64 - _MANTISSA_BITS).float()
        return ((top + 0.5) / (1 << _MANTISSA_BITS)).reshape(len(self), *shape)

    def normal(self, *shape: int) -> Tensor:
        """Standard normal draws (member, *shape)."""
        return math.sqrt(2) * torch.erfinv(2 * self.uniform(*shape) - 1)

    def integers(self, below: int, *shape: int) -> Tensor:
        """Whole numbers (member, *shape) from 0 up to `below`, which is left out."""
        return (self.uniform(*shape) * below).long().clamp(max=below - 1)


def _shift_right(bits: Tensor, places: int) -> Tensor:
    """Without the sign extension of signed integers."""
    return (bits >> places) & ((1 << (64 - places)) - 1)
