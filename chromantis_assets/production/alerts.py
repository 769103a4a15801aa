"""Telling the team at once: a line in the log, and a JSON POST to their webhook."""

import html
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from typing import NamedTuple

from chromantis_assets.storage.files import digest, write_text
from chromantis_assets.storage.home import Home

log = logging.getLogger(__name__)
WEBHOOK_VARIABLE = "CHROMANTIS_WEBHOOK"
TIMEOUT_SECONDS = 10


class Alert(NamedTuple):
    """What the team is told."""

    kind: str
    message: str


_collected: ContextVar[list[Alert] | None] = ContextVar("collected_alerts", default=None)


@contextmanager
def collected_alerts() -> Iterator[list[Alert]]:
    """Yields a list that gets each alert raised within, once. None is sent, logged or marked as sent."""
    alerts: list[Alert] = []
    token = _collected.set(alerts)
    try:
        yield alerts
    finally:
        _collected.reset(token)


def webhook_address(home: Home) -> str | None:
    """Where alerts go. It is a secret."""
    configured = home.legible_settings.production.webhook
    return os.environ.get(WEBHOOK_VARIABLE) or (configured.get_secret_value() if configured else None)


def alert(home: Home, kind: str, reference_date: date, message: str) -> bool:
    """Each message is delivered once. One that could not be is tried again when it is next raised.

    Never raises, and never logs the webhook's address, which is a secret.
    """
    import httpx

    if (collected := _collected.get()) is not None:
        if Alert(kind, message) not in collected:
            collected.append(Alert(kind, message))
        return True
    settings = home.legible_settings
    sent = home.paths.sent_alerts / f"{reference_date}-{kind}-{digest(message)}.txt"
    if sent.exists():
        return True
    log.warning("Alert: %s", message)
    if not (url := webhook_address(home)):
        return False
    # Chat services read <...> in `text` as a link or a mention.
    sender = "Chromantis (simulated)" if settings.simulated else "Chromantis"
    text = html.escape(f"{sender}, round {reference_date}: {message}", quote=False)
    fields = {"text": text, "kind": kind, "reference_date": str(reference_date), "message": message}
    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each address
    try:
        httpx.post(url, json=fields, timeout=TIMEOUT_SECONDS).raise_for_status()
        write_text(sent, message)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        log.warning("The alert did not reach the webhook (%s). Check its address.", cause)
        return False
    return True
