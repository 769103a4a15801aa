"""Writes that readers see whole or not at all."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary name for a file or folder, and renames it to `path` on success.

    A file replaces the one before it. A folder does not: folders are named by their content's inputs,
    so one that another process finished first is as good as ours.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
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
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def digest(*parts: object) -> str:
    """A short, stable name for whatever the parts' text describes."""
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:20]
