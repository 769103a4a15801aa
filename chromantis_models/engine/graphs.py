"""Replaying a training step as a CUDA graph, which saves launching its hundreds of small kernels one by one."""

import gc
import logging
from collections.abc import Callable

import torch

from chromantis_models.core.exceptions import cause_of

log = logging.getLogger(__name__)
EAGER_STEPS_BEFORE_CAPTURE = 3  # libraries set themselves up on first use, which a capture forbids


class Replay:
    """Takes a step on a GPU: eagerly at first, and then as a graph. If the capture fails, it stays eager."""

    # A failed capture can leave torch's allocator unfit for another, so the whole process gives up.
    has_failed = False

    def __init__(self, device: torch.device) -> None:
        # Memory and cuBLAS's workspace belong to a stream, so the eager steps use that of the capture.
        self._stream = torch.cuda.Stream(device)
        self.forget()

    def forget(self) -> None:
        """Start anew. A graph holds the addresses of its tensors, so it is void once any is replaced."""
        self._graph: torch.cuda.CUDAGraph | None = None
        self._eager_steps = 0

    def take(self, step: Callable[[], None]) -> None:
        """Take exactly one step."""
        if self._graph is None and self._eager_steps == EAGER_STEPS_BEFORE_CAPTURE and not Replay.has_failed:
            self._capture(step)
        if self._graph is not None:
            self._graph.replay()
        elif Replay.has_failed:
            step()
        else:
            self._warm_up(step)

    def wait(self) -> None:
        """Wait until the steps are done, and not only queued."""
        torch.cuda.current_stream(self._stream.device).synchronize()

    def _warm_up(self, step: Callable[[], None]) -> None:
        main = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(main)
        try:
            with torch.cuda.stream(self._stream):
                step()
        finally:
            main.wait_stream(self._stream)
        self._eager_steps += 1

    def _capture(self, step: Callable[[], None]) -> None:
        """A capture only records, so one that fails has changed no weight and used no random number."""
        collects = gc.isenabled()
        gc.disable()  # freeing an earlier trainer's graph would spoil this capture
        try:
            graph = torch.cuda.CUDAGraph()
            # The outer context restores the stream after a failure, which `graph` does not. Other threads, such as
            # those that fit other families, stay free to use the GPU.
            with (
                torch.cuda.stream(self._stream),
                torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"),
            ):
                step()
            self._graph = graph
        except Exception as error:
            Replay.has_failed = True
            first = error.__context__  # ending a spoilt capture raises a second error, which names no cause
            log.warning(
                "The training step could not be captured as a CUDA graph (%s). Training goes on eagerly, "
                "which is slower.",
                cause_of(first if isinstance(first, Exception) else error),
            )
        finally:
            if collects:
                gc.enable()
