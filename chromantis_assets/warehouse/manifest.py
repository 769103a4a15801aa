"""The size and hash of each stored table file, and setting aside the batches that no longer match them."""

import json
import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

from chromantis_assets.storage.files import read_json, write_text
from chromantis_assets.storage.integrity import has_whole_format, sha256

log = logging.getLogger(__name__)


class Manifest:
    """The list of the stored files' sizes and hashes. Only the holder of the ingest lock may change it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "manifest.json"
        remedy = "Delete it, and run `chromantis ingest`"
        self.entries: dict[str, tuple[int, str]] = read_json(self.path, remedy) if self.path.exists() else {}

    def _name(self, file: Path) -> str:
        return f"{file.parent.name}/{file.name}"

    def damaged(self, files: Iterable[Path], *, by_hash: bool = False) -> list[Path]:
        """The listed files that are changed or gone, and those of the unlisted `files` whose format is broken."""
        found = [file for file in files if self._name(file) not in self.entries and not has_whole_format(file)]
        for name, (size, expected) in self.entries.items():
            file = self.folder / name
            if not file.is_file() or file.stat().st_size != size or (by_hash and sha256(file) != expected):
                found.append(file)
        return found

    def add(self, files: Iterable[Path]) -> None:
        """List the files that are not listed yet. An entry is never replaced, so damage stays visible."""
        if new := [file for file in files if self._name(file) not in self.entries]:
            self._save(self.entries | {self._name(file): (file.stat().st_size, sha256(file)) for file in new})

    def set_aside(self, batch: str) -> None:
        """Move a batch's files to `damaged/`, where a backup's tools may still get something out of them."""
        files = sorted(self.folder.glob(f"*/{batch}"), key=lambda file: file.parent.name != "inputs_read")
        kept = self.folder / "damaged" / Path(batch).stem
        log.warning("The batch %s is damaged. It is set aside in %s, and its source is read again", batch, kept)
        kept.mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copy(file, kept / f"{file.parent.name}.parquet")
        for file in files:
            file.unlink()
        self._save({name: entry for name, entry in self.entries.items() if Path(name).name != batch})

    def _save(self, entries: dict[str, tuple[int, str]]) -> None:
        write_text(self.path, json.dumps(entries, indent=0))
        self.entries = entries
