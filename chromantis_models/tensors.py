"""Arrays that live on the training device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def as_tensor(values: Any) -> Tensor:
    array = np.array(values, order="C")
    return torch.from_numpy(array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array)


def constant(values: Any) -> Tensor:
    """Assigned to a module, it moves with the module, and is neither trained nor saved."""
    return nn.Buffer(as_tensor(values), persistent=False)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
