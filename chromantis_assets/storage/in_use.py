"""The lock that keeps `prune` apart from all work on a home's stored results. It ends with its process."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from chromantis_assets.storage.home import Home

log = logging.getLogger(__name__)


@contextmanager
def in_use(home: Home) -> Iterator[None]:
    """Within this, nothing is pruned. Any number of processes may be within it, and it nests."""
    with ExitStack() as stack:
        with suppress(OSError):  # where the home is absent or read-only, or has no locks, `alone` fails too
            stack.enter_context(_locked(home, fcntl.LOCK_SH, "Waiting for `chromantis prune` to finish"))
        yield


@contextmanager
def alone(home: Home) -> Iterator[None]:
    """Waits until nobody has the home `in_use`, and keeps them out meanwhile."""
    with _locked(home, fcntl.LOCK_EX, "Waiting for another command to finish"):
        yield


@contextmanager
def _locked(home: Home, kind: int, waiting: str) -> Iterator[None]:
    with home.paths.use_lock.open("a+b") as file:
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("%s", waiting)
            fcntl.flock(file, kind)
        yield
