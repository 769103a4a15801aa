"""Pretrained weights: a file for each cutoff, which is in its name. Nothing released from that day on is in it."""

import hashlib
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Array

SHIPPED_WEIGHTS = Path(__file__).with_name("weights")
PATTERN = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].safetensors"


def weight_files(folder: Path) -> dict[date, Path]:
    """The folder's files by their cutoffs, oldest first."""
    return {date.fromisoformat(file.stem): file for file in sorted(folder.glob(PATTERN))}


def newest_cutoff(folder: Path, day: date) -> date | None:
    """That of the newest weights that know nothing of that day; None if all are newer."""
    return max((cutoff for cutoff in weight_files(folder) if cutoff <= day), default=None)


def read_weights(folder: Path, cutoff: date) -> dict[str, Array]:
    """The weights of that cutoff."""
    try:
        return safetensors.numpy.load_file(file := weight_files(folder)[cutoff])
    except safetensors.SafetensorError as error:
        raise ChromantisError(f"{file} is damaged ({error}). Make it again with `chromantis pretrain`.") from None


def weights_as_bytes(weights: dict[str, Array]) -> bytes:
    """The content of a file. Half precision is finer than the bfloat16 in which they are trained."""
    return safetensors.numpy.save({name: values.astype(np.float16) for name, values in weights.items()})


def digest_of(folder: Path) -> str:
    """A name for the content of the folder's weights."""
    files = weight_files(folder).values()
    return _digest(tuple((file, file.stat().st_mtime_ns) for file in files))


@cache
def _digest(files: tuple[tuple[Path, int], ...]) -> str:
    return hashlib.sha256(b"".join(file.name.encode() + file.read_bytes() for file, _ in files)).hexdigest()[:16]
