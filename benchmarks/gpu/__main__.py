"""Supplies the packages that a bare machine lacks, and runs the check."""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.gpu import wheels

started = time.monotonic()
with tempfile.TemporaryDirectory() as scratch:
    wheels.supply(Path(scratch) / "packages")
    from benchmarks.gpu.check import main

    sys.exit(main(Path(scratch), started))
