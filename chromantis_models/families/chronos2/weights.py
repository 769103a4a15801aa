"""Finding Chronos-2's files and loading them. The libraries are an optional extra, so they are imported late."""

import hashlib
import json
import logging
import threading
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from chromantis_models.core.exceptions import ChromantisError, cause_of

log = logging.getLogger(__name__)
CONFIG_FILE, WEIGHTS_FILE = FILES = ("config.json", "model.safetensors")
_loading = threading.Lock()  # rounds are forecast in threads, which share one copy of the weights


def require_library() -> None:
    """Raise ChromantisError unless the extra is installed."""
    if not find_spec("chronos"):
        raise ChromantisError(
            "The family chronos2 needs the library chronos-forecasting, which is an optional extra. "
            'In a clone of Chromantis, run `pip install ".[chronos]"`.'
        )


def has_files(folder: Path) -> bool:
    """Whether the folder holds all of a model's files."""
    return all((folder / name).is_file() for name in FILES)


def fetched(model: str) -> Path:
    """The folder of a model of the Hugging Face hub. It is downloaded only if this machine does not have it yet."""
    require_library()
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        if has_files(folder := Path(snapshot_download(model, allow_patterns=list(FILES), local_files_only=True))):
            return folder
    log.info("Downloading %s from the model hub", model)
    try:
        return Path(snapshot_download(model, allow_patterns=list(FILES)))
    except Exception as error:  # the hub's client raises those of its HTTP library too
        raise ChromantisError(
            f"{model} cannot be fetched from the model hub ({cause_of(error)}). Try again, or download its "
            f"{' and '.join(FILES)} elsewhere and name their folder as the recipe's `folder`."
        ) from None


def content_digest(folder: Path) -> str | None:
    """A name for the model in a folder, or None if it holds none."""
    return _digest(folder, _state(folder)) if has_files(folder) else None


def pipeline_in(folder: Path) -> Any:
    """The library's pipeline for the model in a folder. It reads nothing else, and never the network."""
    require_library()
    if not has_files(folder):
        raise ChromantisError(f"{folder} lacks {' or '.join(FILES)}. Correct the recipe's `folder` or `model`.")
    with _loading:
        return _loaded(folder, _state(folder))


def _state(folder: Path) -> object:
    return tuple((state.st_size, state.st_mtime_ns) for state in ((folder / name).stat() for name in FILES))


@lru_cache
def _digest(folder: Path, state: object) -> str:
    content = hashlib.sha256((folder / CONFIG_FILE).read_bytes())
    with (folder / WEIGHTS_FILE).open("rb") as file:
        return hashlib.file_digest(file, lambda: content).hexdigest()


@lru_cache(maxsize=1)
def _loaded(folder: Path, state: object) -> Any:
    from chronos import Chronos2Model, Chronos2Pipeline
    from transformers.utils.logging import disable_progress_bar

    from chromantis_models.engine.tensors import best_device

    disable_progress_bar()
    try:
        if (kinds := json.loads((folder / CONFIG_FILE).read_bytes()).get("architectures")) != [Chronos2Model.__name__]:
            raise ValueError(f"its architectures are {kinds}")
        model, found = Chronos2Model.from_pretrained(
            folder, local_files_only=True, use_safetensors=True, output_loading_info=True
        )
        if found["missing_keys"]:  # the library would fill them in at random
            raise ValueError(f"it has no weights for {min(found['missing_keys'])}")
    except Exception as error:
        raise ChromantisError(
            f"{folder} holds no whole Chronos-2 model ({cause_of(error)}). Download it again, or correct the recipe."
        ) from None
    return Chronos2Pipeline(model.to(best_device()).eval())
