"""Whether stored files are still as they were written."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import safetensors

from chromantis_assets.storage.files import discard

log = logging.getLogger(__name__)
HASHES = "hashes.json"
# How a whole file ends, which a truncated one does not.
ENDINGS = {".parquet": b"PAR1", ".txt": b"pandas_categorical:null"}


def sha256(path: Path) -> str:
    """The SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hashes_of(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file in a folder by its name, but for the file of hashes itself."""
    return {file.name: sha256(file) for file in sorted(folder.iterdir()) if file.name != HASHES}


def record_hashes(folder: Path) -> None:
    """Write a folder's hashes into it, for `damaged_files` to check later."""
    (folder / HASHES).write_text(json.dumps(hashes_of(folder), indent=1), encoding="utf-8")


def changed_files(folder: Path, hashes: dict[str, str]) -> Iterator[Path]:
    """The files that `hashes` names which are gone from the folder, or have other content."""
    for name, expected in hashes.items():
        if not (folder / name).is_file() or sha256(folder / name) != expected:
            yield folder / name


def damaged_files(path: Path) -> list[Path]:
    """The damaged files of a file or a folder: by its hashes if it has any, and otherwise by their format."""
    if not path.is_dir():
        return [] if has_whole_format(path) else [path]
    if (path / HASHES).exists() and has_whole_format(path / HASHES):
        return list(changed_files(path, json.loads((path / HASHES).read_bytes())))
    return [file for file in path.iterdir() if not has_whole_format(file)]


def has_whole_format(file: Path) -> bool:
    """Whether a file parses or ends as its kind should, which a truncated one does not. Other kinds pass."""
    try:
        if ending := ENDINGS.get(file.suffix):
            with file.open("rb") as opened:
                opened.seek(max(os.fstat(opened.fileno()).st_size - 2 * len(ending), 0))
                return opened.read().rstrip().endswith(ending)
        if file.suffix == ".json":
            json.loads(file.read_bytes())
        elif file.suffix == ".safetensors":
            safetensors.safe_open(file, "numpy")
    except (ValueError, FileNotFoundError, safetensors.SafetensorError):
        return False
    return True


def is_stored(path: Path) -> bool:
    """Whether a result that can be made again is there and sound. A damaged one is removed."""
    try:
        states = (file.stat() for file in (sorted(path.iterdir()) if path.is_dir() else [path]))
        damaged = _damaged_in_state(path, tuple((state.st_size, state.st_mtime_ns) for state in states))
    except FileNotFoundError:
        return False
    if damaged:
        log.warning("%s is damaged, and will be made again", damaged[0])
        discard(path)
    return not damaged


@lru_cache(maxsize=100_000)
def _damaged_in_state(path: Path, state: object) -> list[Path]:
    return damaged_files(path)
