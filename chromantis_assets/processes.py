"""Telling what a killed process left behind from the work of one that is still running."""

import os
import socket


def this_process() -> str:
    return f"{os.getpid()}@{socket.gethostname()}"


def has_ended(process: str) -> bool:
    """False for a process of another machine, of which nothing is known."""
    import psutil

    number, _, host = process.partition("@")
    if host != socket.gethostname() or not number.isdigit():
        return False
    try:
        return psutil.Process(int(number)).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
