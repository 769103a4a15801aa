"""Arrays that live on the training device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from chromantis_models.core.threads import MOST_THREADS


def as_tensor(values: Any) -> Tensor:
    """A copy of an array as a tensor, with any floats in 32 bits."""
    array = np.array(values, order="C")
    return torch.from_numpy(array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array)


def constant(values: Any) -> Tensor:
    """Assigned to a module, it moves with the module, and is neither trained nor saved."""
    return nn.Buffer(as_tensor(values), persistent=False)


def best_device() -> torch.device:
    """The GPU if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def worker_count(device: torch.device, threads: int) -> int:
    """How many stacks or rounds to work on side by side. A GPU takes one at a time."""
    return 1 if device.type == "cuda" else min(threads, MOST_THREADS)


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
