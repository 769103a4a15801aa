"""The check's parts. Each has a process and a time limit of its own, so that a crash or a hang costs only itself."""

import argparse
import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.gpu import agreement, timing
from benchmarks.gpu.cases import BRIEF, simulated_panel
from benchmarks.hardware import describe_hardware
from benchmarks.training import RECIPES
from chromantis_models.engine.tensors import best_device

SECONDS_IN_ALL = 570
SMALL = timing.Size(
    locations=5, seeds=2, seconds=0.1, processes=(1,), recipes=RECIPES[:1], changes=BRIEF | {"width": 16, "seeds": 1}
)


@dataclass(frozen=True)
class Part:
    """Some work that prints its findings, and returns whether all is well."""

    name: str
    work: Callable[[], bool]
    seconds: float  # at the most
    sees_gpu: bool = True

    def passes(self, seconds_left: float | None) -> bool:
        """Do the work in a process of its own, with no limit if `seconds_left` is None.

        The caller must not have used CUDA, which does not survive a fork.
        """
        limit = None if seconds_left is None else max(min(self.seconds, seconds_left), 0)
        process = multiprocessing.get_context("fork").Process(target=self._run)
        process.start()
        try:
            process.join(limit)
            if process.exitcode is None:
                print(f"{self.name}: stopped after {limit:.0f} s; the rest is not measured")
            return process.exitcode == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid or -1, signal.SIGKILL)  # with any workers that it started
            process.kill()
            process.join()

    def _run(self) -> None:
        os.setpgrp()
        if not self.sees_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        notices = _Notices()
        logging.getLogger("chromantis_models.engine").addHandler(notices)
        sys.exit(not self.work() or notices.seen)


class _Notices(logging.StreamHandler):  # type: ignore[type-arg]
    """A fit goes on after a failed capture or compilation. The check must not pass on that."""

    seen = False

    def emit(self, record: logging.LogRecord) -> None:
        self.seen |= record.levelno >= logging.WARNING
        super().emit(record)


def _find_device(*, cpu_will_do: bool) -> bool:
    print(describe_hardware(best_device()))
    if best_device().type == "cpu":
        print("PyTorch finds no GPU." + ("" if cpu_will_do else " To try the check on the CPU, add SMALL=1."))
    return cpu_will_do or best_device().type != "cpu"


def main(scratch: Path, started: float) -> int:
    """Run every part, and return the exit status. `started` is the monotonic time from which the limit counts."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--small", action="store_true", help="a size that a CPU can run; it has no time limits")
    small = parser.parse_args().small
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    size = SMALL if small else timing.Size()

    def passes(part: Part) -> bool:
        return part.passes(None if small else started + SECONDS_IN_ALL - time.monotonic())

    if not passes(Part("Finding the device", partial(_find_device, cpu_will_do=small), 60)):
        return 1
    panel = simulated_panel(size.locations)
    parts = [
        Part("Brief fits on the device", partial(agreement.fit_on_device, panel, size.changes, scratch), 120),
        Part("Comparing with the CPU", partial(agreement.compare_with_cpu, scratch), 90, sees_gpu=False),
        Part("The default", partial(timing.fit_default, panel, size), 120),
        *(Part(name, partial(timing.time_recipe, panel, name, size), 300) for name in size.recipes),
    ]
    failed = [part.name for part in parts if not passes(part)]
    verdict = f"FAILED: {'; '.join(failed)}" if failed else "Passed"
    print(f"{verdict}, in {time.monotonic() - started:.0f} s")
    return int(bool(failed))
