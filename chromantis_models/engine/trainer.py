"""The one training loop: any number of members, on a CPU or a GPU."""

import os
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from chromantis_models.engine.optimizer import Schedule, StackedAdamW
from chromantis_models.engine.tensors import has_native_bfloat16

EAGER_STEPS_BEFORE_CAPTURE = 3
# Compiling takes about a minute for each shape and needs a C++ compiler, so it pays only in long runs.
COMPILE = "CHROMANTIS_COMPILE"


class Trainer:
    """The training loop of a stack, on a CPU or a GPU.

    `loss` draws its own batch on the device and returns one value for each member. A step never reads a value back from
    the device, so on a GPU it is captured once as a CUDA graph and replayed.
    """

    def __init__(
        self,
        network: nn.Module,
        loss: Callable[[], Tensor],
        schedules: Sequence[Schedule],
        *,
        bfloat16: bool | None = None,
    ) -> None:
        self.is_compiled = os.environ.get(COMPILE) == "1"
        self.loss = torch.compile(loss, fullgraph=True, dynamic=False) if self.is_compiled else loss
        self.optimizer = StackedAdamW(network, schedules)
        self.device = self.optimizer.weights.device
        self.on_gpu = self.device.type == "cuda"
        self.bfloat16 = has_native_bfloat16(self.device) if bfloat16 is None else bfloat16
        self.steps_done = 0
        self.losses = torch.zeros(self.optimizer.steps, len(schedules), device=self.device)
        self.columns = torch.arange(len(schedules), device=self.device)  # of `losses`, for each member in the network
        self._counter = torch.zeros(1, dtype=torch.long, device=self.device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._capture_at = EAGER_STEPS_BEFORE_CAPTURE

    def run(self, steps: int) -> None:
        """Take that many further steps, or as many as are left."""
        for _ in range(min(steps, self.optimizer.steps - self.steps_done)):
            if self.on_gpu:
                self._step_on_gpu()
            else:
                self.step()
            self.steps_done += 1

    def narrow_to(self, rows: Tensor) -> None:
        """Take all other members out of the network. `loss` has to leave them out from now on."""
        self.optimizer.narrow_to(rows)
        self.columns = self.columns[rows]
        self._graph, self._capture_at = None, self.steps_done + EAGER_STEPS_BEFORE_CAPTURE

    def precision(self) -> torch.autocast:
        """The context in which the forward pass runs: bfloat16 where that is quicker."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def step(self) -> None:
        """One update of every member. It never waits for the host, so a GPU can replay it as a graph."""
        with self.precision():
            loss = self.loss()
        self.optimizer.update(loss, self._counter)
        self.losses[self._counter, self.columns] = loss.detach()
        self._counter += 1

    def _step_on_gpu(self) -> None:
        if self.steps_done < self._capture_at:
            # Libraries set themselves up on first use, which a capture forbids; torch asks for a side stream.
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self.step()
            torch.cuda.current_stream().wait_stream(side)
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self.step()
        self._graph.replay()
