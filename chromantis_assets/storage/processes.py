"""Telling live processes from dead ones, and ending a process with all that it started."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

GRACE_SECONDS = 5
CLOCK_SLACK_SECONDS = 30  # a process's start is reckoned from the boot, and moves when the clock is set


def this_process() -> str:
    """This process as `pid@host`, the form that `has_ended` takes."""
    return f"{os.getpid()}@{socket.gethostname()}"


def has_ended(process: str) -> bool:
    """Whether a `pid@host` is known to be dead, which one of another machine never is."""
    import psutil

    number, _, host = process.partition("@")
    if host != socket.gethostname() or not number.isdigit():
        return False
    try:
        return psutil.Process(int(number)).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def running_since(number: int, timestamp: float) -> "psutil.Process | None":
    """The live process that had this id at that time. A later one may have been given the same id."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(number)
        if _is_live(process) and process.create_time() <= timestamp + CLOCK_SLACK_SECONDS:
            return process
    return None


def family_of(process: "psutil.Process") -> set["psutil.Process"]:
    """The process and its descendants."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        return {process, *process.children(recursive=True)}
    return set()


def stop(processes: Iterable["psutil.Process"]) -> None:
    """Ask the processes to end, and kill those that are still there after a few seconds."""
    import psutil

    left = set(processes)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        left = {member for process in left for member in family_of(process)}
        for process in left:
            with suppress(psutil.NoSuchProcess):
                end(process)
        until = time.monotonic() + GRACE_SECONDS
        while (left := set(filter(_is_live, left))) and time.monotonic() < until:
            time.sleep(0.05)


def supervise(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run a server until it ends or a signal comes, and leave none of its descendants. Returns the exit status."""
    import psutil

    received: list[int] = []
    # A shell starts `command &` with SIGINT ignored, which a child would inherit. An ignored SIGHUP is nohup's wish.
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, *hangup):
        signal.signal(number, lambda number, _: received.append(number))
    with subprocess.Popen(command, env=environment) as server:
        root = psutil.Process(server.pid)
        family = {root}
        while not received and server.poll() is None:
            # Remembered as they appear, because orphans can no longer be found through their parents.
            family = set(filter(_is_live, family)) | family_of(root)
            time.sleep(0.5)
        stop(family)
    return 0 if received else server.returncode


def _is_live(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
