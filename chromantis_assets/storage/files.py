"""Writes that readers see whole or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from chromantis_assets.storage.processes import has_ended, this_process
from chromantis_models.core.exceptions import ChromantisError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary name for a file or folder, and renames it to `path` on success.

    A file replaces the one before it. A folder does not: folders are named by their content's inputs,
    so one that another process finished first is as good as ours.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path.parent)
    temporary = temporary_name(path)
    try:
        yield temporary
        for file in temporary.iterdir() if temporary.is_dir() else [temporary]:
            if file.is_file():
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
        try:
            temporary.replace(path)
        except OSError:
            if not (temporary.is_dir() and path.is_dir()):
                raise
    finally:
        remove(temporary)


def temporary_name(path: Path) -> Path:
    """A hidden, unique name beside `path`. It names this process, so that what a dead one left is known."""
    return path.with_name(f".{uuid.uuid4().hex[:12]}-{this_process()}.tmp")


def remove(path: Path) -> None:
    """Delete a file or a whole folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Delete a file or a folder, if it is there, so that no reader ever finds half of it."""
    with suppress(FileNotFoundError):
        remove(path.rename(temporary_name(path)))


@cache
def _remove_abandoned(folder: Path) -> None:
    """What killed processes were writing, once for each folder. DuckDB adds suffixes of its own."""
    for path in folder.glob(".*@*.tmp*"):
        if has_ended(path.name.partition("-")[2].rpartition(".tmp")[0]):
            with suppress(OSError):
                remove(path)


def write_text(path: Path, text: str) -> None:
    """Write a text file whole or not at all, in UTF-8 with Unix line ends."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def read_json(path: Path, remedy: str) -> Any:
    """The content of a JSON file. A damaged one raises an error that ends with the remedy."""
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise ChromantisError(f"{path} is damaged. {remedy}.") from None


def digest(*parts: object) -> str:
    """A short, stable name for whatever the parts' text describes."""
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:20]
