"""A line of progress every few seconds, for a terminal and a run's log alike."""

import logging
import time

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 5


def show_progress() -> None:
    """Print the progress of long work to standard error."""
    for logger in map(logging.getLogger, ("chromantis_assets", "chromantis_models")):
        if not any(type(handler) is logging.StreamHandler for handler in logger.handlers):
            logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)


class ProgressLog:
    """Logs how far a phase has got, every few seconds at the most."""

    def __init__(self, context: str = "") -> None:
        self.context = context
        self._last_line = time.monotonic()

    def __call__(self, phase: str, done: int, total: int) -> None:
        """Note that `done` of the phase's `total` steps are finished."""
        if time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            log.info("  %s%s %d%%", self.context, phase, 100 * done // total)
