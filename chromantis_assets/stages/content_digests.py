"""Digests of contents that take seconds to build, kept so that naming a finished result builds nothing."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

import chromantis_assets
from chromantis_assets.stages.names import model_code_digest
from chromantis_assets.storage.files import digest, write_text
from chromantis_assets.storage.integrity import is_stored
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import SQL_FOLDERS


class ContentDigests:
    """Digests that hold for one state of a home and one version of the code. After any change they are worked out
    again, and a result whose inputs come out the same keeps its name."""

    def __init__(self, archive: Archive, state: str) -> None:
        self._folder, self._state = archive.derived / "digests", state
        self._known: dict[str, str] = {}

    def of(self, subject: object, work_out: Callable[[], str]) -> str:
        """The digest that `work_out` gives. The text of `subject` must tell it from every other in this state."""
        name = digest(subject, self._state, code_digest())
        if name not in self._known:
            file = self._folder / f"{name}.json"
            if not is_stored(file):
                write_text(file, json.dumps(work_out()))
            self._known[name] = json.loads(file.read_bytes())
        return self._known[name]


@cache
def code_digest() -> str:
    """The digest of both packages and their queries, as they are installed."""
    package = Path(chromantis_assets.__file__).parent
    queries = (file for folder in SQL_FOLDERS for file in folder.glob("*.sql"))
    files = sorted([*package.rglob("*.py"), *package.rglob("*.toml"), *queries])
    return digest(model_code_digest(), *(file.read_text(encoding="utf-8") for file in files))
