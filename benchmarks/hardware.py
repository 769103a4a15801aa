"""The machine that a benchmark ran on, to print beside its figures."""

import os
import platform
import re
from pathlib import Path

import torch

from chromantis_models.engine.tensors import best_device


def describe_hardware(device: torch.device) -> str:
    """One line with the GPU if the device is one, the processor and torch's version."""
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    gpu = f"{torch.cuda.get_device_name(device)}; " if device.type == "cuda" else ""
    return f"{gpu}{os.cpu_count()} cores of {named[1] if named else platform.machine()}; torch {torch.__version__}"


if __name__ == "__main__":
    print(describe_hardware(best_device()))
