"""Reading the optional web services, beside the hubs. Whatever goes wrong with one becomes a notice."""

import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Event, Thread

from chromantis_assets.sources.batch import Batch
from chromantis_assets.sources.declared import Delphi, Socrata
from chromantis_assets.sources.delphi import ingest_delphi
from chromantis_assets.sources.service import Client, ServiceDown, Unavailable
from chromantis_assets.sources.socrata import ingest_socrata

log = logging.getLogger(__name__)

Reader = Callable[[Client, Batch], None]


class ServiceReading(Thread):
    """A thread that fills one batch for each of a service's sources. A failed ingest does not wait for it."""

    def __init__(self, service: Socrata | Delphi, signals: list[str], new_batch: Callable[..., Batch]) -> None:
        super().__init__(daemon=True)
        self.service, self.cancelled = service, Event()
        wanted = {source.name for source in service.sources if source.enabled and set(source.signals) & set(signals)}
        self._readers = {name: reader for name, reader in _readers(service).items() if name in wanted}
        self._new_batch = partial(new_batch, partial=isinstance(service, Delphi))
        self.batches = {name: self._new_batch(name) for name in self._readers}

    def run(self) -> None:
        """Read the sources in turn. Once the service is down, each that is left gets a notice."""
        waiting = list(self._readers)
        try:
            with closing(Client(self.service, self.cancelled)) as client:
                while waiting and not self.cancelled.is_set():
                    self._read(waiting[0], client)
                    waiting.pop(0)
        except Exception as error:  # also a proxy or certificate setting that httpx refuses
            for name in waiting:
                self._notify(name, str(error))

    def _read(self, name: str, client: Client) -> None:
        log.info("Reading %s", name)
        client.is_first_load = not self.batches[name].already_read
        try:
            self._readers[name](client, self.batches[name])
        except ServiceDown as error:
            raise ServiceDown(client.without_token(str(error))) from None
        except Unavailable as error:
            self._notify(name, client.without_token(str(error)))
        except Exception as error:  # a reply that no reader foresaw must not cost the user the hubs' data
            self.batches[name] = self._new_batch(name)
            self._notify(name, client.without_token(f"its reply was not understood ({type(error).__name__}: {error})"))

    def _notify(self, name: str, reason: str) -> None:
        self.batches[name].summary.notices.append(f"{name} was not read: {reason}. The next ingest tries again.")


def _readers(service: Socrata | Delphi) -> dict[str, Reader]:
    if isinstance(service, Socrata):
        return {s.name: partial(ingest_socrata, s, page_rows=service.page_rows) for s in service.sources}
    return {s.name: partial(ingest_delphi, s, paged=service.paged) for s in service.sources}
