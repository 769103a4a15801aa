"""Arrays that live on the training device."""

import logging
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from chromantis_models.core.exceptions import cause_of
from chromantis_models.core.threads import MOST_THREADS

log = logging.getLogger(__name__)
CPU = torch.device("cpu")
_GPU_TURN = threading.RLock()


def as_tensor(values: Any) -> Tensor:
    """A copy of an array as a tensor, with any floats in 32 bits."""
    array = np.array(values, order="C")
    return torch.from_numpy(array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array)


def constant(values: Any) -> Tensor:
    """Assigned to a module, it moves with the module, and is neither trained nor saved."""
    return nn.Buffer(as_tensor(values), persistent=False)


def best_device() -> torch.device:
    """The GPU if there is one that works, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() and _gpu_works() else "cpu")


@cache
def _gpu_works() -> bool:
    """Torch also counts a GPU that its build has no kernels for, or that another program has to itself."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        log.warning(
            "The GPU cannot be used (%s), so the CPU does the work. Check that it is free, and that this build of "
            "torch supports it.",
            cause_of(error),
        )
        return False
    return True


def worker_count(device: torch.device, threads: int) -> int:
    """How many stacks or rounds to work on side by side. A GPU takes one at a time."""
    return min(threads, MOST_THREADS) if device.type == "cpu" else 1


def turn_on(device: torch.device) -> AbstractContextManager[object]:
    """Threads take turns on a GPU, so that it holds the memory of only one. On a CPU they do not wait."""
    return nullcontext() if device.type == "cpu" else _GPU_TURN


def has_native_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 itself. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def one_thread_per_operation() -> Iterator[int]:
    """Yields how many threads torch would have used.

    These tensors are too small to share out: threads that split one operation spend their time waiting for
    each other, and fifty times as long when another program takes a core. Callers run whole stacks side by side.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)
