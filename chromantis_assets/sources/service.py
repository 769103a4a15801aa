"""Requests to a web service: time-outs, retries, rate limits, and a token that is never shown."""

import json
import logging
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from threading import Event
from typing import Generic, TypeVar

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from chromantis_assets.sources.declared import Service
from chromantis_models.core.exceptions import ChromantisError

log = logging.getLogger(__name__)

ATTEMPTS = 3  # after a fault; being asked to wait is limited by time alone
CONNECT_SECONDS = 10
TIME_OUTS_PER_DOWNLOAD = 15  # a reply that trickles in is given up after this many times the time-out
ANNOUNCED_WAIT_SECONDS = 5

Body = TypeVar("Body")


class Unavailable(ChromantisError):
    """One source cannot be read now. The message is a clause, such as "the service answered 404"."""


class ServiceDown(Unavailable):
    """A whole service cannot be read now, so that asking for its other sources would only cost time."""


class _Again(Exception):
    def __init__(self, failure: Unavailable, wait: float | None = None) -> None:
        """`wait` is set when nothing is broken, and the service asks for patience."""
        self.failure, self.wait = failure, wait


@dataclass(frozen=True)
class Reply(Generic[Body]):
    """A service's parsed answer, with the address of its next page if it has one."""

    body: Body
    next_page: httpx.URL | None


class Client:
    """A connection to one web service, which retries within the service's limits on waiting."""

    def __init__(self, service: Service, cancelled: Event) -> None:
        self.service = service
        self.is_first_load = False
        self._cancelled = cancelled
        self._waited = 0.0
        self._token = os.environ.get(service.token_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", self._token):
            raise ServiceDown(f"{service.token_variable} holds characters that no token has; correct or unset it")
        self._base = httpx.URL(service.url.rstrip("/") + "/")
        # Redirects are not followed, as they would carry the token's header to any host.
        self._http = httpx.Client(
            headers={"User-Agent": "chromantis"} | ({service.token_header: self._token} if self._token else {}),
            timeout=httpx.Timeout(service.timeout_seconds, connect=min(CONNECT_SECONDS, service.timeout_seconds)),
        )

    def close(self) -> None:
        """Close the open connections."""
        self._http.close()

    def without_token(self, text: str) -> str:
        """A service may quote the request in its answer."""
        return text.replace(self._token, "[token]") if self._token else text

    def url(self, path: str, parameters: Mapping[str, str | int] | None = None) -> httpx.URL:
        """The address of a path under the service's own, with a query."""
        return self._base.join(path).copy_merge_params(parameters or {})

    def get(self, url: httpx.URL, parse: Callable[[bytes], Body]) -> Reply[Body]:
        """The parsed reply to a request. `parse` raises ValueError for a broken body, which is asked for again."""
        retrying = Retrying(
            retry=retry_if_exception_type(_Again),
            wait=self._wait,
            stop=self._gives_up,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(self._attempt, url, parse)
        except _Again as again:
            raise again.failure from None

    def _attempt(self, url: httpx.URL, parse: Callable[[bytes], Body]) -> Reply[Body]:
        try:
            with self._http.stream("GET", url) as response:
                content = self._download(response)
        except httpx.TimeoutException:
            raise _Again(ServiceDown(f"{url.host} did not answer in time")) from None
        except (httpx.ConnectError, httpx.ProxyError) as error:
            raise _Again(ServiceDown(f"{url.host} cannot be reached ({error})")) from None
        except httpx.RequestError:
            raise _Again(Unavailable(f"the reply of {url.host} broke off")) from None
        self._check_status(response, content)
        try:
            return Reply(parse(content), self._next_page(response))
        except ValueError:
            raise _Again(Unavailable(f"the reply of {url.host} is cut short, or is not data")) from None

    def _download(self, response: httpx.Response) -> bytes:
        allowed = TIME_OUTS_PER_DOWNLOAD * self.service.timeout_seconds
        began, parts = time.monotonic(), []
        for part in response.iter_bytes():
            if self._cancelled.is_set() or time.monotonic() - began > allowed:
                raise ServiceDown(f"the reply of {response.url.host} was not whole after {allowed:.0f} seconds")
            parts.append(part)
        return b"".join(parts)

    def _check_status(self, response: httpx.Response, content: bytes) -> None:
        status, host, variable = response.status_code, response.url.host, self.service.token_variable
        if status == HTTPStatus.OK:
            return
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            advice = "" if self._token else f"; a token in {variable} raises it"
            raise _Again(ServiceDown(f"the rate limit of {host} is used up{advice}"), _retry_after(response))
        if status == HTTPStatus.ACCEPTED:
            raise _Again(Unavailable(f"{host} is still preparing the data"), _retry_after(response))
        answer = f"{host} answered {status}{self._explanation(content)}"
        if response.is_server_error or status == HTTPStatus.REQUEST_TIMEOUT:
            raise _Again(Unavailable(answer), _retry_after(response) or None)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            answer += f"; correct or unset {variable}" if self._token else f"; it may need a token in {variable}"
        elif response.is_redirect:
            answer += "; give its new url in sources.toml"
        raise Unavailable(answer)

    def _explanation(self, content: bytes) -> str:
        with suppress(ValueError, AttributeError):
            error = json.loads(content)
            if said := error.get("message") or error.get("detail"):
                return f" ({self.without_token(str(said))[:200]!r})"
        return ""

    def _next_page(self, response: httpx.Response) -> httpx.URL | None:
        if not (link := response.links.get("next")):
            return None
        url = response.url.join(link["url"])
        if (url.scheme, url.netloc) != (self._base.scheme, self._base.netloc):
            raise Unavailable(f"{self._base.host} puts its next page on another host, {url.host}")
        return url.copy_remove_param(self.service.token_header)  # httpx logs each URL

    def _wait(self, state: RetryCallState) -> float:
        return max(_asked_wait(state) or 0, self.service.first_retry_seconds * 2 ** (state.attempt_number - 1))

    def _gives_up(self, state: RetryCallState) -> bool:
        """At once, if the wait would be longer than we are willing to sit out."""
        service = self.service
        patience = service.first_load_wait_seconds if self.is_first_load else service.update_wait_seconds
        if self._waited + self._wait(state) > patience:
            return True
        is_spent = state.attempt_number >= ATTEMPTS or (state.seconds_since_start or 0) >= service.timeout_seconds
        return is_spent and _asked_wait(state) is None

    def _sleep(self, seconds: float) -> None:
        if seconds >= ANNOUNCED_WAIT_SECONDS:
            log.info("Waiting %.0f seconds for %s", seconds, self._base.host)
        self._waited += seconds
        if self._cancelled.wait(seconds):
            raise ServiceDown("the ingest was stopped")


def _asked_wait(state: RetryCallState) -> float | None:
    again = state.outcome.exception() if state.outcome else None
    return again.wait if isinstance(again, _Again) else None


def _retry_after(response: httpx.Response) -> float:
    """The header gives seconds, or a time."""
    text = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(text))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(text).timestamp() - time.time())
    return 0
