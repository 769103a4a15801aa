"""TOML files checked by frozen models that reject unknown fields."""

import difflib
import tomllib
import types
import typing
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from chromantis_models.exceptions import ChromantisError

FAULTS_NAMED = 3


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls.from_fields(read_toml(path), str(path))

    @classmethod
    def from_fields(cls, fields: dict[str, Any], origin: str) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = "; ".join(_describe(fault, cls) for fault in error.errors()[:FAULTS_NAMED])
            raise ChromantisError(f"{origin} is not a valid {cls.__name__.lower()}: {faults}.") from None

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        """What an earlier version wrote, which may have had settings that this one has dropped."""
        try:
            return cls.model_validate(fields, extra="ignore")
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise ChromantisError(
                f"This Chromantis cannot use the stored {cls.__name__.lower()}'s setting {field!r}. Fit it again."
            ) from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ChromantisError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise ChromantisError(f"{path} is not valid UTF-8 TOML: {error}. Correct the file.") from None


def _describe(fault: ErrorDetails, model: type[BaseModel]) -> str:
    field = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        close = difflib.get_close_matches(str(fault["loc"][-1]), _field_names(model), n=1)
        return f"unknown field '{field}' ({f'did you mean {close[0]!r}?' if close else 'remove it'})"
    if fault["type"] == "missing":
        return f"field '{field}' is required"
    reason = fault["msg"].removeprefix("Value error, ")
    return f"{field} = {fault['input']!r}: {reason}" if field else reason


def _field_names(annotation: Any) -> list[str]:
    """The fields of a model and of the models nested in it."""
    if not isinstance(annotation, types.GenericAlias) and isinstance(annotation, type):
        fields = annotation.model_fields if issubclass(annotation, BaseModel) else {}
        return [*fields, *(name for field in fields.values() for name in _field_names(field.annotation))]
    return [name for argument in typing.get_args(annotation) for name in _field_names(argument)]
