"""Loading what a release pinned with today's code, which may have dropped settings that it knew."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from chromantis_models.config import Config
from chromantis_models.exceptions import ChromantisError
from chromantis_models.problem import Problem
from chromantis_models.recipe import Recipe

if TYPE_CHECKING:
    from chromantis_models.fit import Fit

C = TypeVar("C", bound=Config)


def read_pinned(kind: type[C], fields: dict[str, Any]) -> C:
    try:
        return kind.model_validate(fields, extra="ignore")
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise ChromantisError(
            f"This Chromantis cannot use the release's {kind.__name__.lower()} setting {field!r}. Create a new release."
        ) from None


def load_pinned_fit(folder: Path, choices: dict[str, Any]) -> "Fit":
    """`choices` are the release's, since recipes that differ only in those share their fits."""
    from chromantis_models.fit import Fit

    fields = json.loads((folder / "fit.json").read_bytes())
    fields["recipe"] = read_pinned(Recipe, fields["recipe"] | choices).model_dump(mode="json")
    fields["problem"] = read_pinned(Problem, fields["problem"]).model_dump(mode="json")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(folder, Path(scratch, "fit")))
        (copy / "fit.json").write_text(json.dumps(fields), encoding="utf-8")
        return Fit.load(copy)
