"""The one training loop: any number of members, on a CPU or a GPU."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from chromantis_models.engine import compiling
from chromantis_models.engine.graphs import Replay
from chromantis_models.engine.optimizer import Schedule, StackedAdamW
from chromantis_models.engine.tensors import has_native_bfloat16


class Trainer:
    """The training loop of a stack, on a CPU or a GPU.

    `loss` draws its own batch on the device and returns one value for each member. A step never reads a value back from
    the device, so on a GPU it is captured once as a CUDA graph and replayed. If capturing or compiling fails, the
    training goes on without.
    """

    def __init__(
        self,
        network: nn.Module,
        loss: Callable[[], Tensor],
        schedules: Sequence[Schedule],
        *,
        bfloat16: bool | None = None,
    ) -> None:
        self.loss = loss
        self.optimizer = StackedAdamW(network, schedules)
        self.device = self.optimizer.weights.device
        self.on_gpu = self.device.type == "cuda"
        self.is_compiled = compiling.should_compile(self.device, sum(schedule.steps for schedule in schedules))
        self.bfloat16 = has_native_bfloat16(self.device) if bfloat16 is None else bfloat16
        self.steps_done = 0
        self.losses = torch.zeros(self.optimizer.steps, len(schedules), device=self.device)
        self.columns = torch.arange(len(schedules), device=self.device)  # of `losses`, for each member in the network
        self._counter = torch.zeros(1, dtype=torch.long, device=self.device)
        self._replay = Replay(self.device) if self.on_gpu else None

    def run(self, steps: int) -> None:
        """Take that many further steps, or as many as are left."""
        for _ in range(min(steps, self.optimizer.steps - self.steps_done)):
            try:
                self._advance()
            except Exception as error:
                if not self.is_compiled:
                    raise
                self.is_compiled = False
                self._forget_graph()
                self._advance()  # a fault of the step's own is raised again here
                compiling.report_failure(error)
            self.steps_done += 1
        if self._replay:
            self._replay.wait()

    def narrow_to(self, rows: Tensor) -> None:
        """Take all other members out of the network. `loss` has to leave them out from now on."""
        self.optimizer.narrow_to(rows)
        self.columns = self.columns[rows]
        self._forget_graph()

    def precision(self) -> torch.autocast:
        """The context in which the forward pass runs: bfloat16 where that is quicker."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def step(self) -> None:
        """One update of every member. It never waits for the host, so a GPU can replay it as a graph."""
        with self.precision():
            loss = compiling.compiled(self.loss) if self.is_compiled else self.loss()
        self.optimizer.update(loss, self._counter)
        self.losses[self._counter, self.columns] = loss.detach()
        self._counter += 1

    def _advance(self) -> None:
        if self._replay:
            self._replay.take(self.step)
        else:
            self.step()

    def _forget_graph(self) -> None:
        if self._replay:
            self._replay.forget()
