import os
import platform
import re
from pathlib import Path

import torch


def describe_hardware(device: torch.device) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    gpu = f"{torch.cuda.get_device_name(device)}; " if device.type == "cuda" else ""
    return f"{gpu}{os.cpu_count()} cores of {named[1] if named else platform.machine()}; torch {torch.__version__}"
