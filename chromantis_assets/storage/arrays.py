"""Arrays as a safetensors file within zstd. Histories repeat each week many times, and shrink to a tenth."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import safetensors.numpy

from chromantis_models.core.panel import Array

ARRAYS_FILE, PLAIN_ARRAYS_FILE = "arrays.safetensors.zst", "arrays.safetensors"  # the second up to version 0.4


def save_arrays(folder: Path, **arrays: Array) -> None:
    """Write the arrays into an existing folder."""
    content = safetensors.numpy.save({name: np.ascontiguousarray(values) for name, values in arrays.items()})
    (folder / ARRAYS_FILE).write_bytes(pa.compress(content, "zstd", asbytes=True))


def load_arrays(folder: Path) -> dict[str, Array]:
    """The arrays that `save_arrays` wrote into the folder, in this version or an earlier one."""
    if (folder / PLAIN_ARRAYS_FILE).exists():
        return safetensors.numpy.load_file(folder / PLAIN_ARRAYS_FILE)
    return safetensors.numpy.load(pa.input_stream(pa.py_buffer((folder / ARRAYS_FILE).read_bytes()), "zstd").read())
