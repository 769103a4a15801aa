"""Compiling a training step's loss, which fuses its small kernels, and when that is worth the wait."""

import logging
import os
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from chromantis_models.core.exceptions import ChromantisError, cause_of

log = logging.getLogger(__name__)
COMPILE = "CHROMANTIS_COMPILE"
# Compiling takes about a minute for each shape, so it pays only in long runs. See docs/reference/gpu.md.
STEPS_WORTH_COMPILING = 250_000
MOST_SHAPES = 256  # torch's own limit is eight, which a study soon passes


def should_compile(device: torch.device, network_steps: int) -> bool:
    """Whether to compile a stack whose members are to take that many steps between them."""
    asked = os.environ.get(COMPILE, "")
    if asked not in ("", "0", "1"):
        raise ChromantisError(f"{COMPILE} is {asked!r}. Set it to 1 or 0, or unset it to compile only long GPU runs.")
    return asked == "1" if asked else device.type == "cuda" and network_steps >= STEPS_WORTH_COMPILING


def compiled(loss: Callable[[], Tensor]) -> Tensor:
    """The value of `loss`, from code that is compiled once for each shape."""
    with torch.compiler.config.patch(recompile_limit=MOST_SHAPES):  # type: ignore[attr-defined]
        return _compiled_call()(loss)


def report_failure(error: Exception) -> None:
    """Say that compiling failed, once for each cause."""
    _warn(cause_of(error))


@cache
def _compiled_call() -> Callable[[Callable[[], Tensor]], Tensor]:
    return torch.compile(lambda loss: loss(), fullgraph=True, dynamic=False)


@cache
def _warn(cause: str) -> None:
    log.warning(
        "The training step could not be compiled (%s). Training goes on eagerly, which is slower. "
        "Install a C and C++ compiler if there is none, or set %s=0.",
        cause,
        COMPILE,
    )
